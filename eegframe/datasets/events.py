"""Events and sleep stages kept in a companion file."""

import math
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from eegframe.datasets.arrays import read_variables
from eegframe.datasets.contents import Event, is_break
from eegframe.errors import InputError
from eegframe.tables import WORKBOOKS, column, read_table

_TABLES = (".tsv", ".csv", ".json", *WORKBOOKS)
_NAME_COLUMNS = ("trial_type", "value", "description")
_PERSON_COLUMNS = {"participant", "participant_id", "subject", "subject_id"}
_ANNOTATIONS = (".edf", ".bdf", ".vmrk", ".fif", ".set", ".txt")


def read_events(
    path: Path, name_column: str | None, sfreq: float, n_times: int, start: float | None = None
) -> list[Event]:
    """Read a table, a file of MNE's annotations, per-sample stage masks in a `.mat` file, or WFDB annotations.

    The last three arguments describe the recording, as in `Contents`.
    """
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        return _from_table(path, name_column)
    try:
        if suffix in _ANNOTATIONS:
            return _from_annotations(path, sfreq, start)
        return _from_masks(path, sfreq, n_times) if suffix == ".mat" else _from_wfdb(path, sfreq)
    except Exception as error:  # the readers of damaged files fail in every way
        raise InputError(f"{path} cannot be read as events: {error}.") from error


def check_shared(path: Path, fields: Iterable[str]) -> None:
    """Several recordings may share one schedule of events, but not a table that lists the events of each in turn."""
    if path.suffix.lower() not in _TABLES:
        return
    table, owners = read_table(path, allow_empty=True), _PERSON_COLUMNS | {field.lower() for field in fields}
    onsets = [_seconds(onset, path) for onset in table[column(table, "onset", path)].drop_nulls()]
    if onsets != sorted(onsets) or any(cells.name.lower() in owners and cells.n_unique() > 1 for cells in table):
        raise InputError(
            f"{path} seems to list the events of several recordings, and each would get all of them. Give each "
            "recording its own file in `labels.file`. If one schedule holds for all, sort it by onset."
        )


def _from_table(path: Path, name_column: str | None) -> list[Event]:
    """One column names the events. Breaks and MNE's `BAD` spans count in any of the usual ones."""
    table = read_table(path, allow_empty=True)
    headers = {header.lower(): header for header in table.columns}
    usual = [headers[name] for name in _NAME_COLUMNS if name in headers and table[headers[name]].is_not_null().any()]
    naming = column(table, name_column, path) if name_column else next(iter(usual), None)
    if naming is None:
        return []
    onset_column, events = column(table, "onset", path), []
    for row in table.drop_nulls(onset_column).iter_rows(named=True):
        marks = (name for header in usual if (name := row[header]) and (name.startswith("BAD") or is_break(name)))
        for name in dict.fromkeys(filter(None, (row[naming], *marks))):
            duration = row.get(headers.get("duration", "")) or "0"
            events.append(Event(_seconds(row[onset_column], path), _seconds(duration, path), name))
    return events


def _seconds(text: str, path: Path) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{path}: {text!r} is no time. Write onsets and durations in seconds, such as 12.5.")


def _from_annotations(path: Path, sfreq: float, start: float | None) -> list[Event]:
    """Dated annotations count from their date, which a cropped recording's first sample lies after."""
    import mne

    with warnings.catch_warnings(action="ignore"), mne.use_log_level("ERROR"):
        annotations = mne.read_annotations(path, sfreq=sfreq if path.suffix == ".vmrk" else "auto")
    shift = annotations.orig_time.timestamp() - start if annotations.orig_time and start is not None else 0.0
    return [Event(item["onset"] + shift, float(item["duration"]), str(item["description"])) for item in annotations]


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
