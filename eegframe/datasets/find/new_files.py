"""Decide how to read a file that is in no dataset, given the dataset that a model was trained on."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from eegframe.datasets.find.bids import find_sidecars
from eegframe.datasets.find.patterns import fill, match_files
from eegframe.datasets.read.contents import RecordingSource
from eegframe.datasets.read.formats.table_formats import TABLE_SUFFIXES
from eegframe.datasets.read.readers import ARRAYS, READERS, suffix_of
from eegframe.errors import InputError
from eegframe.spec.datasets import Dataset


def may_share_format(file: Path, dataset: Dataset) -> bool:
    """Whether the dataset's own files have this file's suffix, or its pattern leaves that open."""
    suffix = suffix_of(dataset.pattern or "")
    return suffix == suffix_of(file) or suffix not in (*READERS, *ARRAYS, *TABLE_SUFFIXES)


def possible_sources(file: Path, dataset: Dataset) -> Iterator[RecordingSource]:
    """Yield ways to read the file: first as the dataset's own files were read, then with fewer of its keys."""
    labels, suffix = dataset.labels, suffix_of(file)
    source: dict[str, Any] = {"path": str(file), "breaks": dataset.breaks, "sidecars": _sidecars(file) or None}
    tables = (source["sidecars"] or {}).pop("events.tsv", [None])
    if events := _companion(file, dataset) or tables[-1]:
        source |= {"events": events, "column": labels and labels.column, "clock": labels and labels.clock}
        if dataset.is_regression and labels and labels.events:  # their times will do, without the numbers
            source["column"] = None
    if dataset.options and may_share_format(file, dataset):
        source["options"] = dataset.options
    if dataset.arrays and (suffix in ARRAYS or (suffix in TABLE_SUFFIXES and may_share_format(file, dataset))):
        source["arrays"] = dataset.arrays.model_dump(mode="json")
    changes: list[dict[str, Any]] = [{}]
    if "options" in source:
        changes.append({"options": None})
    if source.get("column"):  # new recordings may have no labels
        changes.append({"events": None, "column": None, "clock": None})
    if source.get("arrays", {}).get("labels"):
        changes.append({"arrays": source["arrays"] | {"labels": None, "onsets": None}})
    for change in changes:
        yield cast(RecordingSource, {key: value for key, value in (source | change).items() if value is not None})


def _sidecars(file: Path) -> dict[str, list[str]]:
    """Return the sidecars of a file with a BIDS name: those in its dataset, or else those beside it."""
    if not file.match("sub-*_eeg.*"):
        return {}
    roots = (folder for folder in file.parents[:4] if (folder / "dataset_description.json").exists())
    root = next(roots, file.parent)
    return next(find_sidecars(root, [file.relative_to(root).as_posix()]))


def _companion(file: Path, dataset: Dataset) -> str | None:
    """Return the file that `labels.file` names for this one, if it lies in the same folder."""
    if dataset.pattern and dataset.labels and dataset.labels.file:
        with contextlib.suppress(InputError):  # the name may lack a field that the training folders gave
            fields = match_files(file.parent, Path(dataset.pattern).name).get(file.name, {})
            names = glob.glob(fill(Path(dataset.labels.file).name, fields), root_dir=file.parent)  # noqa: PTH207
            # A name without fields would take the events of any recording in the folder.
            if len(names) == 1 and "{" in Path(dataset.labels.file).name:
                return str(file.parent / names[0])
    return None
