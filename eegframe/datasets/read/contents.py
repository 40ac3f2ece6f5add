"""What a reader returns for one recording, before any setting of the spec is applied."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from eegframe.datasets.lookalikes import clean_name

MICROVOLTS = {"V": 1e6, "mV": 1e3, "uV": 1.0, "µV": 1.0, "nV": 1e-3}
# The micro sign also comes as a Greek letter, and as UTF-8 or Shift JIS that was read as Latin-1.
_VOLT = re.compile(r"(?:(u|µ|âµ|î¼|\x83ê|micro)|(m|milli)|(n|nano))?[ -]?v(?:olts?)?", re.IGNORECASE)
_BREAKS = (
    r"((bad|edge)[ _])?boundary|discontinuity|bad_acq_skip",  # EEGLAB, BIDS and MNE
    r"new segment(/.*)?|dc correction(/.*)?|buffer overflow|lost ?samples.*",  # BrainVision
    r"(marker/)?impedance|bad_disconnection|amplifier (dis|re)connected",  # ANT Neuro
    r"break cnt|epoc",  # EGI
    r"(segment: )?rec start.*|recording (paused|resumed|gap)",  # clinical systems
)
# An annotation that was saved as BrainVision comes back as a comment.
_BREAK = re.compile(rf"(comment/)?({'|'.join(_BREAKS)})", re.IGNORECASE)
_BAD = re.compile(r"bad|comment/bad_", re.IGNORECASE)
_MIN_REPEATED_VALUES = 16


class SimulationRecipe(TypedDict):
    """The settings of one simulated recording. The spec's `simulate` section explains those that it shares."""

    version: int
    seed: int
    participant: int
    session: int
    sfreq: float
    n_times: int  # of one trial
    classes: list[int]  # of each trial
    strengths: NotRequired[list[float]]  # under a continuous target, each trial's multiple of its class's effect
    channels: list[str]
    directions: list[list[float]]  # each channel's place on the unit sphere
    focus: list[float]  # each channel's share of the effect
    effect: float
    shift: float
    participant_fingerprint: float
    trial_fingerprint: float


class RecordingSource(TypedDict, total=False):
    """Where one recording comes from, as JSON. It has either `path` or `simulate`."""

    path: str
    simulate: SimulationRecipe
    events: str  # the path of a separate events file
    sidecars: dict[str, list[str]]  # BIDS files by kind, the most specific last
    arrays: dict[str, Any]  # this and the rest are the spec's keys of those names
    options: dict[str, Any]
    breaks: list[str]
    column: str
    clock: str
    numeric: bool  # whether `column` holds each row's number, rather than its name


class Event(NamedTuple):
    """An annotation or trigger. Times are seconds from the recording's first sample."""

    onset: float
    duration: float
    name: str


class Start(NamedTuple):
    """The start time of a file, in POSIX seconds. Unless it is `dated`, only the time of day is known.

    `fraction` is the part of a second that EDF+ states apart from its header, and that MNE's dates leave out.
    """

    seconds: float
    dated: bool = True
    fraction: float = 0.0


def microvolts_in(unit: str) -> float | None:
    """Return the microvolts in one `unit`, however a header spells it, or None if it is not a voltage."""
    match = _VOLT.fullmatch(unit.strip("\0 "))
    return (1e6, 1.0, 1e3, 1e-3)[match.lastindex or 0] if match else None


def is_break(name: str) -> bool:
    """Whether an event of this name marks a discontinuity."""
    return bool(_BREAK.fullmatch(name.strip()))


def mark_breaks(events: list[Event], *names: str) -> list[Event]:
    """Rename the events called `names` to `boundary`. Their duration is that of absent signal, so it becomes 0."""
    return [Event(event.onset, 0.0, "boundary") if clean_name(event.name) in names else event for event in events]


def is_bad_or_break(name: str) -> bool:
    """Whether an event name marks a bad span or a discontinuity, and so cannot be a label."""
    return bool(_BAD.match(name)) or is_break(name)


def marks_bad_span(event: Event) -> bool:
    """Whether an event marks signal as unusable by MNE's convention: its name starts with `bad`."""
    return bool(_BAD.match(event.name)) and event.duration > 0


@dataclass
class Contents:
    """One recording, with all of its channels as the file labels them."""

    labels: list[str]
    microvolts: np.ndarray
    """(n_channels, n_times), if the header is right about the unit."""
    sfreq: float
    units: np.ndarray
    """(n_channels,), microvolts per stored unit, according to the header."""
    files: list[Path] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    """Samples at which the signal is discontinuous."""
    repeats: list[list[int]] = field(default_factory=list)
    """[sample, count] for each break between overlapping epochs: the `count` samples before it come again after it."""
    pauses: list[tuple[int, float]] = field(default_factory=list)
    """[sample, seconds] for each break whose length the file states."""
    counts_pauses: bool = False
    """Whether it has pauses and its format's times include them, as in EDF+D and in headsets' tables."""
    time_stamps: np.ndarray | None = None
    """(n_times,), each sample's wall-clock seconds since the first, if the file has them."""
    other_types: dict[str, str] = field(default_factory=dict)
    """The type of each channel that the file declares not to be EEG."""
    bads: list[str] = field(default_factory=list)
    positions: dict[str, list[float]] = field(default_factory=dict)
    """The electrodes' positions as stored. x points right, y forward and z up, unless `unoriented` names a file that
    does not say."""
    unoriented: str | None = None
    mains: float | None = None
    start: Start | None = None
    """The time of the first sample, if the file states it."""
    cropped: float = 0.0
    """The seconds that were cut off before the first sample. MNE's annotations may count them."""
    echoes: list[str] = field(default_factory=list)
    """Trigger codes that only repeat an annotation under another name."""
    stuck_lines: int = 0
    """A bit mask of the trigger lines that are always high. They are removed from the codes."""
    remarks: list[str] = field(default_factory=list)
    """Notes on this recording, for the plan to print."""

    @property
    def n_times(self) -> int:
        return self.microvolts.shape[1]

    @property
    def duration(self) -> float:
        return self.n_times / self.sfreq

    def correct_unit(self, row: int, unit: float) -> None:
        """Rescale a channel so that one stored unit is `unit` microvolts."""
        if not np.isclose(unit, self.units[row]):
            self.microvolts[row] *= unit / self.units[row]
            self.units[row] = unit

    def without_pauses(self, events: list[Event]) -> list[Event]:
        """Convert events from wall-clock time to time in the stored signal. Those within a pause are dropped."""
        if self.time_stamps is not None:
            wall, stored = self.time_stamps, np.arange(self.n_times) / self.sfreq
            gaps = [(wall[sample - 1] + 1 / self.sfreq, wall[sample]) for sample in self.breaks]
        else:
            samples, lengths = np.reshape(self.pauses, (-1, 2)).T
            starts = samples / self.sfreq + lengths.cumsum() - lengths
            gaps = list(zip(starts, starts + lengths, strict=True))
            wall, stored = np.append(0, gaps), np.append(0, np.repeat(samples / self.sfreq, 2))

        def moved(time: float) -> float:
            return float(np.interp(time, wall, stored) + min(time, 0) + max(time - wall[-1], 0))

        def is_lost(event: Event) -> bool:
            slack = 0.5 / self.sfreq
            return any(
                a - slack <= event.onset < b - slack and event.onset + event.duration < b + slack for a, b in gaps
            )

        return [
            Event(moved(event.onset), moved(event.onset + event.duration) - moved(event.onset), event.name)
            for event in events
            if not is_lost(event)
        ]


def concatenate_trials(labels: list[str], trials: np.ndarray, sfreq: float, units: np.ndarray) -> Contents:
    """Concatenate (n_trials, n_channels, n_times) microvolts in time, with a break between trials."""
    n_trials, n_channels, n_times = trials.shape
    breaks = list(range(n_times, n_trials * n_times, n_times))
    counts = map(_shared_samples, trials, trials[1:], strict=False)
    repeats = [[start, count] for start, count in zip(breaks, counts, strict=True) if count]
    microvolts = trials.transpose(1, 0, 2).reshape(n_channels, -1)
    return Contents(labels, microvolts, sfreq, units, breaks=breaks, repeats=repeats)


def _shared_samples(first: np.ndarray, second: np.ndarray) -> int:
    """Count the samples by which two epochs overlap, by comparing their signal apart from a baseline shift."""
    first, second = np.nan_to_num(np.diff(first[:8])), np.nan_to_num(np.diff(second[:8]))
    width = -(-_MIN_REPEATED_VALUES // len(first))
    if first.shape[1] <= width:
        return 0
    stretches = np.lib.stride_tricks.sliding_window_view(first, width, axis=1)
    step = int(np.abs(stretches - second[:, None, :width]).sum(axis=(0, 2)).argmin())
    tail, head = first[:, step:], second[:, : first.shape[1] - step]
    return tail.shape[1] + 1 if np.abs(tail - head).sum() < 0.01 * np.abs(tail).sum() else 0
