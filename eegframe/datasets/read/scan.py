"""Scan each recording once for what planning needs, and cache the result so that a second plan reads no signal."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.lookalikes import caseless, clean_name
from eegframe.datasets.read.clocks import align_events
from eegframe.datasets.read.contents import Contents, Event, RecordingSource, is_break, marks_bad_span
from eegframe.datasets.read.copies import Landmarks, landmarks
from eegframe.datasets.read.events import read_events
from eegframe.datasets.read.hashes import recall, remember, stamp, unchanged
from eegframe.datasets.read.readers import read_contents
from eegframe.datasets.read.sidecars import apply_sidecars
from eegframe.datasets.read.spectra import HalfSpectra, half_spectra
from eegframe.datasets.read.triggers import add_trigger_events
from eegframe.errors import InputError, Unsettled
from eegframe.identity import digest

VERSION = 4
FLAT_SECONDS = 0.5
_PARALLEL_BYTES = 256 * 2**20  # below this, starting workers takes longer than reading
_IN_FLIGHT_BYTES = 2**30  # of files being read at once; in memory they take about ten times as much


@dataclass
class Trace:
    """The summary of one channel."""

    label: str
    checksum: str
    unit: float
    """Microvolts per stored unit, according to the header."""
    other_type: str | None
    position: list[float] | None
    amplitude: float = 0.0
    """The median over seconds of the standard deviation, in microvolts if the header is right."""
    roughness: float = 0.0
    """The mean size of the second difference, in which a loose electrode's drift hardly shows."""
    fault: str | None = None
    """Why the channel is unusable, or None."""
    flat: list[list[int]] = field(default_factory=list)
    """The [start, stop) samples of each long stretch without any change."""


@dataclass
class Scan:
    """The summary of one recording that planning needs. It does not depend on the choice of channels or segments.

    `Contents` explains the attributes. `landmarks` is a fingerprint for finding copies of its signal, and `spectra`
    one for finding its participant under another id. `start` is in POSIX seconds, if the file gives its date.
    """

    traces: list[Trace]
    sfreq: float
    n_times: int
    events: list[Event]
    breaks: list[int]
    repeats: list[list[int]]
    mains: float | None
    remarks: list[str]
    echoes: list[str]
    stuck_lines: int
    unoriented: str | None
    landmarks: Landmarks
    spectra: HalfSpectra
    start: float | None
    stamps: dict[str, list[int] | None]

    @property
    def duration(self) -> float:
        return self.n_times / self.sfreq


def scan_all(sources: Sequence[RecordingSource], cache: Path, title: str | None) -> list[Scan | InputError]:
    """Return each recording's scan, or its error if it cannot be read. Only new or changed files are read."""
    paths = [cache / "scans" / f"{digest(VERSION, source)}.json" for source in sources]
    scans: list[Any] = [_cached_scan(path) for path in paths]
    stale = [place for place, scan in enumerate(scans) if scan is None]
    jobs = [(sources[place], partial(_scan, sources[place], paths[place])) for place in stale]
    for place, scan in zip(stale, read_each(jobs, title and f"Scanning {title}"), strict=True):
        scans[place] = scan
    return scans


def read_each[T](jobs: Sequence[tuple[RecordingSource, Callable[[], T]]], title: str | None) -> list[T]:
    """Run jobs that each read one recording, in parallel if the files are large. A `title` shows a progress bar."""
    if not jobs:
        return []
    from joblib import Parallel, cpu_count, delayed
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    sizes = [source_bytes(source) for source, _ in jobs]
    n_workers = min(cpu_count(), len(jobs), _IN_FLIGHT_BYTES // max(sizes)) if sum(sizes) > _PARALLEL_BYTES else 1
    results = Parallel(max(n_workers, 1), return_as="generator")(delayed(job)() for _, job in jobs)
    console = Console(stderr=True)
    quiet = not (title and console.is_terminal)
    return list(track(results, escape(title or ""), total=len(jobs), console=console, transient=True, disable=quiet))


def checksum(values: np.ndarray) -> str:
    """Hash one channel's samples as float32, so that the hash does not depend on a header, a name or a format."""
    with np.errstate(over="ignore"):
        return hashlib.sha256(np.ascontiguousarray(values, dtype="<f4").data).hexdigest()[:24]


def source_bytes(source: RecordingSource) -> int:
    """Estimate a recording's size on disk, with the data files beside a header. It is at least 1."""
    path = Path(source.get("path", "simulated"))
    siblings = {path, *(path.with_suffix(suffix) for suffix in (".eeg", ".fdt", ".dat", ".mat"))}
    return 1 + sum(found[0] for file in siblings if (found := stamp(file)))


def _cached_scan(path: Path) -> Scan | None:
    saved = recall(path)
    if saved is None or not unchanged(saved["stamps"]):
        return None
    traces, events = [Trace(**trace) for trace in saved["traces"]], [Event(*event) for event in saved["events"]]
    return Scan(**saved | {"traces": traces, "events": events})


def _scan(source: RecordingSource, path: Path) -> Scan | InputError:
    own = filter(None, (source.get("path"), source.get("events")))
    stamps = {name: stamp(name) for names in (own, *source.get("sidecars", {}).values()) for name in names}
    try:
        for name in stamps:
            if stamps[name] is None and Path(name).is_symlink():
                raise InputError(f"{name} is a link to a file that is absent. In a DataLad dataset, `datalad get` it.")
        contents = read_contents(source)
        if contents.n_times < 2:
            raise InputError(f"{source['path']} holds no signal.")
        add_trigger_events(contents)
        has_gaps = apply_sidecars(contents, source.get("sidecars", {}))
        events = _events(contents, source)
        breaks = _breaks(contents, [event for event in events if _marks_break(event, source)])
        if has_gaps and not breaks and source.get("breaks") is None:
            raise Unsettled(
                f"{source['path']}: its sidecar says that it is in epochs or has gaps, but nothing says where. Name "
                "the events that mark them in `breaks`, or write `breaks: []` if there are none.",
                "breaks",
            )
    except InputError as error:
        return error
    traces = [_trace(contents, place) for place in range(len(contents.labels))]
    usable = [place for place, trace in enumerate(traces) if trace.amplitude and not trace.other_type]
    eeg = contents.microvolts if len(usable) == len(traces) else contents.microvolts[usable]
    scan = Scan(
        traces=traces,
        sfreq=contents.sfreq,
        n_times=contents.n_times,
        events=events,
        breaks=breaks,
        repeats=contents.repeats,
        mains=contents.mains,
        remarks=contents.remarks,
        echoes=contents.echoes,
        stuck_lines=contents.stuck_lines,
        unoriented=contents.unoriented,
        landmarks=landmarks(eeg, contents.sfreq),
        spectra=half_spectra(contents.microvolts, contents.sfreq),
        start=contents.start.seconds if contents.start and contents.start.dated else None,
        stamps={str(file): stamp(file) for file in contents.files} | stamps,
    )
    remember(path, vars(scan) | {"traces": [vars(trace) for trace in traces]})
    return scan


def _events(contents: Contents, source: RecordingSource) -> list[Event]:
    """Return the recording's events, or those of its events file plus its own breaks and bad spans."""
    events = contents.events
    if "events" in source:
        path, encoding = Path(source["events"]), source.get("options", {}).get("encoding")
        column, numeric = source.get("column"), source.get("numeric", False)
        file = read_events(path, column, contents.sfreq, contents.n_times, encoding, numeric)
        contents.remarks += file.remarks
        contents.echoes, contents.stuck_lines = [], 0
        own = [event for event in events if marks_bad_span(event) or _marks_break(event, source)]
        same_format = path.suffix.lower() == Path(source["path"]).suffix.lower()
        events = align_events(file, contents, source.get("clock"), same_format) + own
    return [event._replace(name=clean_name(event.name)) for event in events]


def _marks_break(event: Event, source: RecordingSource) -> bool:
    return is_break(event.name) or any(caseless(event.name) == caseless(name) for name in source.get("breaks", ()))


def _breaks(contents: Contents, marks: list[Event]) -> list[int]:
    """Return the samples at which the signal is discontinuous. A gap that was filled with zeros gives two."""
    times = [event.onset for event in marks]
    times += [event.onset + event.duration for event in marks if marks_bad_span(event)]
    samples = {*contents.breaks, *(math.floor(time * contents.sfreq + 0.501) for time in times)}
    return sorted(sample for sample in samples if 1 < sample < contents.n_times - 1)


def _trace(contents: Contents, place: int) -> Trace:
    label, values = contents.labels[place], np.ascontiguousarray(contents.microvolts[place])
    kind, position = contents.other_types.get(label), contents.positions.get(label)
    trace = partial(Trace, label, checksum(values), float(contents.units[place]), kind, position)
    if not np.isfinite(values).all():
        return trace(fault="not finite")
    edges = np.flatnonzero(np.diff(values[1:] == values[:-1], prepend=False, append=False)).reshape(-1, 2)
    runs = edges[edges[:, 1] - edges[:, 0] >= FLAT_SECONDS * contents.sfreq] + np.array([0, 1])
    if np.ptp(values) == 0 or np.sum(runs[:, 1] - runs[:, 0]) > 0.9 * len(values):
        return trace(fault="flat")
    second, step = min(max(round(contents.sfreq), 2), len(values)), len(values) // 500 | 1
    spreads = values[: len(values) // second * second].reshape(-1, second).std(axis=1)
    amplitude = float(np.median(spreads[spreads >= 1e-9 * spreads.max()]))
    roughness = float(np.abs(values[:-2:step] - 2 * values[1:-1:step] + values[2::step]).sum() * step / len(values))
    return trace(amplitude, roughness, "marked bad" if label in contents.bads else None, runs.tolist())
