"""Where recordings come from."""

from itertools import islice
from pathlib import Path

from eegframe.datasets.bids import bids_recordings, find_sidecars
from eegframe.datasets.contents import Event
from eegframe.datasets.downloads import eegbci_entries, moabb_entries
from eegframe.datasets.intake import Entry, Intake
from eegframe.datasets.patterns import fill, match_files, walk
from eegframe.errors import InputError, listing
from eegframe.spec.datasets import Dataset


def find_entries(dataset: Dataset, cache: Path) -> list[Entry]:
    if dataset.source == "simulated":
        return _simulated_entries(dataset)
    if dataset.source == "eegbci":
        return eegbci_entries(dataset)
    if dataset.source == "moabb":
        return moabb_entries(dataset, cache)
    root = dataset.root
    assert root is not None
    found = match_files(root, dataset.pattern) if dataset.pattern else bids_recordings(root)
    if not found:
        wanted = dataset.pattern or "sub-*/**/eeg/sub-*_eeg.{edf,bdf,vhdr,set}"
        present = listing(islice(walk(root), 4)) or "no file"
        raise InputError(f"no file below {root} matches {wanted}. The folder holds {present}.")
    arrays = {"arrays": dataset.arrays.model_dump(mode="json")} if dataset.arrays else {}
    return [Entry(name, fields, {"path": str(root / name), **arrays}) for name, fields in found.items()]


def find_companions(intake: Intake, dataset: Dataset) -> None:
    """Add to each recording's source its sidecars and the file that holds its events."""
    root, labels = dataset.root, dataset.labels
    if root is None:
        return
    faults = {}
    for entry in intake.included():
        if dataset.source == "bids":
            entry.source["sidecars"] = find_sidecars(root, entry.name)
            if events := entry.source["sidecars"].pop("events", None):
                entry.source["events"] = events
        if labels and labels.file:
            wanted = fill(labels.file, entry.fields)
            paths = [root / wanted] if Path(wanted).is_absolute() else sorted(root.glob(wanted))
            if len(paths) != 1:
                faults[entry] = f"{entry.name} needs one events file matching {wanted}, but {len(paths)} do."
                continue
            entry.source["events"] = str(paths[0])
        if labels and labels.column:
            entry.source["column"] = labels.column
    intake.refuse(faults, dataset.bad_files)


def _simulated_entries(dataset: Dataset) -> list[Entry]:
    from eegframe.datasets.simulation import simulated_recordings

    return [
        Entry(
            recording.name,
            {**recording.fields, "participant": recording.participant},
            {"simulate": recording.recipe},
            [Event(*event) for event in recording.events],
        )
        for recording in simulated_recordings(dataset.simulate, dataset.layout)
    ]
