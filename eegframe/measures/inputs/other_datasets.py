"""Check that models which are fitted on one dataset can be tested on another, and say how the two differ."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from eegframe.datasets.leaks.shared_people import check_separate
from eegframe.errors import InputError, counted, listing, located
from eegframe.measures.inputs.planned_dataset import PlannedDataset
from eegframe.montages.site_matching import match_sites
from eegframe.montages.sites import site_key
from eegframe.spec.grids import ScoredGrid
from eegframe.spec.study import Study
from eegframe.tasks.task_table import TaskTable


def link_datasets(study: Study, datasets: Mapping[str, PlannedDataset], table: TaskTable, cache: Path) -> None:
    """Give each dataset the others that its models are tested on."""
    grids = [grid for grid in study.grids.values() if isinstance(grid, ScoredGrid)]
    pairs = dict.fromkeys(
        (train, test) for grid in grids for train in grid.dataset for test in grid.test_dataset or [train]
    )
    for train, test in ((datasets[train], datasets[test]) for train, test in pairs if train != test):
        _check(study, train, test, cache)
        train.tested_on[test.name] = test
        for note in _differences(train, test):
            table.note(f"{train.name}, tested on {test.name}: {note}")
        if unscored := [each.name for each in (train, test) if (each.name, each.name) not in pairs]:
            table.note(
                f"No grid scores models within {' or '.join(unscored)}, so the report cannot set that beside the "
                f"transfer. For all of them, write `[{train.name}, {test.name}]` as `dataset` and as `test_dataset`"
            )


def _differences(train: PlannedDataset, test: PlannedDataset) -> Iterator[str]:
    cap, other = train.cohort.cap, test.cohort.cap
    rows = dict(zip(cap.names, match_sites(cap, other), strict=True))
    found = {name: other.names[row] for name, row in rows.items() if row is not None}
    if absent := [name for name in rows if name not in found]:
        yield (
            f"{test.name} lacks {len(absent)} of the {counted(len(cap), 'channel')} ({listing(absent)}). Under "
            "`missing: omit` these are left out of the fit too"
        )
    if nearest := [f"{theirs} for {name}" for name, theirs in found.items() if site_key(name) != site_key(theirs)]:
        yield f"electrodes within 2 cm stand in for each other: {listing(nearest, 32)}"
    own, theirs = (min(recording.sfreq for recording in each.cohort.recordings) for each in (train, test))
    if theirs < own:
        yield (
            f"{test.name} holds nothing above {theirs / 2:g} Hz, but {train.name} does. Keep each model's "
            "`preprocess.band` below that"
        )


def _check(study: Study, train: PlannedDataset, test: PlannedDataset, cache: Path) -> None:
    """Raise an error unless the two have the same kind of segments and labels, and nobody is in both."""
    where = f"models that are fitted on {train.name!r} cannot be tested on {test.name!r}"
    lengths = train.section.segments.length, test.section.segments.length
    if lengths[0] != lengths[1]:
        raise InputError(
            f"{study.place('datasets', test.name, 'segments', 'length')}: {where}, since their segments are "
            f"{lengths[0]:g} s and {lengths[1]:g} s long. Give both one length."
        )
    if train.target.kind != test.target.kind:
        raise InputError(
            f"{study.place('datasets', test.name, 'labels')}: {where}, since only one has `kind: regression`. "
            "Give both the same kind of labels."
        )
    if unknown := [name for name in test.target.names if name not in train.target.names]:
        raise InputError(
            f"{study.place('datasets', test.name, 'labels')}: {where}, which has the labels {listing(unknown)}. Labels "
            f"are matched by name, and {train.name!r} has {listing(train.target.names)}. Rename or leave out the "
            "others with `labels.map` or `labels.events`."
        )
    with located(study.place("datasets", test.name)):
        check_separate(train.cohort, test.cohort, (train.section, test.section), (train.name, test.name), cache)
