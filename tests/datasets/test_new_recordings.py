"""Recordings that a trained model is to predict are checked and cut as its training data was."""

import mne
import numpy as np
import pytest

from eegframe.datasets.intake.new_recordings import new_recordings
from eegframe.datasets.signal.recipes import read_signal
from eegframe.errors import InputError
from eegframe.spec.datasets import Dataset
from tests.support.recordings import CHANNELS, FORMATS, load, make_raw, noise, save, write

EVENTS = [(1, 4, "left"), (6, 4, "right"), (10, 1, "other")]
ON_EVENTS = {
    "labels": {"events": ["left", "right", "feet"]},
    "segments": {"length": 1, "offset": 0.5, "max_per_event": 2},
}


def check(file, channels=CHANNELS, **keys):
    """Return the file as a new recording, and the notes."""
    defaults = {
        "root": "/gone",
        "pattern": "{participant}.edf",
        "labels": {"field": "group"},
        "segments": {"length": 4},
    }
    dataset = Dataset.model_validate(keys if "source" in keys else defaults | keys)
    [new], notes = new_recordings([file], dataset, channels, file.parent / "cache")
    return new, " ".join(notes)


def signal(new):
    return read_signal(new.recording.recipe).microvolts


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_models_channels_are_picked_from_any_format_and_others_ignored(tmp_path, suffix):
    x = noise(0, 7)
    x[2] = 0
    file = write(tmp_path / f"new{suffix}", x, ["O1", "EEG T3-REF", "Pz", "odd", "C3", "T4", "T8"])
    keys = {"rename": {"X9": "Cz"}, "exclude_channels": ["F7"], "breaks": ["pause"], "min_segments": 99}
    new, _ = check(file, ["C3", "O1", "T7"], **keys, options={"encoding": "latin1"}, select={"run": "3"})
    assert (new.recording.name, new.onsets, new.cap.names) == (str(file), [0, 4, 8], ("T7", "C3", "O1"))
    np.testing.assert_allclose(signal(new), x[[1, 4, 0]], atol=0.01)


def test_a_training_file_gives_the_signal_and_windows_of_the_plan(tmp_path):
    x = noise(0)
    x[2], x[4, 160:250] = 0, 900
    file = write(tmp_path / "data" / "a.fif", x, events=[*EVENTS, (11, 0, "feet")])
    keys = ON_EVENTS | {"prefilter": {"band": [1, 30]}, "quality": {"clip": 90}, "bad_channels": "interpolate"}
    cohort = load(tmp_path / "data", **keys, channels=CHANNELS)
    new, notes = check(file, **keys)
    assert new.onsets == cohort.segments["onset"].to_list() and 1.5 not in new.onsets
    assert new.recording.content_id == cohort.recordings[0].content_id
    assert "T7 is flat, and was interpolated" in notes and "beyond 90 µV" in notes


def test_windows_follow_the_events_or_else_tile_the_recording(tmp_path):
    assert check(write(tmp_path / "a.fif", noise(0), events=EVENTS), **ON_EVENTS)[0].onsets == [1.5, 2.5, 6.5, 7.5]
    file = write(tmp_path / "b.fif", noise(0), events=[(2, 1, "BAD_blink"), (5, 7, "other")])
    new, notes = check(file, **ON_EVENTS)
    assert new.onsets == [0, 1, *range(3, 12)] and "none of them (left, right, feet)" in notes
    assert check(file, source="simulated", segments={"length": 2, "crop": [4, 9]})[0].onsets == [4, 6]


@pytest.mark.parametrize("n_epochs", [1, 3])
def test_each_epoch_is_cut_from_its_time_zero_whatever_its_name(tmp_path, n_epochs):
    epochs = mne.EpochsArray(1e-6 * noise(0).reshape(3, 8, 400)[:n_epochs], make_raw(noise(0)).info, tmin=-1)
    new, _ = check(save(epochs, tmp_path / "a-epo.fif"), **ON_EVENTS)
    assert new.onsets == [1.5, 2.5, 5.5, 6.5, 9.5, 10.5][: 2 * n_epochs]


def test_faults_name_the_file_and_every_channel(tmp_path):
    with pytest.raises(InputError, match=r"a\.edf: .* lacks: F3, F4, Pz\."):
        check(write(tmp_path / "a.edf", noise(0)), ["F3", "Cz", "F4", "Pz"], bad_channels="interpolate")
    x = noise(0)
    x[0], x[7, 5] = 0, np.nan
    with pytest.raises(InputError, match=r"b\.fif: .*Fp1 is flat, O2 is not finite"):
        check(write(tmp_path / "b.fif", x))
    with pytest.raises(InputError, match=r"c\.fif varies by .* implausible"):
        check(write(tmp_path / "c.fif", noise(0) * 1e6), bad_files="exclude", unit="uV")
    with pytest.raises(InputError, match=r"d\.fif: every segment is rejected: cut off"):
        check(write(tmp_path / "d.fif", noise(0, seconds=3)))
    (tmp_path / "e.edf").write_text("no EEG")
    for name in ("e.edf", "absent.edf"):
        with pytest.raises(InputError, match=name):
            check(tmp_path / name)


@pytest.mark.parametrize(("name", "scale"), [("wrong.fif", 1e6), ("right.fif", 1), ("other.edf", 1)])
def test_the_trainings_unit_corrects_only_a_file_with_the_same_mistake(tmp_path, name, scale):
    new, _ = check(write(tmp_path / name, noise(0) * scale), pattern="{participant}.fif", unit="uV")
    np.testing.assert_allclose(signal(new), noise(0), atol=0.01)


def test_the_same_name_on_another_cap_is_another_site(tmp_path):
    names = [f"{bank}{number + 1}" for bank in "ABCD" for number in range(32)]
    with pytest.raises(InputError, match="biosemi128"):
        check(write(tmp_path / "a.fif", noise(0, 128), names), ["C3", "C4"])
    assert check(tmp_path / "a.fif", ["C3", "C4"], layout="biosemi128")[0].cap.names == ("C3", "C4")


def test_arrays_need_no_labels_and_do_not_apply_to_other_formats(tmp_path):
    keys = ON_EVENTS | {"pattern": "*.npz", "unit": "mV", "arrays": {"sfreq": 100, "channels": CHANNELS, "labels": "y"}}
    np.savez(tmp_path / "a.npz", x=noise(0).reshape(3, 8, 400) / 1e3)
    new, notes = check(tmp_path / "a.npz", **keys)
    assert new.onsets == [0.5, 1.5, 4.5, 5.5, 8.5, 9.5] and "at 100 Hz" in notes
    np.testing.assert_allclose(signal(check(write(tmp_path / "b.fif", noise(0)), **keys)[0]), noise(0), atol=0.01)


def test_sidecars_and_companion_files_beside_a_recording_are_used(tmp_path):
    file = write(tmp_path / "sub-9_task-a_eeg.edf", noise(0))
    (tmp_path / "sub-9_task-a_events.tsv").write_text("onset\tduration\ttrial_type\n3\t0\tleft\n")
    assert check(file, **ON_EVENTS)[0].onsets == [3.5]
    (tmp_path / "sub-9_task-a_channels.tsv").write_text("name\tstatus\nCz\tbad\n")
    with pytest.raises(InputError, match="Cz is marked bad"):
        check(file, **ON_EVENTS)
    (tmp_path / "b.csv").write_text("onset,duration,cue\n5,0,left\n")
    labels = {"events": ["left"], "file": "events/{participant}.csv", "column": "cue"}
    assert check(write(tmp_path / "b.edf", noise(0)), **ON_EVENTS | {"labels": labels})[0].onsets == [5.5]


def test_a_regression_on_events_is_cut_at_events_that_are_numbers_or_that_it_lists(tmp_path):
    keys = {"labels": {"kind": "regression"}, "segments": {"length": 2}}
    file = write(tmp_path / "a.fif", noise(0), events=[(1, 0, "0.43"), (4, 0, "rest"), (7, 0, "12")])
    assert check(file, **keys)[0].onsets == [1, 7]
    assert check(file, **keys | {"labels": {"kind": "regression", "column": "rt", "events": ["rest"]}})[0].onsets == [4]
    for other in (
        {"labels": {"kind": "regression", "column": "rt"}},
        {"labels": {"kind": "regression", "field": "age"}},
    ):
        assert check(file, **keys | other)[0].onsets == [0, 2, 4, 6, 8, 10]
    assert (
        len(check(file, source="simulated", simulate={"target": "continuous"}, segments={"length": 2})[0].onsets) == 6
    )
