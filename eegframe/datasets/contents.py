"""What a reader finds in a recording's files, before any choice of the spec is applied."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Source = dict[str, Any]
"""JSON that says how to read one recording: its `path` or its `simulate` recipe, and any companion files."""

MICROVOLTS = {"V": 1e6, "mV": 1e3, "uV": 1.0, "µV": 1.0, "nV": 1e-3}
# An annotation that was saved as BrainVision comes back as a comment.
_BREAK = re.compile(r"(comment/)?((bad|edge)[ _])?boundary|new segment/.*", re.IGNORECASE)
_BAD = re.compile(r"bad|comment/bad_", re.IGNORECASE)


class Event(NamedTuple):
    """Times are seconds from the recording's first sample."""

    onset: float
    duration: float
    name: str


def is_break(name: str) -> bool:
    """Whether an event of this name marks a discontinuity."""
    return bool(_BREAK.fullmatch(name))


def is_housekeeping(name: str) -> bool:
    """Whether an event's name speaks of the recording's state, and so would make no label."""
    return bool(_BAD.match(name)) or is_break(name)


def marks_bad_span(event: Event) -> bool:
    """MNE's convention for a stretch that is not to be used."""
    return bool(_BAD.match(event.name)) and event.duration > 0


@dataclass
class Contents:
    """One recording, with all of its channels as the file labels them.

    Attributes
    ----------
    microvolts
        (n_channels, n_times), if the header is right about the unit.
    units
        (n_channels,), the microvolts that the header takes one stored number for.
    breaks
        Samples at which the signal is discontinuous.
    repeats
        [sample, count] for each break after which the signal goes over the `count` samples before it again.
    other_types
        The type of each channel that the file declares not to be EEG.
    positions
        Digitised positions, in metres in the head frame.
    start
        The POSIX time of the first sample, if the file has a date.
    remarks
        What the reader had to leave out, for the audit.
    """

    labels: list[str]
    microvolts: np.ndarray
    sfreq: float
    units: np.ndarray
    files: list[Path] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    repeats: list[list[int]] = field(default_factory=list)
    other_types: dict[str, str] = field(default_factory=dict)
    bads: list[str] = field(default_factory=list)
    positions: dict[str, list[float]] = field(default_factory=dict)
    mains: float | None = None
    start: float | None = None
    remarks: list[str] = field(default_factory=list)


def join_trials(trials: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Lay (n_trials, n_channels, n_times) end to end. Returns the signal and the sample at which each trial starts."""
    n_trials, n_channels, n_times = trials.shape
    return trials.transpose(1, 0, 2).reshape(n_channels, -1), list(range(0, n_trials * n_times, n_times))
