"""Find people who are in both a training and a test dataset, by their ids or by their signal."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path

from eegframe.datasets.intake.cohort import Cohort
from eegframe.datasets.intake.recordings import Recording
from eegframe.datasets.lookalikes import caseless, loose_id
from eegframe.datasets.read.copies import Landmarks, shared_signal
from eegframe.datasets.read.hashes import recall, remember
from eegframe.datasets.read.scan import read_each
from eegframe.datasets.read.site_landmarks import VERSION, site_landmarks
from eegframe.datasets.signal.recipes import SignalRecipe, read_unclipped
from eegframe.errors import InputError, counted, listing
from eegframe.identity import digest
from eegframe.spec.datasets import Dataset

_MAX_NAMED = 12

RecordingPair = tuple[Recording, Recording]
"""A recording of the training dataset, and one of the test dataset."""


def check_separate(
    train: Cohort, test: Cohort, sections: tuple[Dataset, Dataset], names: tuple[str, str], cache: Path
) -> None:
    """Raise an `InputError` that names the people who are in both cohorts, if there are any."""

    def refuse(pairs: list[RecordingPair], evidence: str, remedy: str) -> InputError:
        people = sorted({(one.participant, other.participant) for one, other in pairs})
        named = listing((one if one == other else f"{one} as {other}" for one, other in people), _MAX_NAMED)
        return InputError(
            f"the datasets {names[0]!r} and {names[1]!r} share {counted(len(people), 'participant')}, {evidence}: "
            f"{named}. A model would be tested on people it was trained on. {remedy}"
        )

    leave_out = "Leave them out of one dataset with `select`."
    if train.simulated and test.simulated:
        if pairs := _alike(train, test, _simulated_person):
            raise refuse(pairs, "simulated from the same seed", "Give one dataset another `simulate.seed`.")
        return
    ids_count = not (train.simulated or test.simulated or any(section.unrelated_ids for section in sections))
    if ids_count and (pairs := _alike(train, test, lambda recording: loose_id(caseless(recording.participant)))):
        remedy = f"{leave_out} If equal ids are different people, set `unrelated_ids: true` in either dataset."
        raise refuse(pairs, "going by their ids", remedy)
    if pairs := _with_shared_signal(train, test, cache):
        example = f"For example, {pairs[0][0].name} of {names[0]} holds signal of {pairs[0][1].name} of {names[1]}."
        raise refuse(pairs, "going by their signal", f"{example} {leave_out}")


def _simulated_person(recording: Recording) -> tuple[int, int]:
    recipe = recording.recipe["source"]["simulate"]
    return recipe["seed"], recipe["participant"]


def _alike(train: Cohort, test: Cohort, key: Callable[[Recording], Hashable]) -> list[RecordingPair]:
    known = {key(recording): recording for recording in train.recordings}
    return [(known[key(recording)], recording) for recording in test.recordings if key(recording) in known]


def _with_shared_signal(train: Cohort, test: Cohort, cache: Path) -> list[RecordingPair]:
    """Find copies at one rate on any channels, and at any rates on the channels that both cohorts have."""
    cohorts = (train, test)
    fingerprints = [[cohort.scans[each.name].landmarks for cohort in cohorts for each in cohort.recordings]]
    if common := sorted(set(train.cap.names) & set(test.cap.names)):
        fingerprints.append([marks for cohort in cohorts for marks in _landmarks_at(common, cohort, cache)])
    recordings, n_train = [*train.recordings, *test.recordings], len(train.recordings)
    found = {(one, other) for marks in fingerprints for one, other, *_ in shared_signal(marks)}
    copies = [(recordings[one], recordings[other]) for one, other in sorted(found) if one < n_train <= other]
    return copies + _alike(train, test, lambda recording: recording.recipe["checksum"])


def _landmarks_at(sites: Sequence[str], cohort: Cohort, cache: Path) -> list[Landmarks]:
    """Return each recording's fingerprint at `sites`. Its signal is read once, and the result is cached."""
    picks = [cohort.cap.names.index(site) for site in sites]
    paths = [cache / "landmarks" / f"{digest(VERSION, each.content_id, picks)}.json" for each in cohort.recordings]
    jobs = [
        (each.recipe["source"], partial(_fingerprint, each.recipe, picks, path))
        for each, path in zip(cohort.recordings, paths, strict=True)
        if recall(path) is None
    ]
    read_each(jobs, None)
    return [recall(path) for path in paths]


def _fingerprint(recipe: SignalRecipe, picks: list[int], path: Path) -> None:
    signal = read_unclipped(recipe | {"prefilter": None})  # each dataset may have its own
    remember(path, site_landmarks(signal.microvolts[picks], signal.sfreq))
