"""A first look at an unknown folder: which files, fields, channels and events it holds."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eegframe.datasets.bids import bids_recordings
from eegframe.datasets.intake import Entry, Intake
from eegframe.datasets.naming import guess_pattern
from eegframe.datasets.participants import choose_recordings
from eegframe.datasets.patterns import walk
from eegframe.datasets.scan import Scan, scan_all, source_bytes
from eegframe.datasets.sources import find_companions, find_entries
from eegframe.errors import InputError, listing
from eegframe.spec.datasets import Dataset
from eegframe.tables import WORKBOOKS, read_table

SIGNAL_SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz", ".cnt", ".mff", ".raw", ".hea")
SAMPLE_BYTES = 2**28
MIN_SAMPLED_PARTICIPANTS = 4


@dataclass
class Survey:
    """One way to read a folder.

    Attributes
    ----------
    keys
        The dataset's keys that find the recordings and their fields.
    scans
        Of the readable recordings of a sample of the participants, or of all in a small folder.
    """

    keys: dict[str, Any]
    entries: list[Entry]
    n_other_files: int
    unread_tables: list[str]
    scans: dict[Entry, Scan] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def participants(self) -> list[str]:
        return sorted({entry.participant for entry in self.entries})

    def sampled(self) -> list[str]:
        return sorted({entry.participant for entry in self.scans})

    def events(self) -> Counter[str]:
        return Counter(event.name for scan in self.scans.values() for event in scan.events)

    def fields(self) -> dict[str, Counter[str]]:
        """How many recordings have each value of each field."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for entry in self.entries:
            for name, value in entry.fields.items():
                counts[name][value] += 1
        return {name: values for name, values in counts.items() if name != "participant"}


def ways_to_read(root: Path) -> list[dict[str, Any]]:
    """Return the keys for BIDS, or else for each kind of signal file, the most common first."""
    if bids_recordings(root):
        return [{"source": "bids", "root": str(root)}]
    names = list(walk(root))
    by_suffix = {suffix: _signal_files(names, suffix) for suffix in SIGNAL_SUFFIXES}
    found = sorted((suffix for suffix in by_suffix if by_suffix[suffix]), key=lambda suffix: -len(by_suffix[suffix]))
    if not found:
        raise InputError(
            f"{root} holds no recording ({', '.join(SIGNAL_SUFFIXES)}), only {listing(names, 4) or 'folders'}. "
            "Bare .npy, .npz and .mat arrays do not describe themselves: write a spec with `arrays` and `unit`."
        )
    return [{"source": "files", "root": str(root), "pattern": guess_pattern(by_suffix[end], end)} for end in found]


def survey(keys: dict[str, Any], cache: Path) -> Survey:
    """Join the table that fits, if one does, and scan a sample of the recordings."""
    root = Path(keys["root"])
    entries = find_entries(_unlabelled(keys), cache)
    unread: list[str] = []
    people = {entry.participant for entry in entries}
    if keys["source"] == "files" and (table := _participants_table(root, people, unread)):
        keys = keys | {"participants": table}
    intake, dataset = Intake(entries), _unlabelled(keys)
    choose_recordings(intake, dataset)
    n_other_files = len(_signal_files(list(walk(root)), SIGNAL_SUFFIXES)) - len(entries)
    result = Survey(keys, intake.included(), n_other_files, unread)

    everyone = result.participants()
    affordable = len(everyone) * SAMPLE_BYTES // sum(source_bytes(entry.source) for entry in entries)
    chosen = set(everyone[:: -(-len(everyone) // max(affordable, MIN_SAMPLED_PARTICIPANTS))])
    sample = [entry for entry in result.entries if entry.participant in chosen]
    find_companions(Intake(sample), dataset)
    for entry, scan in zip(sample, scan_all([entry.source for entry in sample], cache, root.name), strict=True):
        if isinstance(scan, Scan):
            result.scans[entry] = scan
        else:
            result.faults.append(str(scan))
    if not result.scans:
        raise InputError(result.faults[0])
    return result


def _signal_files(names: list[str], suffix: str | tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffix) and "hypnogram" not in name.lower()]


def _unlabelled(keys: dict[str, Any]) -> Dataset:
    return Dataset.model_validate(keys | {"labels": {"field": "participant"}, "segments": {"length": 1}})


def _participants_table(root: Path, participants: set[str], unread: list[str]) -> dict[str, str] | None:
    """The first table in `root` with a column that names most of the participants, once each.

    Why a table cannot be read is added to `unread`.
    """
    for name in walk(root, depth=0):
        if name.lower().endswith((".csv", ".tsv", *WORKBOOKS)):
            try:
                table = read_table(root / name)
            except InputError as error:
                unread.append(str(error))
                continue
            for cells in table:
                if cells.is_unique().all() and 2 * len(participants & set(cells)) > len(participants):
                    return {"file": name, "key": cells.name}
    return None
