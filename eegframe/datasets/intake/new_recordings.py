"""Check and cut recordings that a trained model is to predict, by the steps that `plan` takes for a dataset.

Each file becomes a dataset of its own: the training dataset, without the keys that do not fit the file.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.find.new_files import may_share_format, possible_sources
from eegframe.datasets.intake.amplitudes import Amplitudes
from eegframe.datasets.intake.channels import choose_channels
from eegframe.datasets.intake.numeric_targets import as_number
from eegframe.datasets.intake.positions import choose_layout
from eegframe.datasets.intake.recordings import Recording, plan_recording
from eegframe.datasets.intake.segments import choose_segments
from eegframe.datasets.lookalikes import clean_name, match_names
from eegframe.datasets.read.contents import Event
from eegframe.datasets.read.formats.saved import SAVED_EPOCHS
from eegframe.datasets.read.readers import ARRAYS, suffix_of
from eegframe.datasets.read.scan import Scan, Trace, scan_all
from eegframe.datasets.signal.feasibility import check_prefilter
from eegframe.errors import InputError, counted, listing, located
from eegframe.montages.cap import Cap
from eegframe.montages.layouts import guess_layout, load_layout
from eegframe.montages.names import apply_rename, name_channels, spellings_of
from eegframe.spec.datasets import Dataset, Labels
from eegframe.spec.montages import is_positions_file
from eegframe.spec.splits import Split

_USUAL_MICROVOLTS = (1, 500)
_SAME_SITE = 0.04  # metres between two templates' places for one name


class NewRecording(NamedTuple):
    """A checked recording and the starts of its windows, in seconds. `cap` has the channels of its signal, in order."""

    recording: Recording
    onsets: list[float]
    cap: Cap


def new_recordings(
    files: Sequence[Path], dataset: Dataset, channels: Sequence[str], cache: Path
) -> tuple[list[NewRecording], list[str]]:
    """Check each file and cut it into windows. Return the recordings, and notes for the user.

    `dataset` is the section that the model was trained on, and `channels` are the canonical names that it needs.
    """
    recordings, notes = [], list[str]()
    for file in files:
        own: list[str] = []
        recordings.append(_new_recording(Path(file), dataset, channels, cache, own))
        notes += [f"{file}: {note}" for note in own]
    return recordings, notes


def _new_recording(
    file: Path, trained: Dataset, channels: Sequence[str], cache: Path, notes: list[str]
) -> NewRecording:
    entry, scan = _read(file, trained, cache, notes)
    with located(entry.name):
        dataset, traces = _with_channels(trained, scan, channels, notes)
    alone = {"bad_files": "stop", "min_segments": 1, "split": Split()}
    keys = alone | _header_keys(file, dataset, scan, traces, notes) | _window_keys(entry, dataset, scan, notes)
    dataset = dataset.model_copy(update=keys)

    intake, scans = Intake([entry], notes=notes), {entry: scan}
    cap, rows = choose_channels(intake, scans, dataset)
    if entry.reason:
        raise InputError(f"{file}: the model needs channels that cannot be used: {entry.reason}.")
    with located(entry.name):
        check_prefilter(dataset, [scan.sfreq])
    recording = plan_recording(entry, scan, rows[entry], cap, dataset)
    windows = choose_segments(intake, scans, {entry: recording}, dataset, cache, None)[entry]
    for change in intake.audit:
        if change["action"] == "interpolated":
            notes.append(f"{change['item']} is {change['reason']}, and was interpolated.")
        elif change["kind"] == "segment":
            notes.append(f"{counted(change['count'], 'segment')} {change['action']}: {change['reason']}.")
    return NewRecording(recording, windows.onset[windows.kept].tolist(), cap)


def _read(file: Path, trained: Dataset, cache: Path, notes: list[str]) -> tuple[Entry, Scan]:
    """Scan the file in the first way that works."""
    if not file.exists():
        raise InputError(f"There is no file {file}. Check the path.")
    errors: list[InputError] = []
    for source in possible_sources(file.absolute(), trained):
        [scan] = scan_all([source], cache, None)
        if isinstance(scan, InputError):
            errors.append(scan)
            continue
        notes += [f"It could not be read just as the training data was: {error}" for error in errors[:1]]
        if arrays := source.get("arrays"):
            notes.append(f"It is read by the training data's `arrays`, at {scan.sfreq:g} Hz.")
            notes[-1] += f" Its channels are taken to be {listing(arrays['channels'])}." if arrays["channels"] else ""
        notes += dict.fromkeys(scan.remarks)
        return Entry(str(file), {"participant": str(file)}, source), scan
    raise errors[-1]


def _with_channels(
    trained: Dataset, scan: Scan, channels: Sequence[str], notes: list[str]
) -> tuple[Dataset, list[Trace]]:
    """Return the dataset narrowed to `channels` and to the names that this file has, and those channels' traces."""
    labels = [trace.label for trace in scan.traces]
    rename = {
        old: new
        for old, new in trained.rename.items()
        if any(apply_rename(label, {old: new}) != label or spellings_of(label, [old]) for label in labels)
    }
    excluded = sorted({name for label in labels for name in spellings_of(label, trained.exclude_channels or [])})
    template = _layout(trained, [apply_rename(label, rename) for label in labels], channels)
    keys = {"channels": list(channels), "rename": rename, "exclude_channels": excluded, "layout": template}
    dataset = trained.model_copy(update=keys)
    layout = choose_layout({Entry("the file", {}, {}): scan}, dataset)
    # Two channels at one site are an error, but not at a site that the model does not use.
    sites = [name_channels([label], layout, rename)[0].name for label in labels]
    spare = {site for site in sites if site and site not in channels and "-" not in site and sites.count(site) > 1}
    excluded = excluded + [label for label, site in zip(labels, sites, strict=True) if site in spare]
    traces = {
        trace.label: trace
        for trace in scan.traces
        if (not trace.other_type or spellings_of(trace.label, rename)) and not spellings_of(trace.label, excluded)
    }
    found = {each.name: each.label for each in name_channels(list(traces), layout, rename) if each.name in channels}
    if missing := [name for name in channels if name not in found]:
        raise InputError(
            f"the model needs {counted(len(missing), 'channel')} that it lacks: {', '.join(missing)}. Its EEG channels "
            f"are {listing(traces, 24) or 'none'}. Rename them in the file, or train a model on those that it has."
        )
    if renamed := [f"{label} for {name}" for name, label in found.items() if apply_rename(label, rename) != label]:
        notes.append(f"The training data's `rename` takes {listing(renamed)}.")
    return dataset.model_copy(update={"exclude_channels": excluded}), [traces[label] for label in found.values()]


def _layout(trained: Dataset, labels: list[str], channels: Sequence[str]) -> str | None:
    """Return the layout that names this file's channels. Refuse a cap on which the model's names are other sites."""
    given, own = trained.layout, guess_layout(labels)
    if given and is_positions_file(given):
        return given if Path(given).exists() else own
    if given == "digitised":
        return own if own and set(channels) <= load_layout(own).head.keys() else None
    if own and (theirs := given or guess_layout(channels)):
        here, there = load_layout(own).head, load_layout(theirs).head
        distances = [np.linalg.norm(here[name] - there[name]) for name in channels if name in here and name in there]
        if distances and np.median(distances) > _SAME_SITE:
            raise InputError(
                f"its channels are those of the cap {own}, where {listing(channels, 3)} are not the sites that the "
                f"model knows from {theirs}. Train a model on recordings from this cap."
            )
    return given or own


def _header_keys(file: Path, dataset: Dataset, scan: Scan, traces: list[Trace], notes: list[str]) -> dict[str, Any]:
    """Return `unit` and `mains`. They correct the training files' headers, and this file's may be right."""
    unit, mains, alike = dataset.unit, dataset.mains, may_share_format(file, dataset)
    if unit and suffix_of(file) not in ARRAYS:
        sound, (low, high) = [trace for trace in traces if not trace.fault], _USUAL_MICROVOLTS
        stated, corrected = Amplitudes(sound, None).median, Amplitudes(sound, unit).median
        if not alike or (low <= stated <= high and not low <= corrected <= high):
            unit = None
        elif not np.isclose(stated, corrected):
            notes.append(f"Its numbers are taken to be in {unit}, as those of the training data were.")
    if mains and scan.mains and mains != scan.mains:
        mains = mains if alike else scan.mains
        notes.append(f"It says that mains is {scan.mains:g} Hz, and training had {dataset.mains:g}. {mains:g} is used.")
    return {"unit": unit, "mains": mains}


def _window_keys(entry: Entry, dataset: Dataset, scan: Scan, notes: list[str]) -> dict[str, Any]:
    """Return the `labels` and `segments` that cut this file: at its epochs, at the training's events, or all of it."""
    changes: dict[str, Any] = {"max_per_label": None}
    labels = Labels(kind="classes", field="participant")
    if not (dataset.labels and dataset.labels.field):
        known = _training_events(entry, dataset, scan)
        matched = match_names(sorted({event.name for event in scan.events}), known).values()
        if epochs := _epochs(entry, scan):
            entry.events, changes["crop"] = epochs, None
            labels = Labels(kind="classes", events={"epoch": "epoch"})
        elif matched:
            labels = Labels(kind="classes", events={name: known[name] for name in matched})
        else:
            changes |= {"offset": 0.0, "max_per_event": None}
            lacking = f"it has none of them ({listing(known)})" if known else "nothing says which these are here"
            notes.append(f"The model was trained on events, but {lacking}, so all of it is cut into windows.")
    return {"labels": labels, "segments": dataset.segments.model_copy(update=changes)}


def _training_events(entry: Entry, dataset: Dataset, scan: Scan) -> dict[str, str]:
    """Map the names of the events that were trials in training to their labels. In a regression they are numbers."""
    labels = dataset.labels
    if labels and labels.events:
        return {clean_name(name): label for name, label in labels.events.items()}
    if labels and dataset.is_regression and labels.column == entry.source.get("column"):
        names = {event.name for event in scan.events} - set(scan.echoes)
        return {name: name for name in names if as_number(name) is not None}
    return {}


def _epochs(entry: Entry, scan: Scan) -> list[Event]:
    """Return one event for each epoch, whatever its name, or none if the file is a continuous recording."""
    path, edges = entry.source["path"], [0, *scan.breaks, scan.n_times]
    if suffix_of(path) in ARRAYS and scan.breaks:
        return [Event(start / scan.sfreq, (stop - start) / scan.sfreq, "epoch") for start, stop in pairwise(edges)]
    # The readers give each epoch an event that lasts until its end.
    by_end = {round((event.onset + event.duration) * scan.sfreq): event for event in scan.events if event.duration}
    if sorted(by_end) != edges[1:] or len(set(np.diff(edges))) > 1:
        return []
    if not scan.breaks and not path.endswith(SAVED_EPOCHS):  # one epoch, or an annotation that lasts until the end
        import mne

        if not suffix_of(path).startswith(".fif") or mne.what(path) != "epochs":
            return []
    return [event._replace(name="epoch") for event in by_end.values()]
