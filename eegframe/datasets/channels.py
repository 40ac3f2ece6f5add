"""From each recording's channels to the dataset's full cap."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from eegframe.datasets.contents import MICROVOLTS
from eegframe.datasets.intake import Entry, Intake
from eegframe.datasets.scan import Scan, Trace
from eegframe.errors import InputError, listing, suggest
from eegframe.models.cap import Cap
from eegframe.montages.channel_sets import expand_set
from eegframe.montages.layouts import Layout, digitised_layout, guess_layout, load_layout, make_cap
from eegframe.montages.names import Channel, find_channel, name_channels
from eegframe.spec.datasets import Dataset

USABLE_SHARE = 0.9
MAX_INTERPOLATED = 1 / 3
# Scalp EEG varies by 2 to 200 µV within a second, so a thousandfold mistake either way falls outside.
PLAUSIBLE_MICROVOLTS = (0.2, 2000.0)

Rows = dict[str, int]
"""A recording's scalp channels: canonical name to row in its file."""


def choose_channels(intake: Intake, scans: dict[Entry, Scan], dataset: Dataset) -> tuple[Cap, dict[Entry, Rows]]:
    """Return the full cap, and the usable rows of each recording that can fill it. The others are left out."""
    layout = _layout(dataset, [trace for entry in intake.included() for trace in scans[entry].traces])
    named = _name_all(intake, scans, dataset, layout)
    usable = {
        entry: {name: row for name, row in rows.items() if scans[entry].traces[row].fault is None}
        for entry, rows in named.items()
    }

    def fault(entry: Entry, name: str) -> str | None:
        return scans[entry].traces[named[entry][name]].fault if name in named[entry] else "absent"

    for entry, rows in usable.items():
        if not rows:
            faults = listing((f"{name} is {fault(entry, name)}" for name in named[entry]), 3)
            labels = listing(trace.label for trace in scans[entry].traces)
            intake.exclude(entry, f"it has no usable scalp channel: {faults or f'it holds {labels}'}")
    implausible = {entry: _implausible(entry, scans[entry], usable[entry], dataset.unit) for entry in intake.included()}
    intake.refuse({entry: fault for entry, fault in implausible.items() if fault}, dataset.bad_files)

    entries = intake.included()
    names = []
    for name in dict.fromkeys(name for entry in entries for name in named[entry]):
        lacking = [entry for entry in entries if name not in usable[entry]]
        if dataset.channels or len(entries) - len(lacking) >= USABLE_SHARE * len(entries):
            names.append(name)
            continue
        where = listing((f"{fault(entry, name)} in {entry.name}" for entry in lacking), 3)
        reason = f"usable in only {len(entries) - len(lacking)} of {len(entries)} recordings: {where}"
        intake.record("channel", "excluded", reason, item=name, count=len(entries))
    if dropped := sorted({name for entry in entries for name in named[entry]} - set(names)):
        intake.notes.append(f"Not in the full cap, being usable in under 90% of recordings: {listing(dropped)}.")
    if not names:
        raise InputError("no scalp channel is usable in 90% of the recordings. Name some in `channels`, or `select`.")
    cap = make_cap(names, layout)
    if dataset.reference is None and 0 < len(pairs := [name for name in names if "-" in name]) < len(names):
        intake.notes.append(f"No channel is re-referenced, because some are bipolar: {listing(pairs)}.")
    for entry in entries:
        _repair(intake, entry, cap, {name: why for name in cap.names if (why := fault(entry, name))}, dataset)
    if dataset.bad_channels == "exclude_recording" and (lost := [entry.name for entry in entries if entry.reason]):
        remedy = "" if is_bipolar(cap) else " `bad_channels: interpolate` would fill them in."
        intake.notes.append(f"Left out for absent or bad channels: {listing(lost, 4)}.{remedy}")
    return cap, {entry: {name: row for name, row in usable[entry].items() if name in names} for entry in entries}


def is_bipolar(cap: Cap) -> bool:
    return any("-" in name for name in cap.names)


def unknown_labels(scans: Iterable[Scan]) -> list[str]:
    """The labels that neither the template that fits nor the recordings' own positions can place."""
    traces = [trace for scan in scans for trace in scan.traces if trace.other_type is None]
    template = guess_layout({trace.label for trace in traces})
    labels = dict.fromkeys(trace.label for trace in traces if trace.position is None)
    return [label for label in labels if template and name_channels([label], load_layout(template))[0].unknown]


def gain(trace: Trace, unit: str | None) -> float:
    """What to multiply a channel by, where the spec overrules its header's unit."""
    return MICROVOLTS[unit] / trace.unit if unit else 1.0


def _layout(dataset: Dataset, traces: list[Trace]) -> Layout:
    if dataset.layout not in (None, "digitised"):
        return load_layout(str(dataset.layout))
    traces = [trace for trace in traces if trace.other_type is None]
    labels = list(dict.fromkeys(trace.label for trace in traces))
    template = None if dataset.layout else guess_layout([*labels, *dataset.rename.values()])
    points = defaultdict(list)
    for trace in traces:
        if trace.position is not None and not re.search("e[ocmk]g", trace.label, re.IGNORECASE):
            points[dataset.rename.get(trace.label, trace.label)].append(trace.position)
    if template is not None:
        layout = load_layout(template)
        if not any(name_channels([label], layout)[0].unknown for label in points if not _left_out(label, dataset)):
            return layout
    if not points:
        raise InputError(
            f"no template fits the channels ({listing(labels) or 'none is of type EEG'}), and the recordings hold no "
            "positions. Set `layout` to an MNE template or a positions file, or `rename` them to 10-05 sites."
        )
    return digitised_layout({label: np.median(positions, axis=0) for label, positions in points.items()})


def _spellings(label: str) -> set[str]:
    """The ways to write a label in the spec: `EEG T3-REF` may be `T3-REF` or `T3`."""
    bare = re.sub(r"^eeg\s+", "", label.strip(" .").lower())
    return {label.lower(), bare, bare.split("-")[0]}


def _left_out(label: str, dataset: Dataset) -> set[str]:
    return {name for name in dataset.exclude_channels or [] if name.strip(" .").lower() in _spellings(label)}


def _name_all(intake: Intake, scans: dict[Entry, Scan], dataset: Dataset, layout: Layout) -> dict[Entry, Rows]:
    """Name the channels once for each distinct list of them, and audit them once for the whole dataset."""
    groups = defaultdict(list)
    for entry in intake.included():
        groups[tuple((trace.label, trace.other_type) for trace in scans[entry].traces)].append(entry)
    named: dict[Entry, Rows] = {}
    counts: Counter[Channel] = Counter()
    matched: set[str] = set()
    for kinds, entries in groups.items():
        try:
            channels = _name(dict(kinds), dataset, layout, matched)
        except InputError as error:
            raise InputError(f"{entries[0].name}: {error}") from error
        counts.update(dict.fromkeys(channels, len(entries)))
        for entry in entries:
            named[entry] = {channel.name: row for row, channel in enumerate(channels) if channel.name}
    labels = [channel.label for channel in counts]
    for key, wanted in (
        ("channels", expand_set(dataset.channels or [])),
        ("exclude_channels", dataset.exclude_channels),
    ):
        for name in wanted or []:
            if name not in matched:
                raise InputError(f"`{key}`: no recording has a scalp channel {name!r}. {suggest(name, labels)}")
    for channel, count in counts.items():
        if channel.name is None:
            intake.record("channel", "excluded", str(channel.reason), item=channel.label, count=count)
        elif channel.name != channel.label:
            intake.record("channel", "renamed", f"is {channel.name}", item=channel.label, count=count)
    return named


def _name(types: dict[str, str | None], dataset: Dataset, layout: Layout, matched: set[str]) -> list[Channel]:
    """Name one list of labels, adding to `matched` the entries of `channels` and `exclude_channels` that apply."""
    excluded = {label: names for label in types if (names := _left_out(label, dataset))}
    by_label = set().union(*excluded.values())
    channels = {label: Channel(label, None, f"its type is {kind}") for label, kind in types.items() if kind}
    channels |= {label: Channel(label, None, "in `exclude_channels`") for label in excluded}
    candidates = [label for label in types if label not in channels]
    channels |= {channel.label: channel for channel in name_channels(candidates, layout, dataset.rename)}
    scalp = [channel for channel in channels.values() if channel.name]

    def find(spelling: str) -> list[Channel]:
        place = find_channel(spelling, [str(channel.name) for channel in scalp])
        found = [channel for channel in scalp if channel.label == spelling] if place is None else [scalp[place]]
        matched.update([spelling] if found else [])
        return found

    matched.update(by_label)
    for spelling in set(dataset.exclude_channels or []) - by_label:
        for channel in find(spelling):
            channels[channel.label] = replace(channel, name=None, reason="in `exclude_channels`")
    if dataset.channels:
        for channel in set(scalp) - {
            channel for spelling in expand_set(dataset.channels) for channel in find(spelling)
        }:
            channels[channel.label] = replace(channel, name=None, reason="not in `channels`")
    elif unknown := [channel.label for channel in channels.values() if channel.unknown]:
        raise InputError(
            f"{layout.name} has no place for {listing(unknown)}. Say which electrode each is with `rename`, list it "
            "in `exclude_channels`, or choose another `layout`."
        )
    return [channels[label] for label in types]


def _implausible(entry: Entry, scan: Scan, rows: Rows, unit: str | None) -> str | None:
    traces = [scan.traces[row] for row in rows.values()]

    def amplitude(assumed: str | None) -> float:
        return float(np.median([trace.amplitude * gain(trace, assumed) for trace in traces]))

    low, high = PLAUSIBLE_MICROVOLTS
    if "simulate" in entry.source or low <= amplitude(unit) <= high:
        return None
    fitting = [name for name in ("V", "mV", "uV", "nV") if 1 <= amplitude(name) <= 500]
    hint = f"If its numbers are in {fitting[0]}, set `unit: {fitting[0]}`." if fitting else "Check `unit`."
    return f"{entry.name} varies by about {amplitude(unit):.3g} µV, which is implausible for scalp EEG. {hint}"


def _repair(intake: Intake, entry: Entry, cap: Cap, faults: dict[str, str], dataset: Dataset) -> None:
    described = listing(f"{name} is {fault}" for name, fault in faults.items())
    if not faults:
        return
    if dataset.bad_channels == "exclude_recording":
        intake.exclude(entry, described)
    elif is_bipolar(cap):
        intake.exclude(entry, f"{described}, and bipolar channels cannot be interpolated")
    elif len(faults) > MAX_INTERPOLATED * len(cap):
        intake.exclude(entry, f"{described}: over a third of the cap, too much to interpolate")
    else:
        for name, fault in faults.items():
            intake.record("channel", "interpolated", fault, entry, name)
