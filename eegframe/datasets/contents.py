"""What a reader finds in a recording's files, before any choice of the spec is applied."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Source = dict[str, Any]
"""JSON that says how to read one recording: its `path` or its `simulate` recipe, and any companion files."""

MICROVOLTS = {"V": 1e6, "mV": 1e3, "uV": 1.0, "µV": 1.0, "nV": 1e-3}


class Event(NamedTuple):
    """Times are seconds from the recording's first sample."""

    onset: float
    duration: float
    name: str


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
    other_types
        The type of each channel that the file declares not to be EEG.
    positions
        Digitised positions, in metres in the head frame.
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
    other_types: dict[str, str] = field(default_factory=dict)
    bads: list[str] = field(default_factory=list)
    positions: dict[str, list[float]] = field(default_factory=dict)
    mains: float | None = None
    remarks: list[str] = field(default_factory=list)


def join_trials(trials: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Lay (n_trials, n_channels, n_times) end to end. Returns the signal and the sample at which each trial starts."""
    n_trials, n_channels, n_times = trials.shape
    return trials.transpose(1, 0, 2).reshape(n_channels, -1), list(range(0, n_trials * n_times, n_times))
