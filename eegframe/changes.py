"""Noticing that labels, events or a participants table were edited after a study was planned.

The plan keeps the size and times of every file behind a dataset, and a digest of what each recording gave. While the
sizes and times hold, no file is read. Otherwise the dataset is taken in again and compared, so that a file which was
only touched or copied still serves.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from eegframe.datasets.read.hashes import recall, remember, stamp
from eegframe.errors import InputError, listing
from eegframe.identity import digest
from eegframe.store.files import writing_to
from eegframe.store.store import Store, StoredPlan

if TYPE_CHECKING:
    from eegframe.datasets.intake.cohort import Cohort
    from eegframe.spec.datasets import Dataset


class RecordingState(TypedDict):
    """A recording's files, with digests of its samples and of its labelled segments."""

    path: str | None
    files: list[str]
    signal: str
    segments: str


class DatasetState(TypedDict):
    """A dataset as the plan found it."""

    stamps: dict[str, list[int] | None]
    recordings: dict[str, RecordingState]


def dataset_state(cohort: Cohort, dataset: Dataset) -> DatasetState:
    """Return what `check_unchanged` needs of a dataset, as JSON."""
    split = dataset.split
    splitting = [split.by, split.field or "", *(name for stratum in split.stratify for name in stratum)]
    splitting += filter(None, [split.fold_field])
    target = "true_value" if cohort.is_regression else "label"
    grouped = cohort.segments.group_by("recording").agg("trial", "onset", target)
    windows = {name: columns for name, *columns in grouped.iter_rows()}
    recordings = {}
    for each in cohort.recordings:
        recipe, fields = each.recipe, [each.fields.get(name) for name in splitting]
        recordings[each.name] = RecordingState(
            path=recipe["source"].get("path"),
            files=list(recipe["stamps"]),
            signal=recipe["checksum"],
            segments=digest(each.participant, fields, each.mains, recipe["rows"], recipe["breaks"], windows[each.name]),
        )
    stamps = {str(Path(path).absolute()): found for path, found in cohort.stamps.items()}
    return DatasetState(stamps=stamps, recordings=recordings)


def check_unchanged(store: Store, study: str | None) -> None:
    """Raise an `InputError` if the files of a study, or of any, no longer give the segments and labels of its plan."""
    for plan in store.plans(study):
        for name, planned in plan.dataset_states().items():
            now = {path: stamp(path) for path in planned["stamps"]}
            touched = [path for path in now if now[path] != planned["stamps"][path]]
            paths = [each["path"] for each in planned["recordings"].values() if each["path"]]
            if not touched or (paths and not any(map(stamp, paths))):  # prepared signal serves without the raw data
                continue
            accepted = store.cache / "stamps" / f"{digest(plan.study, name)}.json"
            if recall(accepted) != (seen := digest(plan.folder.name, now)):
                with writing_to(store.root):
                    if _compare(store, plan, name, planned, touched):
                        remember(accepted, seen)


def _compare(store: Store, plan: StoredPlan, name: str, planned: DatasetState, touched: list[str]) -> bool:
    """Take a dataset in again, and raise if it would give stale results. Return whether it is all as planned."""
    from eegframe.datasets.intake.cohort import load_cohort
    from eegframe.spec.datasets import Dataset

    dataset = Dataset.model_validate(plan.spec["datasets"][name])
    try:
        after = dataset_state(load_cohort(name, dataset, store.cache), dataset)["recordings"]
    except InputError as error:
        raise _changed(plan, touched, f"The dataset {name!r} can no longer be read: {error}") from None
    before = planned["recordings"]
    stale = sorted(before.keys() ^ after.keys())
    stale += [each for each in before if each in after and before[each]["segments"] != after[each]["segments"]]
    rewritten = {each for each in before if each in after and before[each]["signal"] != after[each]["signal"]}
    # Other samples fail their own `prepare` task, and the rest can go on, unless that task has run already.
    stale += sorted(rewritten & _prepared(store, plan, name) - set(stale)) if rewritten else []
    if not stale:
        return not rewritten
    own = {file for each in stale if each in before for file in before[each]["files"]}
    others = {file for each in before.values() for file in each["files"]} - own
    suspects = sorted((path for path in touched if path not in others), key=lambda path: path in own)
    raise _changed(plan, suspects or touched, f"The segments, labels or split of {listing(stale, 3)} would now differ.")


def _prepared(store: Store, plan: StoredPlan, dataset: str) -> set[str]:
    """Return the recordings that have a finished task."""
    uses, done = plan.read("uses", ["dataset", "recording", "task_id"]).to_pydict(), store.done()
    return {recording for name, recording, task in zip(*uses.values(), strict=True) if name == dataset and task in done}


def _changed(plan: StoredPlan, files: list[str], consequence: str) -> InputError:
    return InputError(
        f"{listing(files, 4)} changed after the study {plan.study!r} was planned. {consequence}\n"
        "Restore the data, or plan again with `eegframe plan SPEC`; results that still hold are kept."
    )
