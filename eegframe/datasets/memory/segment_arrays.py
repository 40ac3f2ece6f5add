"""Recordings that are held as one array of segments, with a label and a participant for each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from eegframe.datasets.memory.held import Held, HeldRecording, as_names
from eegframe.datasets.read.contents import Event, concatenate_trials
from eegframe.errors import InputError, counted, listing


class HeldArrays(Held):
    """The arguments of `from_arrays`. The rows of one participant and session are one recording, in their order."""

    LABELS = "y"

    def __init__(self, x: Any, y: Any, participants: Any, sessions: Any, ch_names: Any, sfreq: Any) -> None:
        if not isinstance(sfreq, Real) or not 0 < float(sfreq) < np.inf:
            raise InputError(f"sfreq is {sfreq!r}. Give the sampling rate in Hz, as a positive number.")
        if np.ndim(ch_names) != 1:
            raise InputError(f"ch_names is {ch_names!r}. Give a list with the name of each channel of x.")
        self._x, self._sfreq, self._ch_names = x, float(sfreq), list(map(str, ch_names))
        self._columns = {"y": y, "participants": participants} | ({} if sessions is None else {"sessions": sessions})
        if repeated := [name for name, count in Counter(self._ch_names).items() if count > 1]:
            raise InputError(f"ch_names has {listing(repeated)} more than once. Give each channel its own name.")
        self._checked()

    def __repr__(self) -> str:
        return f"<{counted(len(self._x), 'segment')} of {counted(len(self._ch_names), 'channel')}>"

    def recordings(self, column: str | None) -> Iterator[HeldRecording]:
        if column:
            raise InputError("`labels.column` names metadata, which arrays lack. Give the labels as y.")
        x, (y, *owners) = self._checked()
        groups, length = defaultdict(list), x.shape[2] / self._sfreq
        for row, owner in enumerate(zip(*owners, strict=True)):
            groups[owner].append(row)
        for owner, rows in groups.items():
            trials = x[rows].astype(np.result_type(x, np.float32), copy=False)
            contents = concatenate_trials(self._ch_names, trials, self._sfreq, np.ones(x.shape[1]))
            starts = zip([0, *contents.breaks], rows, strict=True)
            contents.events = [Event(start / self._sfreq, length, y[row]) for start, row in starts]
            yield HeldRecording(dict(zip(("participant", "session"), owner, strict=False)), contents, (0.0, length))

    def _checked(self) -> tuple[np.ndarray, list[list[str]]]:
        x = _signal(self._x, len(self._ch_names))
        return x, [_per_segment(name, values, len(x)) for name, values in self._columns.items()]


def _signal(values: Any, n_channels: int) -> np.ndarray:
    try:
        x = np.asarray(values)
    except ValueError:
        raise InputError("the segments of x differ in shape. Cut them to one length, on the same channels.") from None
    if x.dtype.kind not in "iuf":
        raise InputError(f"x holds {x.dtype}. Give real numbers, in µV.")
    if x.ndim != 3 or not x.size:
        raise InputError(f"x has shape {x.shape}. Give (segments, channels, samples), with at least one of each.")
    if x.shape[1] != n_channels:
        hint = "Pass `x.transpose(0, 2, 1)`." if x.shape[2] == n_channels else "Name every channel, in its order."
        raise InputError(
            f"x has shape {x.shape}, as (segments, channels, samples), but ch_names has {n_channels} names. {hint}"
        )
    if faulty := [row for row, segment in enumerate(x) if not np.isfinite(segment).all()]:
        raise InputError(
            f"x has NaN or infinite values in {counted(len(faulty), 'segment')}: {listing(faulty, 5)}. Leave these "
            "out. If a participant lacks a channel, fill it with zeros and set `bad_channels='interpolate'`."
        )
    return x


def _per_segment(name: str, values: Any, n_segments: int) -> list[str]:
    column = np.asarray(values, dtype=object)
    if column.shape != (n_segments,):
        raise InputError(f"{name} has shape {column.shape}, but x has {n_segments} segments. Give one value for each.")
    names = as_names(column)
    if missing := [row for row, text in enumerate(names) if text is None]:
        raise InputError(
            f"{name} is missing or not finite for {counted(len(missing), 'segment')}: {listing(missing, 5)}. "
            "Fill it in, or leave these out."
        )
    return list(map(str, names))
