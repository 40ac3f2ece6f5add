"""Events and sleep stages kept in a companion file."""

import math
import warnings
from pathlib import Path

import numpy as np

from eegframe.datasets.arrays import read_variables
from eegframe.datasets.contents import Event
from eegframe.errors import InputError
from eegframe.tables import column, read_table

_TABLES = (".tsv", ".csv", ".xlsx", ".json")
_ANNOTATIONS = (".edf", ".bdf", ".vmrk", ".fif", ".set", ".txt")


def read_events(path: Path, name_column: str | None, sfreq: float, n_times: int) -> list[Event]:
    """Read a table, a file of MNE's annotations, per-sample stage masks in a `.mat` file, or WFDB annotations."""
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        return _from_table(path, name_column)
    try:
        if suffix in _ANNOTATIONS:
            return _from_annotations(path, sfreq)
        return _from_masks(path, sfreq, n_times) if suffix == ".mat" else _from_wfdb(path, sfreq)
    except Exception as error:  # the readers of damaged files fail in every way
        raise InputError(f"{path} cannot be read as events: {error}.") from error


def _from_table(path: Path, name_column: str | None) -> list[Event]:
    table = read_table(path, allow_empty=True)
    headers = {header.lower(): header for header in table.columns}
    if name_column is None:
        usual = [headers[name] for name in ("trial_type", "value", "description") if name in headers]
        name_column = next((name for name in usual if table[name].is_not_null().any()), None)
        if name_column is None and (usual or table.is_empty()):
            return []
    if name_column is None:
        raise InputError(f"{path}: there is no column `trial_type` or `value`. Name one in `labels.column`.")
    onsets, names = table[column(table, "onset", path)], table[column(table, name_column, path)]
    durations = table[headers["duration"]].to_list() if "duration" in headers else [None] * len(table)
    return [
        Event(_seconds(onset, path), _seconds(duration or "0", path), name)
        for onset, duration, name in zip(onsets, durations, names, strict=True)
        if onset is not None and name is not None
    ]


def _seconds(text: str, path: Path) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{path}: {text!r} is no time. Write onsets and durations in seconds, such as 12.5.")


def _from_annotations(path: Path, sfreq: float) -> list[Event]:
    import mne

    with warnings.catch_warnings(action="ignore"), mne.use_log_level("ERROR"):
        annotations = mne.read_annotations(path, sfreq=sfreq if path.suffix == ".vmrk" else "auto")
    return [Event(float(item["onset"]), float(item["duration"]), str(item["description"])) for item in annotations]


def _from_masks(path: Path, sfreq: float, n_times: int) -> list[Event]:
    """Each variable of zeros and ones, one for each sample, marks the events of its name."""
    events = []
    for name, mask in read_variables(path).items():
        if mask.size == n_times and ((mask == 0) | (mask == 1)).all():
            edges = np.flatnonzero(np.diff(mask.ravel() == 1, prepend=False, append=False)).reshape(-1, 2).tolist()
            events += [Event(start / sfreq, (stop - start) / sfreq, name.split(".")[-1]) for start, stop in edges]
    if not events:
        raise ValueError(f"no variable marks each of the recording's {n_times:,} samples with 0 or 1")
    return events


def _from_wfdb(path: Path, sfreq: float) -> list[Event]:
    """WFDB's annotations are points in time, named by their note or else by their symbol."""
    import wfdb

    marks = wfdb.read_annotations(path)
    return [
        Event(float(sample / (marks.fs or sfreq)), 0.0, note.strip("\0 ") or symbol)
        for sample, note, symbol in zip(marks.sample, marks.aux_note, marks.symbol, strict=True)
    ]
