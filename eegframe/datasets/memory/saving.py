"""Turn a dataset from memory into a dataset of files in a store's cache, and fill in its default keys."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eegframe.datasets.find.manifests import FOLDER, MANIFEST
from eegframe.datasets.intake.numeric_targets import check_codes
from eegframe.datasets.memory.held import KEY, Held
from eegframe.datasets.read.formats.saved import save_contents, write_once
from eegframe.errors import InputError, listing, located
from eegframe.identity import digest_bytes

_FOR_FILES = ("source", "root", "pattern", "participant_id", "arrays", "options")


def held_datasets(spec: object) -> dict[str, Mapping[str, Any]]:
    """Return those datasets of a spec that are in memory. The spec has not been validated."""
    datasets = spec.get("datasets") if isinstance(spec, Mapping) else None
    if not isinstance(datasets, Mapping):
        return {}
    if isinstance(datasets.get(KEY), Held):
        raise InputError("spec: datasets: the dataset needs a name. Write `'datasets': {'mine': dataset}`.")
    return {
        name: each for name, each in datasets.items() if isinstance(each, Mapping) and isinstance(each.get(KEY), Held)
    }


def save_dataset(name: str, dataset: Mapping[str, Any], cache: Path) -> dict[str, Any]:
    """Save what is not in `cache` yet, and return the keys of a dataset that reads it from there."""
    keys, folder = dict(dataset), cache / FOLDER
    held: Held = keys.pop(KEY)
    with located(f"spec: datasets.{name}"):
        labels, segments = _section(keys, "labels"), _section(keys, "segments")
        if misplaced := [key for key in _FOR_FILES if key in keys] + (["labels.file"] if "file" in labels else []):
            raise InputError(f"`{misplaced[0]}` goes with files, and this dataset is in memory. Remove it.")
        column = labels.pop("column", None)
        if column and labels.get("kind") == "regression" and labels.get("events"):
            raise InputError("`labels.events` cannot pick among epochs here. Drop it, and pass `epochs['go']`.")
        listed, spans, events = {}, [], list[str]()
        for fields, contents, span in held.recordings(column):
            if (recording := "/".join(fields.values())) in listed:
                raise InputError(f"two recordings are both called {recording!r}. Give each its own id.")
            listed[recording] = [recording, fields, save_contents(contents, folder, span is not None).name]
            spans.append(span)
            events += [event.name for event in contents.events]
        if not (labels.get("events") or labels.get("field") or labels.get("kind") == "regression"):
            if None in spans:
                found = f"Its annotations are {listing(sorted(set(events)))}." if events else "It has no annotations."
                raise InputError(f"a Raw needs `labels`, with either `events` or `field`. {found}")
            if not events:
                raise InputError("no epoch has a label. Check `labels.column`.")
            if (source := column or held.LABELS) and not labels.get("kind"):
                check_codes(events, source)
            labels["events"] = sorted(set(events))
        if "length" not in segments:
            start, length = _common_span(spans)
            # A field labels the whole recording, whose segments start with each epoch and not at its event.
            segments = {"length": length, "offset": 0.0 if labels.get("field") else start} | segments
    if keys.get("participants") is not None:
        keys["participants"] = _participants(keys["participants"], folder)
    manifest = _save_text(json.dumps(sorted(listed.values())), folder, "", MANIFEST)
    return keys | {"root": folder, "pattern": manifest.name, "labels": labels, "segments": segments}


def _section(keys: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(section := {} if keys.get(key) is None else keys[key], Mapping):
        raise InputError(f"`{key}` is {type(section).__name__}, but it takes a dictionary of keys, as in a spec file.")
    return dict(section)


def _common_span(spans: list[tuple[float, float] | None]) -> tuple[float, float]:
    """Return the start and the length that all epochs cover. They may differ a little, as they do between rates."""
    if None in spans:
        raise InputError("a Raw needs `segments`, with their length in seconds: `segments={'length': 4}`.")
    starts, lengths = np.array(spans).T
    if max(np.ptp(starts), np.ptp(lengths)) > 0.02:
        found = listing(dict.fromkeys(f"{a:g} to {a + b:g} s" for a, b in zip(starts, lengths, strict=True)), 3)
        raise InputError(f"the epochs cover different times: {found}. Crop them alike, or give `segments.length`.")
    return float(starts.max()), float((starts + lengths).min() - starts.max())


def _participants(section: Any, folder: Path) -> dict[str, Any]:
    """Return the `participants` section with an absolute path. A data frame is saved as CSV."""
    keys = dict(section) if isinstance(section, Mapping) else {"file": section}
    table: Any = keys.get("file")
    if isinstance(table, str | Path):  # relative to the working folder, since `root` is the cache
        return keys | {"file": str(table) if str(table).startswith(("~", "$")) else str(Path(table).absolute())}
    if isinstance(table, pl.DataFrame):
        text = table.write_csv()
    elif hasattr(table, "to_csv"):  # pandas, where the ids may be in the index
        text = table.to_csv(index=any(table.index.names) or table.index.dtype.kind == "O")
    else:
        return keys
    return keys | {"file": str(_save_text(text, folder, "participants-", ".csv"))}


def _save_text(text: str, folder: Path, prefix: str, suffix: str) -> Path:
    data = text.encode()
    return write_once(folder / f"{prefix}{digest_bytes(data)}{suffix}", lambda file: file.write(data))
