"""`eegframe init` writes a spec that plans as it stands."""

import pytest

import eegframe
from eegframe.datasets.init.naming import guess_pattern
from eegframe.datasets.patterns import match_files
from eegframe.errors import InputError
from tests.support.recordings import CHANNELS, noise, write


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
        ("eegmmidb", "T1 (182)", {"T0", "T1", "T2"}),
        ("eegmmidb-19ch", "48: S001", {"T0", "T1", "T2"}),
        ("originals", "128 Hz (2)", {"T0", "T1", "T2"}),
        ("formats", "only compares montages", {"test", "test_units", "testv2"}),
    ],
)
def test_real_folders(real_data, tmp_path, folder, finding, expected):
    findings, results = started(real_data / folder, tmp_path)
    assert finding in findings
    assert labels(results) == expected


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


def test_a_doubtful_unit_is_left_to_the_user(root, tmp_path):
    write(root / "a.fif", noise(0) * 1e6)
    assert "set `unit: uV`" in eegframe.init(root, tmp_path / "study.yaml")
    assert "unit:" not in (tmp_path / "study.yaml").read_text()
