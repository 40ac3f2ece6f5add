"""`eegframe init` writes a spec that plans as it stands."""

import json

import numpy as np
import pytest
import scipy.io
import yaml
from click.testing import CliRunner

import eegframe
from eegframe.cli import main
from eegframe.datasets.find.patterns import match_files
from eegframe.datasets.init.default_study import Axes, study_text
from eegframe.datasets.init.naming import guess_pattern
from eegframe.errors import InputError
from tests.support.devices import (
    NIGHT,
    bids_file,
    write_edf,
    write_eeglab_epochs,
    write_gdf,
    write_neuroscan,
    write_persyst,
    write_table,
)
from tests.support.headsets import write_emotiv_pro, write_muse_lsl, write_openbci, write_plain
from tests.support.recordings import CHANNELS, noise, write

ORDER = [1, 2, 2, 1, 2, 1, 1, 2]
TRIALS = [(1 + 3 * trial, code) for trial, code in enumerate(ORDER)]
NAMED = [(onset, 0, str(code)) for onset, code in TRIALS]
SIGNAL = noise(0, seconds=26)


def started(folder, tmp_path):
    findings = eegframe.init(folder, tmp_path / "study.yaml")
    eegframe.plan(tmp_path / "study.yaml", tmp_path / "store")
    return findings, eegframe.open(tmp_path / "store")


def labels(results):
    return set(results.sql("SELECT label FROM segments")["label"])


@pytest.mark.parametrize(
    ("template", "pattern"),
    [
        ("S00{0}/S00{0}R0{1}", "{participant}/{participant}R{run}"),
        ("Subject0{0}_{1}", "{participant}_{condition}"),
        ("sub-0{0}/ses-{1}/rest", "{participant}/ses-{condition}/rest"),
        ("edf/aaaaaaa{2}_s00{1}_t000", "edf/{participant}_s{session}_t000"),
        ("{2}_2024-03-0{0}--1{1}-0{0}-00", "{participant}_{date}"),
        ("day{1}/P{0}", "day{session}/{participant}"),
    ],
)
def test_the_guessed_pattern_finds_the_participants(root, template, pattern):
    names = [template.format(person, visit, "abcd"[person]) + ".edf" for person in (1, 2, 3) for visit in (1, 2)]
    assert guess_pattern(names, ".edf") == f"{pattern}.edf"
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert len({fields["participant"] for fields in match_files(root, f"{pattern}.edf").values()}) == 3


@pytest.mark.parametrize(
    ("folder", "finding", "expected"),
    [
        ("eegmat", "Count quality", {"1", "2"}),
        ("eegmmidb", "T1 (182)", {"left", "right"}),
        ("eegmmidb-19ch", "48: S001", {"left", "right"}),
        ("originals", "128 Hz (2)", {"left", "right"}),
        ("formats", "only compares montages", {"test", "test_units", "testv2"}),
    ],
)
def test_real_folders(real_data, tmp_path, folder, finding, expected):
    findings, results = started(real_data / folder, tmp_path)
    assert finding in findings
    assert labels(results) == expected
    assert results.sql("missing_cells").is_empty()


def test_a_folder_without_signal_is_refused(real_data, tmp_path):
    with pytest.raises(InputError, match="holds no recording"):
        eegframe.init(real_data / "layouts/hbn", tmp_path / "study.yaml")


def test_a_bids_folder_with_awkward_text_a_stray_channel_and_a_broken_file(root, tmp_path):
    groups = ['a: "b" #c', "null/<no>"]
    rows = [f"sub-{number}\t{groups[number % 2]}\t{'MF'[number // 5]}" for number in range(10)]
    (root / "participants.tsv").write_text("\n".join(["participant_id\tgroup\tsex", *rows]))
    for number in range(10):
        path = write(root / f"sub-{number}/eeg/sub-{number}_task-x_eeg.edf", noise(number, 9), [*CHANNELS, "X1"])
    path.write_bytes(b"")
    findings, results = started(root, tmp_path)
    assert "X1" in findings
    assert "sub-9_task-x_eeg.edf cannot be read" in findings
    assert labels(results) == set(groups)


def filled_in(folder, tmp_path, *answers):
    """Run `init`, see that its blanks stop the plan, answer them in their order, and plan."""
    spec = tmp_path / "study.yaml"
    findings = eegframe.init(folder, spec)
    with pytest.raises(InputError, match=r"study\.yaml:\d+: .*fill in each blank"):
        eegframe.plan(spec, tmp_path / "store")
    text = spec.read_text(encoding="utf-8")
    assert text.count('"???"') == len(answers)
    for answer in answers:
        text = text.replace('"???"', json.dumps(answer), 1)
    spec.write_text(text, encoding="utf-8")
    eegframe.plan(spec, tmp_path / "store")
    return findings, eegframe.open(tmp_path / "store")


@pytest.mark.parametrize("suffix", [".fif", ".set"])
def test_a_doubtful_unit_is_left_to_the_user(root, tmp_path, suffix):
    write(root / f"a{suffix}", noise(0) * (1e6 if suffix == ".fif" else 1e3))
    unit = "uV" if suffix == ".fif" else "nV"
    assert f"set `unit: {unit}`" in filled_in(root, tmp_path, unit)[0]


def test_unnamed_electrodes_are_left_to_the_user_and_not_excluded(root, tmp_path):
    write_gdf(root / "a.gdf", noise(0, 4), ["EEG-Fz", "EEG-0", "EEG-1", "EEG-Cz"])
    results = filled_in(root, tmp_path, "FC3", "FC4")[1]
    assert results.sql("SELECT n_channels FROM montages WHERE montage = 'full'").item() == 4


def test_openbcis_channels_are_left_to_the_user(root, tmp_path):
    write_openbci(root / "a.txt", noise(0, sfreq=250))
    assert "EXG Channel 0" in filled_in(root, tmp_path, *CHANNELS)[0]


def test_a_table_without_a_header_gets_a_template(root, tmp_path):
    for seed in range(8):
        write_plain(root / f"s{seed}.csv", noise(seed, seconds=4))
    write_table(root / "people.tsv", ("id", "group"), *((f"s{seed}", "ab"[seed % 2]) for seed in range(8)))
    assert labels(filled_in(root, tmp_path, CHANNELS, 100, {"field": "group"})[1]) == {"a", "b"}


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_bare_arrays_get_a_template(root, tmp_path, suffix):
    for seed in range(4):
        variables = {"X": noise(seed, 64, 2).reshape(8, 8, 200), "y": np.array(ORDER)}
        scipy.io.savemat(root / f"s{seed}.mat", variables) if suffix == ".mat" else np.savez(
            root / f"s{seed}", **variables
        )
    findings, results = filled_in(root, tmp_path, 100, CHANNELS, "y", "uV", {"events": ["1", "2"]})
    assert "X 8 x 8 x 200" in findings
    assert labels(results) == {"1", "2"}


EPOCHS = noise(0, 64, 1).reshape(8, 8, 100)
COMMENTS = "[Comments]\n" + "".join(f"{onset},0,0,0,{code}\n" for onset, code in TRIALS)
WRITERS = {
    "a.cnt": lambda path: write_neuroscan(path, SIGNAL, TRIALS),
    "a.gdf": lambda path: write_gdf(path, SIGNAL, events=TRIALS),
    "a.lay": lambda path: write_persyst(path, SIGNAL, more=COMMENTS),
    "muse.csv": lambda path: write_muse_lsl(path, noise(0, 4, 26, 256), {256 * at: code for at, code in TRIALS}),
    "emotiv.csv": lambda path: write_emotiv_pro(path, noise(0, 14, 26, 128), {128 * at: code for at, code in TRIALS}),
    "short.set": lambda path: write_eeglab_epochs(path, EPOCHS, [[(0, code)] for code in ORDER]),
    "banks.bdf": lambda path: write_edf(path, noise(0, 32, 26), [f"A{row + 1}" for row in range(32)], NAMED),
    "fixation.edf": lambda path: write_edf(path, SIGNAL, events=NAMED + [(at - 1, 0, "cross") for at, _ in TRIALS]),
    "responses.fif": lambda path: write(path, SIGNAL, events=NAMED + [(at + 1, 0, "key press") for at, _ in TRIALS]),
    "one.edf": lambda path: write_edf(path, SIGNAL[:1], ["Cz"], NAMED),
}  # fmt: skip


@pytest.mark.parametrize("name", WRITERS)
def test_every_trial_and_nothing_else_is_found(root, tmp_path, name):
    WRITERS[name](root / name)
    results = started(root, tmp_path)[1]
    assert results.sql("SELECT label FROM segments ORDER BY onset")["label"].to_list() == list(map(str, ORDER))


def test_the_column_that_holds_the_conditions(root, tmp_path):
    write(bids_file(root, "eeg.edf"), SIGNAL)
    rows = [(onset, "STATUS", "n/a", "LR"[code - 1]) for onset, code in TRIALS]
    write_table(bids_file(root, "events.tsv"), ("onset", "trial_type", "value", "hand"), *rows)
    assert labels(started(root, tmp_path)[1]) == {"L", "R"}


def test_events_in_files_of_their_own_and_a_table_below_a_title(root, tmp_path):
    for seed in range(4):
        write(root / f"s{seed}_raw.edf", noise(seed, seconds=26))
        write_table(root / f"logs/s{seed}-cues.tsv", ("onset", "value"), *TRIALS)
    write_table(root / "people.tsv", ("Study 7", "wave 2"), ("id", "site"), *((f"s{seed}", "x") for seed in range(4)))
    results = started(root, tmp_path)[1]
    assert results.sql("SELECT count(*) FROM segments").item() == 32
    assert set(results.sql("SELECT site FROM recordings")["site"]) == {"x"}


def test_two_nights_of_sleep_edf_are_one_person_in_epochs_of_30_seconds(root, tmp_path):
    stages = [(60 * place, 60, f"Sleep stage {stage}") for place, stage in enumerate("W2W2?")]
    for night in (1, 2):
        write_edf(root / f"SC400{night}E0-PSG.edf", noise(night, 2, 300), ["EEG Fpz-Cz", "EEG Pz-Oz"], start=NIGHT)
        write_edf(root / f"SC400{night}E{'CH'[night - 1]}-Hypnogram.edf", None, events=stages, start=NIGHT)
    results = started(root, tmp_path)[1]
    assert results.sql("SELECT count(DISTINCT participant), count(*) AS n FROM segments").row(0) == (1, 16)


def write_cohort(root, n_people, labels, channels=CHANNELS):
    """Give everyone 24 trials, labelled by `trial` or by `person`. Label 2 has a rhythm at the last channel."""
    rhythm = 30 * np.sin(2 * np.pi * 10 * np.arange(100) / 100)
    for person in range(n_people):
        codes = ORDER * 3 if labels == "trial" else [1 + person % 2] * 24
        signal = noise(person, len(channels), 24)
        signal[-1] += np.concatenate([(code - 1) * rhythm for code in codes])
        events = [(onset, 1, str(code)) for onset, code in enumerate(codes) if labels == "trial"]
        write(root / f"s{person:02}.edf", signal, channels, events=events)
    rows = [(f"s{person:02}", "ab"[person % 2], "FM"[person // 2 % 2]) for person in range(n_people)]
    write_table(root / "people.tsv", ("id", "group", "sex"), *rows)


@pytest.mark.parametrize(
    ("n_people", "labels", "channels", "n_sizes"),
    [
        (1, "trial", CHANNELS, (1, 4)),
        (3, "trial", ["C3", "C4"], (1, 4)),
        (8, "person", ["TP9", "AF7", "AF8", "TP10"], (3, 3)),
        (13, "person", ["C3", "Cz", "C4"], (4, 3)),
    ],
)
def test_the_default_study_fits_the_cohort(root, tmp_path, n_people, labels, channels, n_sizes):
    write_cohort(root, n_people, labels, channels)
    results = started(root, tmp_path)[1]
    assert results.sql("missing_cells").is_empty()
    sizes = results.sql("SELECT count(DISTINCT n_participants), count(DISTINCT n_segments) AS m FROM cells")
    assert sizes.row(0) == n_sizes
    assert results.sql("SELECT min(train_channels) FROM cells").item() == min(2, len(channels) - 1)


def test_init_and_run_end_in_both_answers_and_the_commented_advice_is_valid(root, tmp_path):
    write_cohort(root, 12, "trial", ["C3", "Cz", "C4"])
    spec, store = tmp_path / "study.yaml", tmp_path / "store"
    eegframe.init(root, spec)
    ran = CliRunner().invoke(main, ["run", str(spec), "--store", str(store), "--workers", "1"], catch_exceptions=False)
    answers = dict(eegframe.sql("SELECT topic, finding FROM findings", store).rows())
    assert ran.exit_code == 0
    assert all(answers[topic] in " ".join(ran.stdout.split()) for topic in ("recruitment", "montage"))

    text, advice = spec.read_text(encoding="utf-8").split("\nadvice:")
    spec.write_text(text + "\nadvice:" + advice.replace("\n  # ", "\n  "), encoding="utf-8")
    assert eegframe.plan(spec, store, progress=False).new == 0
    assert set(eegframe.sql("SELECT field FROM subgroups", store)["field"]) == {"group", "sex"}
    assert set(eegframe.sql("SELECT goal FROM recommendations", store)["goal"]) >= {"budget", "target"}


def test_a_public_dataset_gets_its_origin(real_data, tmp_path):
    results = started(real_data / "eegmmidb", tmp_path)[1]
    assert results.sql("SELECT origin FROM datasets").item() == "eegmmidb"


def test_signal_too_short_for_any_segment_is_refused(root, tmp_path):
    write(root / "a.fif", noise(0, seconds=0.3))
    with pytest.raises(InputError, match=r"lasts 0\.3 s, and a segment needs 0\.5 s"):
        eegframe.init(root, tmp_path / "study.yaml")


@pytest.mark.parametrize(("column", "guess"), [("sex", "{field: age, kind: regression}"), ("status", "{field: status")])
def test_an_age_is_offered_and_is_the_target_without_a_better_label(root, tmp_path, column, guess):
    ages = [61, "47,5", 80, 33, "n/a", 72, 55, 29, 68, 61]
    for person in range(10):
        write(root / f"s{person}.edf", noise(person, 3), ["C3", "Cz", "C4"])
    rows = [(f"s{person}", person + 1, 150 + 3 * person, age, "ab"[person % 2]) for person, age in enumerate(ages)]
    write_table(root / "people.tsv", ("id", "row", "height", "age", column), *rows)
    findings, results = started(root, tmp_path)
    assert "age (29 to 80), height (150 to 177); to predict one" in findings
    assert f"labels: {guess}" in (tmp_path / "study.yaml").read_text(encoding="utf-8")
    assert results.sql("missing_cells").is_empty()
    models = results.sql("SELECT DISTINCT model, measure FROM cells").rows()
    assert sorted(models) == [("bandpower", "probe"), ("tangent_space", "train")]


@pytest.mark.parametrize(
    ("n_segments", "n_channels", "expected"),
    [(2000, 19, {"caps", "regions", "sizes"}), (5000, 64, {"caps"}), (100_000, 128, set())],
)
def test_the_tangent_space_is_left_out_of_grids_that_would_take_long(n_segments, n_channels, expected):
    axes = Axes((4, 8), participants=(10, 20, 40), design=(200, 20), n_segments=n_segments, n_channels=n_channels)
    text = study_text("data", axes, "classes", "[sex]")
    assert {
        name for name, grid in yaml.safe_load(text)["grids"].items() if "tangent_space" in grid["model"]
    } == expected
    assert text.count("would add about") == 3 - len(expected)
