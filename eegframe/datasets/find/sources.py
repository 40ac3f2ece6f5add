"""List a dataset's recordings from its `source`, and find the sidecars and events files that go with them."""

import glob
import re
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import cast

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.find.bids import bids_recordings, find_sidecars, unmatched_bids_files
from eegframe.datasets.find.links import drop_duplicates
from eegframe.datasets.find.manifests import is_manifest, manifest_entries
from eegframe.datasets.find.patterns import files_within_depth, fill, match_files, walk
from eegframe.datasets.find.public_datasets import eegbci_entries, moabb_entries
from eegframe.datasets.read.contents import RecordingSource
from eegframe.datasets.read.events import EVENT_TABLES, check_shared
from eegframe.errors import InputError, listing
from eegframe.spec.datasets import Dataset


def find_entries(dataset: Dataset, cache: Path) -> list[Entry]:
    """List the recordings of a dataset's `source`, with the fields that their paths give."""
    if dataset.source == "simulated":
        from eegframe.datasets.read.simulator import simulated_recordings

        recordings = simulated_recordings(dataset.simulate, dataset.layout)
        return [Entry(each.name, each.fields, {"simulate": each.recipe}, each.events) for each in recordings]
    if dataset.source == "eegbci":
        return eegbci_entries(dataset, cache)
    if dataset.source == "moabb":
        return moabb_entries(dataset, cache)
    root = dataset.root
    assert root is not None
    pattern = dataset.pattern
    if pattern and is_manifest(pattern):
        return manifest_entries(root / pattern)
    found = drop_duplicates(root, match_files(root, pattern), cache) if pattern else bids_recordings(root)
    if not found:
        wanted = pattern or "sub-*/**/eeg/sub-*_eeg.{edf,bdf,vhdr,set}"
        present = listing(islice(walk(root), 4)) or "no file"
        raise InputError(f"no file below {root} matches {wanted}. The folder holds {present}.")
    if dataset.participant_id:
        found = {name: each | {"participant": fill(dataset.participant_id, each, str)} for name, each in found.items()}
    arrays: RecordingSource = {"arrays": dataset.arrays.model_dump(mode="json")} if dataset.arrays else {}
    return [Entry(name, fields, {"path": str(root / name), **arrays}) for name, fields in found.items()]


def note_unmatched(intake: Intake, dataset: Dataset) -> None:
    """Add notes on files that look like recordings but are not used, since a typo in a name would go unnoticed."""
    found = {entry.name for entry in intake.entries}
    if dataset.source == "bids" and dataset.root and (strays := unmatched_bids_files(dataset.root, found)):
        intake.notes.append(f"These files belong to no recording with a BIDS name: {listing(strays, 4)}.")
    if dataset.root is None or dataset.pattern is None or is_manifest(dataset.pattern):
        return
    matched = match_files(dataset.root, dataset.pattern).keys()
    if repeats := sorted(matched - found):
        intake.notes.append(f"These are links to other recordings, or copies, and count once: {listing(repeats, 2)}.")
    suffixes = {Path(name).suffix.lower() for name in matched}
    companions = (dataset.labels and dataset.labels.file) or ""
    tail = re.split("[}*]", companions)[-1]
    others = [
        name
        for name in files_within_depth(dataset.root, dataset.pattern)
        if name not in matched and Path(name).suffix.lower() in suffixes and not (tail and name.endswith(tail))
    ]
    if others:
        shown = listing(others, 4).encode(errors="replace").decode()
        intake.notes.append(f"`pattern` does not match {shown}.")


def find_companions(intake: Intake, dataset: Dataset) -> None:
    """Add to each recording's source its sidecars, the file that holds its events, and the keys for reading them."""
    root, labels, entries = dataset.root, dataset.labels, intake.included()
    keys: dict[str, object] = {"options": dataset.options or None, "breaks": dataset.breaks}
    keys |= {"column": labels.column, "clock": labels.clock} if labels else {}
    for entry in entries:
        entry.source |= cast(RecordingSource, {key: value for key, value in keys.items() if value is not None})
    if root is None:
        return
    if dataset.source == "bids":
        for entry, sidecars in zip(entries, find_sidecars(root, [entry.name for entry in entries]), strict=True):
            entry.source["sidecars"] = sidecars
            if events := sidecars.pop("events.tsv", None):
                entry.source["events"] = events[-1]
    if labels and labels.file:
        _find_event_files(intake, root, labels.file, dataset.bad_files)
    tables = (Path(entry.source.get("events", "")).suffix.lower() in EVENT_TABLES for entry in entries)
    if labels and labels.column and not any(tables):
        raise InputError("`labels.column` names a column, but no recording has an events table. Set `labels.file`.")


def _find_event_files(intake: Intake, root: Path, pattern: str, bad_files: str) -> None:
    faults, served = {}, defaultdict(list)
    for entry in intake.included():
        wanted = fill(pattern, entry.fields)
        names = glob.glob(wanted, root_dir=root, recursive=True)  # noqa: PTH207 (Path.glob would match hidden files)
        paths = [root / name for name in names]
        if len(paths) == 1:
            entry.source["events"] = str(paths[0])
            served[paths[0]].append(entry)
        else:
            faults[entry] = InputError(f"{entry.name} needs one events file matching {wanted}, but {len(paths)} do.")
    intake.refuse(faults, bad_files)
    shared = {path: entries for path, entries in served.items() if len(entries) > 1}
    for path, entries in shared.items():
        check_shared(path, [name for name in entries[0].fields if len({each.fields.get(name) for each in entries}) > 1])
    if shared:
        intake.notes.append(f"Several recordings take the same events from {listing(path.name for path in shared)}.")
