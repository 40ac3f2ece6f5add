"""A dataset from memory, once it is saved: its `pattern` names a manifest that lists its recordings' files.

All such datasets of a store share one folder, so a recording that two of them have is saved and scanned once.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from eegframe.datasets.audit import Entry
from eegframe.datasets.read.formats.saved import PLAN_AGAIN
from eegframe.datasets.read.hashes import recall
from eegframe.errors import InputError

FOLDER = "memory"  # in a store's cache
MANIFEST = ".eegframe.json"
"""The end of a manifest's name. It holds a list of [name, fields, file], one for each recording."""


def is_manifest(pattern: str | None) -> bool:
    return str(pattern).endswith(MANIFEST)


def manifest_entries(path: Path) -> list[Entry]:
    if (listed := recall(path)) is None:
        raise InputError(f"{path} is gone, as when a store is moved or its cache deleted. {PLAN_AGAIN}")
    return [Entry(name, fields, {"path": str(path.with_name(file))}) for name, fields, file in listed]


def unused_files(cache: Path, specs: Iterable[Mapping[str, Any]]) -> list[Path]:
    """List what was saved from memory and is in none of these stored specs. Names count, since a store may move."""
    folder, used = cache / FOLDER, set()
    for dataset in (dataset for spec in specs for dataset in spec["datasets"].values()):
        if is_manifest(manifest := dataset["pattern"]):
            used |= {manifest, *(file for *_, file in recall(folder / manifest) or [])}
            used |= {Path(dataset["participants"]["file"]).name} if dataset["participants"] else set()
    return [path for path in folder.glob("*") if path.name not in used]
