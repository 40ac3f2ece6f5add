"""Read events and sleep stages from a file other than the recording."""

import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from eegframe.datasets.read.contents import Event, Start, is_break
from eegframe.datasets.read.formats.arrays import read_variables
from eegframe.datasets.read.formats.brainvision import read_markers
from eegframe.datasets.read.formats.edf import Header, decode_names
from eegframe.datasets.read.formats.eeglab import read_fields, with_boundaries
from eegframe.datasets.read.formats.from_mne import as_events
from eegframe.errors import InputError, Unsettled, counted, listing
from eegframe.text_tables import WORKBOOKS, check_header, column, is_missing, read_table

EVENT_TABLES = (".tsv", ".csv", ".json", *WORKBOOKS)
_NAME_COLUMNS = ("trial_type", "value", "description")
_PERSON_COLUMNS = {"participant", "participant_id", "subject", "subject_id"}
_CELL_MARK = "\N{SYMBOL FOR UNIT SEPARATOR}"
_IN_SECONDS = r"[ _]?[(\[]?(s|secs?|seconds)?[)\]]?"
_EARLIEST_DATE = 1e8  # POSIX seconds. MNE counts from 1970 in the CSV of a recording that has no date.
_NO_DATE = datetime(1985, 1, 1, tzinfo=UTC).timestamp()  # that of an anonymised EDF file


@dataclass
class EventFile:
    """The events of a companion file, in seconds from its own start."""

    path: Path
    events: list[Event]
    counts: Literal["samples", "wall", "mne", "seconds"]
    """What its onsets count. `samples`: stored signal. `wall`: pauses too. `mne`: stored signal and what was cropped
    off its start. `seconds`: unknown."""
    start: Start | None = None
    duration: float | None = None
    """The length of the signal that the events were made for, if it says."""
    remarks: list[str] = field(default_factory=list)


def read_events(
    path: Path, name_column: str | None, sfreq: float, n_times: int, encoding: str | None = None, numeric: bool = False
) -> EventFile:
    """Read a table, a file of annotations, per-sample stage masks in a `.mat` file, or WFDB annotations.

    `sfreq` and `n_times` describe the recording, and `encoding` is that of annotations in EDF. If `name_column` is
    `numeric`, events keep their usual names, and each row gives one more event, for `type_and_cell` to take apart.
    """
    if path.suffix.lower() in EVENT_TABLES:
        return _from_table(path, name_column, sfreq, n_times / sfreq, numeric)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _from_annotations(path, sfreq, n_times, encoding)
    except Unsettled as error:
        raise error.at(path) from error
    except Exception as error:  # the readers of damaged files fail in every way
        raise InputError(f"{path} cannot be read as events: {error}.") from error


def type_and_cell(event: Event) -> tuple[str, str] | None:
    """Return the type of an event's row and its cell in the numeric column, or None for any other event."""
    parts = event.name.split(_CELL_MARK)
    return (parts[1].strip(), parts[2].strip()) if len(parts) == 3 else None


def check_shared(path: Path, fields: Iterable[str]) -> None:
    """Raise an error if an events table that several recordings use seems to list different events for each."""
    if path.suffix.lower() not in EVENT_TABLES:
        return
    table, owners = read_table(path, allow_empty=True), _PERSON_COLUMNS | {field.lower() for field in fields}
    cells = table[_time_column(table, "onset", path)].drop_nulls()
    onsets = [_seconds(cell.replace(",", "."), path) for cell in cells]
    if onsets != sorted(onsets) or any(cells.name.lower() in owners and cells.n_unique() > 1 for cells in table):
        raise InputError(
            f"{path} seems to list the events of several recordings, and each would get all of them. Give each "
            "recording its own file in `labels.file`. If one schedule holds for all, sort it by onset."
        )


def _from_table(path: Path, name_column: str | None, sfreq: float, length: float, numeric: bool) -> EventFile:
    """Read an events table. One column names the events; breaks and `BAD` spans are taken from any usual column."""
    table = read_table(path, allow_empty=True, verbatim=True)
    headers = {header.lower().replace(" ", "_"): header for header in table.columns}
    named = [headers[name] for name in _NAME_COLUMNS if name in headers]
    usual = named + [headers[name] for name in ("event_type", "type") if name in headers]
    chosen = [column(table, name_column, path)] if name_column else []
    filled = [header for header in named if header not in chosen and not all(map(is_missing, table[header]))]
    naming = chosen if chosen and not numeric else filled[:1]
    found = EventFile(path, [], "seconds")
    if not (naming or usual or chosen):
        return found
    onset_column = _time_column(table, "onset", path)
    timed = table.filter(pl.Series([not is_missing(cell) for cell in table[onset_column]], dtype=pl.Boolean))
    if len(timed) < len(table):
        found.remarks.append(f"{path.name} has {counted(len(table) - len(timed), 'row')} without an onset.")
    lasts = any(header.startswith("duration") for header in headers)
    cells = timed[_time_column(table, "duration", path)] if lasts else [None] * len(timed)
    spans = ["0" if is_missing(cell) else str(cell) for cell in cells]
    onsets, durations = _times(list(timed[onset_column]), spans, path, length)
    for row, onset, duration in zip(timed.iter_rows(named=True), onsets, durations, strict=True):
        marks = (name for header in usual if (name := row[header]) and (name.startswith("BAD") or is_break(name)))
        names = dict.fromkeys(filter(None, (*(row[header] for header in naming), *marks)))
        found.events += [Event(onset, duration, name) for name in names]
        if numeric:
            parts = ("", row[naming[0]] if naming else "", row[chosen[0]])
            found.events.append(Event(onset, duration, _CELL_MARK.join(part or "" for part in parts)))
    if len(durations) > 1 and np.median(durations) > length:
        lasting = f"most of its events last {np.median(durations):,.0f} s, and the recording {length:,.0f} s"
        raise Unsettled(f"{path}: {lasting}. Give durations in seconds.")
    if "sample" in headers and onsets:
        # BIDS lets onsets decide. Samples at a rate from before resampling are common, and mostly lie beyond the end.
        seconds = timed[headers["sample"]].cast(pl.Float64, strict=False).to_numpy() / sfreq
        if (seconds < length).all() and np.median(np.abs(seconds - onsets)) > 0.05:
            found.remarks.append("the columns `onset` and `sample` of its events disagree. The onsets are used.")
    if onsets and min(onsets) > _EARLIEST_DATE:
        found.start, found.counts = Start(0.0), "mne" if "description" in headers else "wall"
    elif onsets and ":" in timed[onset_column][0]:
        found.counts = "mne"
    return found


def _time_column(table: pl.DataFrame, name: str, path: Path) -> str:
    """Find the `onset` or `duration` column, whose header may add the unit, as in `onset (s)`."""
    for header in table.columns:
        if re.fullmatch(name + _IN_SECONDS, header, re.IGNORECASE):
            return header
    if other := next((header for header in table.columns if header.lower().startswith(name)), None):
        raise Unsettled(f"{path}: the column {other!r} may not be in seconds. Give seconds, under the header {name}.")
    check_header(table, [name], path)
    raise Unsettled(
        f"{path}: it needs a column {name!r} with each event's seconds, but has only {listing(table.columns)}."
    )


def _times(onsets: list[str], durations: list[str], path: Path, length: float) -> tuple[list[float], list[float]]:
    """Parse onsets and durations. A comma is a decimal mark, unless all cells with one could mean thousands."""
    commas = [cell for cell in (*onsets, *durations) if re.fullmatch(r"-?\d+,\d+", cell)]
    if not all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) and int(cell.replace(",", "")) <= length for cell in commas):
        onsets, durations = ([cell.replace(",", ".") for cell in cells] for cells in (onsets, durations))
    return [_seconds(cell, path) for cell in onsets], [_seconds(cell, path) for cell in durations]


def _seconds(text: str, path: Path) -> float:
    """Parse a number, or a date and time as POSIX seconds."""
    try:
        if re.match(r"\d{4}-\d\d-\d\d.\d\d:", text):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{path}: {text!r} is no time. Write onsets and durations in seconds, such as 12.5.")


def _from_annotations(path: Path, sfreq: float, n_times: int, encoding: str | None) -> EventFile:
    import mne

    suffix = path.suffix.lower()
    if suffix in (".edf", ".bdf"):
        header, remarks = Header(path), list[str]()
        events = decode_names(header.annotations(), encoding, remarks)
        return EventFile(path, events, "wall", header.clock(), remarks=remarks)
    if suffix == ".mat":
        return EventFile(path, _from_masks(path, sfreq, n_times), "samples")
    with mne.use_log_level("ERROR"):
        if suffix in (".vmrk", ".amrk"):
            events, start = read_markers(path, sfreq)
            return EventFile(path, events, "samples", start)
        if suffix not in (".fif", ".txt", ".set"):
            return EventFile(path, _from_wfdb(path, sfreq), "samples")
        annotations = mne.read_annotations(path)
    if suffix == ".set":
        fields = read_fields(path, "pnts", "srate", "trials")
        duration = fields["pnts"] * fields["trials"] / fields["srate"]
        return EventFile(path, with_boundaries(as_events(annotations)), "samples", duration=duration)
    seconds = annotations.orig_time.timestamp() if annotations.orig_time else None
    if suffix == ".txt" and (stated := re.search("^# orig_time : (.+)", path.read_text("latin1"), re.MULTILINE)):
        seconds = _seconds(stated[1].strip(), path)  # MNE ignores a time without a fraction of a second
    return EventFile(path, as_events(annotations), "mne", Start(seconds) if seconds and seconds != _NO_DATE else None)


def _from_masks(path: Path, sfreq: float, n_times: int) -> list[Event]:
    """Read events from a `.mat` file. Each variable with a 0 or 1 per sample marks the events of its name."""
    events = []
    for name, mask in read_variables(path).items():
        if mask.size == n_times and ((mask == 0) | (mask == 1)).all():
            edges = np.flatnonzero(np.diff(mask.ravel() == 1, prepend=False, append=False)).reshape(-1, 2).tolist()
            events += [Event(start / sfreq, (stop - start) / sfreq, name.split(".")[-1]) for start, stop in edges]
    if not events:
        raise ValueError(f"no variable marks each of the recording's {n_times:,} samples with 0 or 1")
    return events


def _from_wfdb(path: Path, sfreq: float) -> list[Event]:
    """Read WFDB annotations, which have no duration and are named by their note or else by their symbol."""
    import wfdb

    marks = wfdb.read_annotations(path)
    return [
        Event(float(sample / (marks.fs or sfreq)), 0.0, note.strip("\0 ") or symbol)
        for sample, note, symbol in zip(marks.sample, marks.aux_note, marks.symbol, strict=True)
    ]
