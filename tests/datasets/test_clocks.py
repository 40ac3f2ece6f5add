"""A companion file's events land on their own signal, or the plan asks which clock they follow."""

from datetime import UTC, datetime, timedelta

import mne
import pytest

from eegframe.errors import InputError
from tests.support.devices import NIGHT, pause_edf, write_edf, write_persyst, write_table
from tests.support.headsets import START, write_muse_lsl
from tests.support.recordings import load, make_raw, noise, save, windows, write

STAGES = [(0, 4, "W"), (4, 4, "N1")]


def staged(root, recording, companion, clock=None, **keys):
    labels = {"events": ["W", "N1"], "file": "{participant}" + companion, "clock": clock}
    return windows(load(root, "{participant:1}" + recording, labels=labels, **keys))


def dated(path, start=NIGHT):
    """20 s that say when they start."""
    if path.suffix in (".edf", ".bdf"):
        return write_edf(path, noise(0, seconds=20), start=start, events=[])
    if path.suffix == ".lay":
        return write_persyst(path, noise(0, seconds=20))
    return save(make_raw(noise(0, seconds=20)).set_meas_date(start.replace(tzinfo=UTC)), path)


@pytest.mark.parametrize("suffix", [".edf", ".bdf", ".vhdr", ".fif", ".lay"])
@pytest.mark.parametrize("late", [3, 2.5])
def test_a_hypnogram_that_starts_later(root, suffix, late):
    dated(root / f"a{suffix}")
    write_edf(root / "a-stages.edf", None, events=STAGES, start=NIGHT + timedelta(seconds=late))
    assert staged(root, suffix, "-stages.edf") == [(late, "W"), (4 + late, "N1")]
    assert staged(root, suffix, "-stages.edf", "recording") == [(0, "W"), (4, "N1")]


def test_anonymised_files_keep_their_time_of_day_over_midnight(root):
    before_midnight = datetime(2021, 3, 4, 23, 59, 58)
    write_edf(root / "a.edf", noise(0, seconds=20), start=before_midnight, dated=False)
    write_edf(root / "a-s.edf", None, events=STAGES, start=before_midnight + timedelta(seconds=5), dated=False)
    assert staged(root, ".edf", "-s.edf") == [(5, "W"), (9, "N1")]


@pytest.mark.parametrize("ending", ["-annot.fif", "-annot.txt", "-annot.csv"])
def test_annotations_that_mne_saved_with_their_own_start(root, ending):
    dated(root / "a.edf")
    start = (NIGHT + timedelta(seconds=3)).replace(tzinfo=UTC)
    mne.Annotations(*zip(*STAGES, strict=True), orig_time=start).save(root / f"a{ending}")
    assert staged(root, ".edf", ending) == [(3, "W"), (7, "N1")]


def test_markers_count_samples_at_their_own_rate_from_their_own_start(root):
    dated(root / "a.edf")
    raw = make_raw(noise(1, sfreq=500), sfreq=500, events=STAGES)
    save(raw.set_meas_date((NIGHT + timedelta(seconds=3)).replace(tzinfo=UTC)), root / "scored/a.vhdr")
    labels = {"events": {"Comment/W": "W", "Comment/N1": "N1"}, "file": "scored/{participant}.vmrk"}
    assert windows(load(root, "{participant}.edf", labels=labels)) == [(3, "W"), (7, "N1")]


@pytest.mark.parametrize(
    ("suffix", "start", "doubt"),
    [
        (".set", NIGHT, "does not say when it starts"),
        (".edf", NIGHT + timedelta(days=40), "lie outside"),
        (".fif", NIGHT + timedelta(hours=1), "two time zones"),
    ],
)
def test_clocks_that_leave_doubt_stop_even_where_bad_files_are_excluded(root, suffix, start, doubt):
    dated(root / f"a{suffix}")
    write_edf(root / "a-s.edf", None, events=STAGES, start=start)
    with pytest.raises(InputError, match=f"a-s.edf.*{doubt}.*`labels.clock: recording`"):
        staged(root, suffix, "-s.edf", bad_files="exclude")
    assert staged(root, suffix, "-s.edf", "recording") == [(0, "W"), (4, "N1")]


def test_undated_annotations_of_a_cropped_recording(root):
    raw = make_raw(noise(0, seconds=30), events=[(11, 4, "W"), (15, 4, "N1")]).crop(10)
    raw.annotations.save(root / "a-annot.fif")
    save(raw, root / "a.fif")
    with pytest.raises(InputError, match=r"cropped by 10 s.*`labels\.clock: file`"):
        staged(root, ".fif", "-annot.fif")
    assert staged(root, ".fif", "-annot.fif", "file") == [(1, "W"), (5, "N1")]


def test_events_of_a_shortened_eeglab_copy_are_not_taken_for_the_whole(root):
    dated(root / "a.edf")
    write(root / "a.set", noise(0), events=STAGES)
    with pytest.raises(InputError, match="12 s of signal, and the recording has 20 s"):
        staged(root, ".edf", ".set")


def test_onsets_in_milliseconds_stop_the_plan(root):
    dated(root / "a.edf")
    write_table(root / "a.tsv", ("onset", "value"), (0, "W"), (4000, "N1"), (8000, "W"))
    with pytest.raises(InputError, match=r"2 of its 3 events lie outside.*in seconds"):
        staged(root, ".edf", ".tsv")


def test_beside_a_paused_edf_a_hypnogram_counts_the_pause_and_a_table_must_say(root):
    pause_edf(dated(root / "a.edf"), 12, 30, 20)
    write_edf(root / "a-s.edf", None, events=[(4, 4, "W"), (20, 4, "W"), (44, 4, "N1")], start=NIGHT)
    assert staged(root, ".edf", "-s.edf") == [(4, "W"), (14, "N1")]
    write_table(root / "a.tsv", ("onset", "value"), (4, "W"), (44, "N1"))
    with pytest.raises(InputError, match="whether its onsets count the pauses"):
        staged(root, ".edf", ".tsv")
    assert staged(root, ".edf", ".tsv", "file") == [(4, "W"), (14, "N1")]


def test_unix_times_follow_a_headsets_time_stamps_over_lost_samples(root):
    write_muse_lsl(root / "a.csv", noise(0, 4, 20, 256), lost=range(5 * 256, 7 * 256))
    write_table(root / "a.tsv", ("onset", "value"), (START + 0.5, "W"), (START + 9, "N1"))
    (first, _), (second, _) = staged(root, ".csv", ".tsv")
    assert (first, second) == pytest.approx((0.5, 7), abs=0.003)
