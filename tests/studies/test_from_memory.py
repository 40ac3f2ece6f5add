"""Datasets from MNE objects and arrays give what the same data gives from files."""

import json
import re
import shutil
from pathlib import Path

import mne
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import eegframe
from eegframe.datasets.find.manifests import unused_files
from eegframe.datasets.intake.cohort import load_cohort
from eegframe.datasets.intake.new_recordings import new_recordings
from eegframe.datasets.memory.mne_objects import memory_recording
from eegframe.datasets.signal.recipes import read_signal
from eegframe.spec.datasets import Dataset
from tests.support.recordings import CHANNELS, listing_of, make_raw, noise, save
from tests.support.studies import finish

ABOUT = {"ch_names": CHANNELS, "sfreq": 100}


def spec_of(dataset):
    grid = {"measure": "probe", "dataset": "data", "model": "bandpower"}
    return {"datasets": {"data": dataset}, "models": {"bandpower": {}}, "grids": {"g": grid}}


def planned(dataset, store):
    eegframe.plan(spec_of(dataset), store, progress=False)
    return eegframe.open(store)


def stored_spec(store):
    return json.loads(next(store.glob("plans/*.json")).read_text())["spec"]


def cohort_of(dataset, store):
    """Plan, and load the dataset as the stored spec has it."""
    planned(dataset, store)
    return load_cohort("data", Dataset.model_validate(stored_spec(store)["datasets"]["data"]), store / "cache")


def arrays():
    """Six trials of 2 s from each of six participants, whose rows are interleaved."""
    x = 20 * np.random.default_rng(0).standard_normal((36, 8, 200))
    return x, np.repeat(["left", "right"] * 3, 6), np.tile(np.arange(6), 6)


def make_epochs(seed, **keys):
    raw = make_raw(noise(seed, seconds=20), events=[(2 + 3 * n, 0, "ab"[n % 2]) for n in range(6)], first_samp=70)
    return mne.Epochs(raw, **{"tmin": -0.5, "tmax": 1.49, "baseline": None, "verbose": "error"} | keys)


def assert_same_results(files, memory, tmp_path):
    """Run both datasets in separate stores, so that neither reuses the other's results."""
    runs = [finish(spec_of(dataset), tmp_path / name) for name, dataset in (("files", files), ("memory", memory))]
    queries = [
        "SELECT level, metric, participant, value FROM scores ORDER BY ALL",
        """SELECT p.participant, s.onset, p.fold, s.label, p.probabilities FROM predictions p
        JOIN segments s USING (segment_id) ORDER BY s.participant, s.recording, s.onset""",
    ]
    for query in queries:
        first, second = (run.sql(query) for run in runs)
        assert len(first) > 3
        assert_frame_equal(first, second, abs_tol=1e-4)


def test_raw_with_sessions_scores_as_its_files_do(real_data, tmp_path):
    people = [f"Subject{number:02}" for number in range(6)]
    keys = {"labels": {"field": "session", "map": {"1": "rest", "2": "sums"}}, "segments": {"length": 4}}
    files = {"root": real_data / "eegmat", "pattern": "{participant}_{session}.edf", "select": {"participant": people}}
    paths = {name: sorted(files["root"].glob(f"{name}_*.edf")) for name in people}
    raws = {name: [mne.io.read_raw(path, verbose="error") for path in own] for name, own in paths.items()}
    assert_same_results(files | keys, eegframe.from_mne(raws, **keys), tmp_path)
    assert not raws["Subject00"][0].preload


@pytest.mark.parametrize("kind", ["raw", "epochs", "arrays"])
def test_trials_score_as_their_files_do(real_data, tmp_path, kind):
    root, people, split = real_data / "eegmmidb-19ch", ["S001", "S002", "S003"], {"split": {"by": "trial"}}
    keys = {"labels": {"events": ["T1", "T2"]}, "segments": {"length": 4}} | split
    raws = {
        name: [mne.io.read_raw(path, verbose="error") for path in sorted(root.glob(f"{name}/*"))] for name in people
    }
    if kind == "raw":
        files = {"root": root, "pattern": "{participant}/*R{run}.edf", "select": {"participant": people}}
        return assert_same_results(files | keys, eegframe.from_mne(raws, **keys), tmp_path)
    window = {"event_id": ["T1", "T2"], "tmin": 0, "tmax": 3.99, "baseline": None, "preload": True, "verbose": "error"}
    epochs = {name: mne.Epochs(own[0], **window) for name, own in raws.items()}
    for name, own in epochs.items():
        save(own.copy(), tmp_path / "fif" / f"{name}-epo.fif")
    memory = eegframe.from_mne(epochs) | split
    if kind == "arrays":
        x = np.concatenate([own.get_data(units="uV") for own in epochs.values()])
        codes = {code: name for name, code in epochs["S001"].event_id.items()}
        y = [codes[code] for own in epochs.values() for code in own.events[:, 2]]
        owners = np.repeat(people, [len(own) for own in epochs.values()])
        memory = eegframe.from_arrays(x, y, owners, ch_names=epochs["S001"].ch_names, sfreq=100, **split)
    return assert_same_results({"root": tmp_path / "fif", "pattern": "{participant}-epo.fif"} | keys, memory, tmp_path)


def test_each_row_is_one_trial_and_no_filter_reaches_the_next(tmp_path):
    x, y, people = arrays()
    cohort = cohort_of(eegframe.from_arrays(x, y, people, **ABOUT), tmp_path)
    own = cohort.segments.filter(participant="2").select("trial", "onset", "label").rows()
    assert own == [(n, 2 * n, y[2::6][n]) for n in range(6)]
    np.testing.assert_array_equal(read_signal(cohort.recordings[2].recipe).microvolts, np.hstack(x[2::6]))

    dataset = eegframe.from_arrays(x, y, people, **ABOUT, prefilter={"band": [1, 30]})
    before = read_signal(cohort_of(dataset, tmp_path).recordings[2].recipe).microvolts
    x[8] *= 50  # the participant's second trial
    after = read_signal(cohort_of(dataset, tmp_path).recordings[2].recipe).microvolts
    assert np.unique(np.flatnonzero((before != after).any(axis=0)) // 200).tolist() == [1]


def test_epochs_are_whole_segments_and_are_left_as_they_were(tmp_path):
    epochs = {f"s{seed}": make_epochs(seed, reject={"eeg": 1e-3}) for seed in range(6)}
    cohort = cohort_of(eegframe.from_mne(epochs, labels={"positive": "a"}), tmp_path)
    assert not any(each.preload or each._bad_dropped for each in epochs.values())
    assert cohort.classes == ["b", "a"]
    assert cohort.segments.filter(participant="s0")["onset"].to_list() == [0, 2, 4, 6, 8, 10]
    np.testing.assert_allclose(
        read_signal(cohort.recordings[0].recipe).microvolts[:, :200], noise(0, 8, 20)[:, 150:350]
    )


def test_a_raw_keeps_its_marks_types_positions_and_clock(tmp_path):
    names, types = [f"X{number}" for number in range(8)] + ["Cz"], ["eeg"] * 8 + ["eog"]
    sites = make_raw(noise(0)).set_montage("colin27_1005").get_montage().get_positions()["ch_pos"]
    montage = mne.channels.make_dig_montage(dict(zip(names, sites.values(), strict=False)), coord_frame="head")
    events = [(1, 2, "a"), (4, 2, "b"), (7, 2, "a"), (8, 0.5, "BAD_blink")]
    raws = {
        seed: make_raw(noise(seed, 9), names, 100, events, types, first_samp=250).set_montage(montage)
        for seed in range(10)
    }
    raws[3].info["bads"] = ["X2"]
    keys = {"labels": {"events": ["a", "b"]}, "segments": {"length": 2}, "bad_channels": "interpolate"}
    cohort = cohort_of(eegframe.from_mne(raws, **keys), tmp_path)
    assert cohort.cap.names == tuple(names[:8])
    np.testing.assert_allclose(cohort.cap.head, list(sites.values()), atol=1e-3)
    assert cohort.segments.filter(participant="0").select("onset", "label").rows() == [(1, "a"), (4, "b")]
    assert cohort.tables["audit"].filter(action="interpolated").select("participant", "item").rows() == [("3", "X2")]
    np.testing.assert_array_equal(raws[0].get_data(), noise(0, 9) * 1e-6)


def test_metadata_labels_epochs_and_a_data_frame_describes_participants(tmp_path):
    pandas = pytest.importorskip("pandas")
    epochs = {f"s{seed}": make_epochs(seed, preload=True) for seed in range(6)}
    for each in epochs.values():
        each.metadata = pandas.DataFrame({"answer": ["yes", "yes", None, "none", "none", "yes"]})
    cohort = cohort_of(eegframe.from_mne(epochs, labels={"column": "answer"}), tmp_path)
    assert cohort.segments.filter(participant="s0")["label"].to_list() == ["yes", "yes", "none", "none", "yes"]
    assert "answer is missing for 1 epoch" in " ".join(cohort.notes)
    people = {"id": list(epochs), "group": ["old", "young"] * 3}
    for table in (pl.DataFrame(people), pandas.DataFrame(people), pandas.DataFrame(people).set_index("id")):
        cohort = cohort_of(eegframe.from_mne(epochs, participants=table, labels={"field": "group"}), tmp_path)
        assert cohort.segments["label"].to_list() == np.repeat(people["group"], 6).tolist()


def test_a_regression_takes_its_numbers_from_y_or_from_metadata(tmp_path):
    x, _, people = arrays()
    y = np.random.default_rng(1).standard_normal(36) * 10.0 ** np.linspace(-7, 7, 36)
    cohort = cohort_of(eegframe.from_arrays(x, y, people, **ABOUT, labels={"kind": "regression"}), tmp_path)
    np.testing.assert_allclose(cohort.segments["true_value"], y.reshape(6, 6).T.ravel(), rtol=1e-14)

    pandas = pytest.importorskip("pandas")
    info = mne.create_info([*CHANNELS, "STI 014"], 100, ["eeg"] * 8 + ["stim"])
    signal = np.concatenate([x * 1e-6, np.zeros((36, 1, 200))], axis=1)
    signal[:, 8, 50:55] = 7  # a trigger within each epoch, which is no trial
    table = pandas.DataFrame({"rt": np.where(np.arange(36) == 2, np.nan, y)})
    epochs = mne.EpochsArray(signal, info, metadata=table, verbose="error")
    dataset = eegframe.from_mne({n: epochs[6 * n : 6 * n + 6] for n in range(6)})
    cohort = cohort_of(dataset | {"labels": {"kind": "regression", "column": "rt"}}, tmp_path)
    np.testing.assert_allclose(cohort.segments["true_value"], np.delete(y, 2), rtol=1e-14)
    assert cohort.tables["rejected_segments"].is_empty()


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "notebook.md").read_text()
    section = page.partition("## Datasets from memory")[2].partition("\n## ")[0]
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EEGFRAME_STORE", raising=False)
    monkeypatch.setattr(eegframe, "run", lambda spec: eegframe.plan(spec, progress=False))
    names = dict(zip(("x", "y", "participants"), arrays(), strict=True)) | {"ch_names": CHANNELS}
    names["epochs"] = {seed: make_epochs(seed) for seed in range(6)}
    exec("".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), names)
    assert cohort_of(names["dataset"], tmp_path / "arrays").segments.height == 36


def test_the_same_content_is_reused_and_a_change_in_place_is_noticed(tmp_path):
    x, y, people = arrays()
    spec = spec_of(eegframe.from_arrays(x, y, people, **ABOUT))
    pending = "SELECT count(*) FROM tasks WHERE stage = 'prepare' AND status = 'pending'"
    finish(spec, tmp_path)
    before = listing_of(tmp_path / "cache" / "memory") | listing_of(tmp_path / "cache" / "scans")
    assert planned(eegframe.from_arrays(x.copy(), list(y), people, **ABOUT), tmp_path).sql(pending).item() == 0
    assert listing_of(tmp_path / "cache" / "memory") | listing_of(tmp_path / "cache" / "scans") == before

    x[0, 0, 0] += 1
    y[1] = "right"
    results = planned(spec["datasets"]["data"], tmp_path)
    assert results.sql(pending).item() == 1
    assert results.sql("SELECT count(*) FROM segments WHERE label = 'right'").item() == 19
    assert len(unused_files(tmp_path / "cache", [stored_spec(tmp_path)])) == 3  # two recordings and their manifest


def test_a_moved_store_says_to_plan_again_and_then_runs(tmp_path):
    spec = spec_of(eegframe.from_arrays(*arrays(), **ABOUT))
    eegframe.plan(spec, tmp_path / "old", progress=False)
    shutil.move(tmp_path / "old", store := tmp_path / "new")
    assert unused_files(store / "cache", [stored_spec(store)]) == []
    assert "plan the study again" in str(eegframe.execute(store, workers=1, progress=False))
    assert len(finish(spec, store).sql("FROM predictions")) == 36


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y, p: (x[0], y, p), r"shape \(8, 200\)"),
        (lambda x, y, p: (x.transpose(0, 2, 1), y, p), "transpose"),
        (lambda x, y, p: ([x[0], x[1, :, :9]], y, p), "differ in shape"),
        (lambda x, y, p: (x, y[1:], p), r"y has shape \(35,\), but x has 36"),
        (lambda x, y, p: (x, y, "s1"), "participants has shape"),
        (lambda x, y, p: (np.where(x == x[4, 1, 7], np.nan, x), y, p), "NaN or infinite values in 1 segment: 4"),
        (lambda x, y, p: (x, [np.nan, *range(35)], p), "y is missing or not finite for 1 segment: 0"),
        (lambda x, y, p: (x / 1e6, y, p), "implausible.*`unit: V`"),
        (lambda x, y, p: (x, np.linspace(20, 80, 36), p), "kind: regression"),
    ],
)
def test_wrong_arrays_are_explained(tmp_path, change, message):
    with pytest.raises(eegframe.InputError, match=message):
        planned(eegframe.from_arrays(*change(*arrays()), **ABOUT), tmp_path)


@pytest.mark.parametrize(
    ("objects", "keys", "message"),
    [
        (lambda: make_epochs(0), {}, "takes a dictionary"),
        (lambda: {"s": {"day": noise(0)}}, {}, "s/day: expected MNE's Raw or Epochs, but found ndarray"),
        (lambda: {"s": make_raw(noise(0))}, {}, "datasets.data: a Raw needs `labels`"),
        (lambda: {"s": make_raw(noise(0))}, {"labels": {"field": "participant"}}, "needs `segments`"),
        (lambda: {"s": [make_epochs(0), make_epochs(1, tmax=1)]}, {}, "-0.5 to 1.5 s, -0.5 to 1.01 s"),
        (lambda: {"s": make_epochs(0, reject={"eeg": 1e-9})}, {}, "s: all of its epochs were dropped"),
        (lambda: {"s": make_epochs(0)}, {"labels": {"column": "rt"}}, "no metadata"),
        (lambda: {"s": make_epochs(0)}, {"root": "."}, "`root` goes with files"),
        (lambda: {"s": make_epochs(0)}, {"splt": {}}, "Did you mean 'split'"),
        (lambda: {1: make_epochs(0), "1": make_epochs(1)}, {}, "both called '1'"),
        (lambda: {"s": make_epochs(0), "t": make_epochs(0)}, {}, "s and t hold the same signal"),
    ],
)
def test_wrong_objects_are_explained(tmp_path, objects, keys, message):
    with pytest.raises(eegframe.InputError, match=message):
        planned(eegframe.from_mne(objects(), **keys), tmp_path)


def test_objects_become_new_recordings_of_a_model_trained_from_memory(tmp_path):
    planned(eegframe.from_mne({seed: make_epochs(seed) for seed in range(6)}), tmp_path)
    dataset = Dataset.model_validate(stored_spec(tmp_path)["datasets"]["data"])
    epochs = make_epochs(9, preload=True)
    raw = make_raw(noise(9), events=[(3, 0, "b")], first_samp=70)
    files = [memory_recording(each, tmp_path / "scratch") for each in (epochs, epochs[1], raw)]
    found, notes = new_recordings(files, dataset, CHANNELS, tmp_path / "scratch")
    assert ([each.onsets for each in found], notes) == ([[0, 2, 4, 6, 8, 10], [0], [2.5]], [])
    np.testing.assert_allclose(read_signal(found[1].recording.recipe).microvolts, epochs.get_data(units="uV")[1])
