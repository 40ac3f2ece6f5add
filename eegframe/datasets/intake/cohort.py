"""Load a dataset of the spec: its recordings, full cap and labelled segments."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.cohort_tables import COHORT_TABLES
from eegframe.datasets.find.sources import find_companions, find_entries, note_unmatched
from eegframe.datasets.intake.channels import choose_channels, is_bipolar
from eegframe.datasets.intake.numeric_targets import STRATA, with_strata
from eegframe.datasets.intake.participants import check_identities, choose_recordings
from eegframe.datasets.intake.recordings import Recording, plan_recording
from eegframe.datasets.intake.segments import choose_segments
from eegframe.datasets.intake.windows import Windows
from eegframe.datasets.lookalikes import caseless
from eegframe.datasets.read.copies import shared_signal
from eegframe.datasets.read.scan import Scan, scan_all
from eegframe.datasets.signal.feasibility import check_prefilter
from eegframe.datasets.signal.preprocessing import Preprocessing
from eegframe.errors import InputError, counted, listing, suggest
from eegframe.identity import digest, digest_bytes
from eegframe.montages.cap import Cap
from eegframe.spec.datasets import Dataset, Labels


@dataclass(frozen=True, eq=False)
class Cohort:
    """A loaded dataset: its recordings, channels and labelled segments, without any signal."""

    cap: Cap
    recordings: list[Recording]
    """The included ones, by participant and then name."""
    classes: list[str]
    """By name, except that `labels.positive` comes last. Under regression, the halves `lower` and `upper`."""
    reference: str
    origin: str | None
    simulated: bool
    notes: list[str]
    segments: pl.DataFrame
    """row, segment_id, participant, recording, trial, onset, label, class_index, true_value; by recording and onset."""
    tables: dict[str, pl.DataFrame]
    """`recordings`, `rejected_segments` and `audit`, for the store."""
    stamps: dict[str, list[int] | None]
    """The size and times of every file that was read: recordings, sidecars, events and tables."""
    unused_events: dict[str, int]
    scans: dict[str, Scan]
    """Those of the included recordings, by name."""
    doubts: dict[str, str] = field(default_factory=dict)
    """The message of each kind of alert that `leaks.screening` has raised."""

    @property
    def is_regression(self) -> bool:
        return self.segments["true_value"].null_count() == 0

    def summary(self) -> str:
        """Describe in a few lines what is included and what was left out."""
        rates = self.tables["recordings"].filter("included")["sfreq"].unique().sort()
        lines = [
            f"{_people(self.segments)}, {counted(len(self.recordings), 'recording')}, "
            f"{counted(len(self.cap), 'channel')} at {' and '.join(f'{rate:g}' for rate in rates)} Hz",
            f"{len(self.segments):,} segments ({self._targets()}), {_each(self.segments)}",
        ]
        if len(self.classes) == 2 and not self.is_regression:
            lines.append(f"positive class: {self.classes[-1]} (`labels.positive` chooses it)")
        sessions = {item.name: item.fields["session"] for item in self.recordings if "session" in item.fields}
        if 1 < len(set(sessions.values())) <= 6:
            session = pl.col("recording").replace_strict(sessions, default=None).alias("session")
            for part in self.segments.with_columns(session).sort("session").partition_by("session"):
                name = part["session"][0]
                lines.append(f"session {name}: {_people(part)}, {_each(part)}")
        if left_out := self.tables["audit"].filter(kind="channel", action="excluded")["item"].unique().sort().to_list():
            lines.append(f"channels not used: {listing(left_out, 10)}")
        if self.unused_events:
            lines.append(f"events not used: {listing(f'{name} ({n:,})' for name, n in self.unused_events.items())}")
        if changes := _changes(self.tables["audit"]):
            lines.append(f"{changes} (the `audit` table says why)")
        return "\n".join(lines)

    def _targets(self) -> str:
        if self.is_regression:
            values = self.segments["true_value"].to_numpy()
            return f"target {values.min():g} to {values.max():g}, mean {values.mean():.4g}, SD {values.std():.3g}"
        counts = Counter(self.segments["label"])
        return listing(f"{name}: {counts[name]:,}" for name in self.classes)


def load_cohort(name: str, dataset: Dataset, cache: Path, progress: bool = False) -> Cohort:
    """Find, scan and segment a dataset's recordings. Files are written only below `cache`."""
    title = name if progress else None
    intake = Intake(find_entries(dataset, cache))
    note_unmatched(intake, dataset)
    choose_recordings(intake, dataset)
    check_identities(intake)
    find_companions(intake, dataset)
    scans = _scan(intake, dataset, cache, title)
    cap, rows = choose_channels(intake, scans, dataset)
    check_prefilter(dataset, {scans[entry].sfreq for entry in intake.included()})
    recordings = {entry: plan_recording(entry, scans[entry], rows[entry], cap, dataset) for entry in intake.included()}
    windows = choose_segments(intake, scans, recordings, dataset, cache, title)
    included = {entry: recordings[entry] for entry in intake.included()}
    _check_shared_signal(intake, included, scans, dataset)
    _note_losses(intake, dataset)

    everything = _window_table(windows)
    kept = everything.filter(pl.col("reason").is_null(), pl.col("recording").is_in([entry.name for entry in included]))
    if dataset.is_regression:
        kept, classes = with_strata(kept, dataset.split.within_participant), list(STRATA)
    else:
        kept = kept.with_columns(true_value=pl.lit(None, pl.Float64))
        classes = _positive_last(kept["label"].unique().sort().to_list(), dataset.labels)
    segments = kept.select(
        pl.int_range(pl.len()).alias("row"),
        pl.Series("segment_id", _segment_ids(included, windows, dataset.segments.length)),
        pl.exclude("reason", "true_value"),
        class_index=pl.col("label").replace_strict(classes, range(len(classes)), return_dtype=pl.Int64),
        true_value="true_value",
    )
    return Cohort(
        cap=cap,
        recordings=list(included.values()),
        classes=classes,
        reference=dataset.reference or ("none" if is_bipolar(cap) else "montage_average"),
        origin=dataset.origin or _known_origin(dataset),
        simulated=dataset.source == "simulated",
        notes=intake.notes,
        segments=segments,
        tables={
            "recordings": _recording_table(intake.entries),
            "rejected_segments": everything.drop_nulls("reason"),
            "audit": pl.DataFrame(intake.audit, schema=_schema("audit")),
        },
        stamps=intake.stamps,
        unused_events=intake.unused_events,
        scans={entry.name: scans[entry] for entry in included},
    )


def _scan(intake: Intake, dataset: Dataset, cache: Path, title: str | None) -> dict[Entry, Scan]:
    entries = intake.included()
    for entry in entries:
        if dataset.is_regression and "column" in entry.source:
            entry.source["numeric"] = True
    results = dict(zip(entries, scan_all([entry.source for entry in entries], cache, title), strict=True))
    faults = {entry: result for entry, result in results.items() if isinstance(result, InputError)}
    intake.refuse(faults, dataset.bad_files)
    scans = {entry: scan for entry, scan in results.items() if isinstance(scan, Scan)}
    # MNE reads all parts of a split FIF file with the first, so the later parts are not recordings of their own.
    parts = {file: entry for entry, scan in scans.items() for file in scan.stamps if file != entry.source["path"]}
    parts = {file: entry for file, entry in parts.items() if file != entry.source.get("events")}
    remarks = defaultdict(list)
    for entry, scan in scans.items():
        if whole := parts.get(entry.source.get("path", "")):
            intake.exclude(entry, f"it is read as a part of {whole.name}")
        entry.sfreq, entry.n_channels, entry.duration = scan.sfreq, len(scan.traces), scan.duration
        intake.stamps |= scan.stamps
        for remark in dict.fromkeys(scan.remarks):
            remarks[remark].append(entry.name)
    for name in dataset.breaks or []:
        present = {event.name for scan in scans.values() for event in scan.events}
        if caseless(name) not in map(caseless, present):
            raise InputError(f"`breaks`: no recording has an event {name!r}. {suggest(name, sorted(present))}")
    intake.notes += [f"{listing(names, 2)}: {remark}" for remark, names in remarks.items()]
    return scans


def _positive_last(classes: list[str], labels: Labels | None) -> list[str]:
    if labels is None or (positive := labels.positive) is None:
        return classes
    if len(classes) > 2:
        raise InputError(
            f"`labels.positive` names one of two classes, but there are {len(classes)}: {listing(classes)}. "
            "Remove it, or map the labels to two."
        )
    if positive not in classes:
        raise InputError(f"`labels.positive`: no segment has the label {positive!r}. {suggest(positive, classes)}")
    return [*(name for name in classes if name != positive), positive]


def _known_origin(dataset: Dataset) -> str | None:
    if dataset.moabb:
        return {"Lee2019": "lee2019", "PhysionetMI": "eegmmidb"}.get(dataset.moabb.dataset.split("_")[0])
    return "eegmmidb" if dataset.source == "eegbci" else None


def _check_shared_signal(
    intake: Intake, recordings: dict[Entry, Recording], scans: dict[Entry, Scan], dataset: Dataset
) -> None:
    """Raise an error if two recordings hold the same signal and could fall on different sides of a split."""
    entries, found = list(recordings), {}
    first: dict[str, Entry] = {}
    for one, other, here, there in shared_signal([scans[entry].landmarks for entry in entries]):
        found[entries[one], entries[other]] = f"hold the same signal, at {here:.0f} s and at {there:.0f} s"
    for entry, recording in recordings.items():
        if (twin := first.setdefault(recording.recipe["checksum"], entry)) is not entry:
            found[twin, entry] = "hold the same signal"
    texts = {pair: f"{pair[0].name} and {pair[1].name} {text}" for pair, text in found.items()}
    leaking = [pair for pair in found if pair[0].participant != pair[1].participant or dataset.split.within_participant]
    if leaking and not dataset.allow_duplicates:
        more = f" So do {counted(len(leaking) - 1, 'more pair')}." if len(leaking) > 1 else ""
        raise InputError(
            f"{texts[leaking[0]]}, which could leak across a split.{more} Keep one of each, by narrowing `pattern` "
            "or with `select`, or give both to one participant.",
            "allow_duplicates",
        )
    intake.notes += [f"{text}." for text in list(texts.values())[:5]]


def _note_losses(intake: Intake, dataset: Dataset) -> None:
    """Audit the participants who have no recording left, and note band edges that the prefilter cannot apply."""
    present, reasons = {entry.participant for entry in intake.included()}, defaultdict(list)
    for entry in intake.entries:
        if entry.participant not in present:
            reasons[entry.participant].append(entry.reason)
    for participant, found in reasons.items():
        intake.record("participant", "excluded", listing(dict.fromkeys(found), 3), item=participant)
        intake.audit[-1]["participant"] = participant
    if section := dataset.prefilter:
        for rate in sorted({entry.sfreq for entry in intake.included() if entry.sfreq}):
            _, notes = Preprocessing(section.sfreq or rate, *section.band).at(rate)
            intake.notes += [f"prefilter: {note}" for note in notes]


def _schema(table: str) -> pl.Schema:
    """Return the Polars schema of a stored table, without the `dataset` column that the planner adds."""
    return pl.Schema(COHORT_TABLES[table].remove(0))


def _window_table(windows: dict[Entry, Windows]) -> pl.DataFrame:
    """Tabulate all candidate segments. `reason` is null for those that are kept."""
    owner = np.repeat(np.arange(len(windows)), [len(found.onset) for found in windows.values()])
    columns = {
        "participant": pl.Series([entry.participant for entry in windows]).gather(owner),
        "recording": pl.Series([entry.name for entry in windows]).gather(owner),
    }
    for name in ("trial", "onset", "label", "reason"):
        columns[name] = np.concatenate([getattr(found, name) for found in windows.values()]).tolist()
    return pl.DataFrame(columns, _schema("rejected_segments"))


def _segment_ids(recordings: dict[Entry, Recording], windows: dict[Entry, Windows], length: float) -> list[str]:
    """Hash each segment's participant, signal and window. A participant's identical recordings are numbered."""
    ids, copies = [], Counter[str]()
    for entry, recording in recordings.items():
        stem = digest(recording.participant, recording.content_id, length)
        copies[stem] += 1
        onsets = windows[entry].onset[windows[entry].kept].tolist()
        ids += [digest_bytes(f"{stem} {copies[stem]} {onset:.6f}".encode()) for onset in onsets]
    return ids


def _recording_table(entries: list[Entry]) -> pl.DataFrame:
    columns: dict[str, list] = {
        "recording": [entry.name for entry in entries],
        "included": [entry.reason is None for entry in entries],
        "fields": [{key: value for key, value in entry.fields.items() if key != "participant"} for entry in entries],
    }
    return pl.DataFrame(
        pl.Series(name, columns.get(name) or [getattr(entry, name) for entry in entries], dtype)
        for name, dtype in _schema("recordings").items()
    )


def _people(segments: pl.DataFrame) -> str:
    return counted(segments["participant"].n_unique(), "participant")


def _each(segments: pl.DataFrame) -> str:
    counts = segments["participant"].unique_counts().to_list()
    return f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "") + " per participant"


def _changes(audit: pl.DataFrame) -> str:
    """Count the audit's changes by kind and action. A channel counts once, however many recordings have it."""
    size = pl.when(pl.col("kind") == "channel").then(1).otherwise("count").sum()
    totals = audit.group_by("kind", "action").agg(size).sort("kind", "action")
    return ", ".join(f"{counted(count, kind)} {action}" for kind, action, count in totals.rows())
