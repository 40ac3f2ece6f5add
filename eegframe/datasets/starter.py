"""`eegframe init`: what a folder holds, and a first spec for it."""

import json
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.channels import unknown_labels
from eegframe.datasets.cohort import Cohort, load_cohort
from eegframe.datasets.contents import is_housekeeping
from eegframe.datasets.survey import Survey, survey, ways_to_read
from eegframe.errors import InputError, listing
from eegframe.spec.datasets import Dataset

LONGEST_SEGMENT = 4.0
MAX_CLASSES = 6
MIN_PER_CLASS = 4  # participants or trials, to fill the parts of a 2:1:1 split
MIN_PARTICIPANTS = 12  # with fewer, one model per participant says more than a test on three people

_COMMENTS = {
    "pattern": "guessed; each {name} becomes a field of the recording",
    "participants": "its columns become fields",
    "select": "the others have too few trials of some label",
    "exclude_channels": "no known place on the scalp; if they are electrodes, `rename` them instead",
    "bad_files": "some files cannot be read; the audit lists them",
    "allow_duplicates": "remove this before adding a probe: copies would leak across its split",
    "labels": "GUESSED: check that this is what you want to predict",
    "segments": "seconds",
    "split": "`participant` tests on unseen people; `trial` fits one model per person",
}
_MODELS = """
models:
  bandpower: {}  # a baseline without weights; add cbramod, luna, reve, singlem or labram
"""
_PROBE = """  decoding:  # how well is the label read from {what}?
    measure: probe
    dataset: {name}
    model: bandpower
    pooling: concat
    train_montage: {montages}
    split_seed: 0..2
"""
_SIMILARITY = """  geometry:  # with two labels or more, and enough trials or people, add a grid with `measure: probe`
    measure: similarity
    dataset: {name}
    model: bandpower
    montage: {montage}
"""


@dataclass(frozen=True)
class Starter:
    """What `inspect_folder` found, in words, and the dataset that it proposes. It has no channels unless it loads."""

    findings: str
    keys: dict[str, Any]
    n_channels: int

    def spec_text(self, spec_path: Path) -> str:
        """A commented spec. Its `root` is relative if the data lies below the spec's folder."""
        root, folder = Path(self.keys["root"]), spec_path.resolve().parent
        name = _yaml(root.name or "data")
        keys = self.keys | {"root": f"./{root.relative_to(folder)}" if root.is_relative_to(folder) else str(root)}
        lines = [
            f"    {key}: {_yaml(value)}" + (f"  # {_COMMENTS[key]}" if key in _COMMENTS else "")
            for key, value in keys.items()
        ]
        text = "# Written by `eegframe init`. Check the guesses, then `eegframe run` this file.\n\n"
        text += "\n".join(["datasets:", f"  {name}:", *lines, _MODELS])
        counts = [count for count in (2, 4, 8, 16, 32, 64, 128) if count < self.n_channels][-3:]
        if counts:
            text += f"\nmontages:\n  even: {{sample: {counts}}}  # smaller caps, spread evenly over the scalp\n"
        if "split" not in keys:
            return text + "\ngrids:\n" + _SIMILARITY.format(name=name, montage="even" if counts else "full")
        what, montages = ("ever fewer channels", "[full, even]") if counts else ("the signal", "full")
        return text + "\ngrids:\n" + _PROBE.format(name=name, what=what, montages=montages)


def inspect_folder(path: Path) -> Starter:
    """Propose the first way of reading a folder that loads, on a sample of it if it is large."""
    unfinished, errors = [], []
    with tempfile.TemporaryDirectory() as cache:
        for keys in ways_to_read(path.resolve()):
            try:
                starter = _propose(survey(keys, Path(cache)), Path(cache))
            except InputError as error:
                errors.append(error)
                continue
            if starter.n_channels:
                return starter
            unfinished.append(starter)
    if not unfinished:
        raise errors[0]
    return unfinished[0]


def _propose(found: Survey, cache: Path) -> Starter:
    keys = dict(found.keys)
    if unknown := unknown_labels(found.scans.values()):
        keys["exclude_channels"] = unknown
    if found.faults:
        keys["bad_files"] = "exclude"
    keys |= _task_from_events(found) or _task_from_field(found) or _no_task(found)
    # The sample may lack some values of a field, so the trial run is labelled by participant.
    trial = keys | {"select": keys.get("select", {"participant": found.sampled()})}
    trial |= {"labels": {"field": "participant"}} if "field" in keys["labels"] else {}
    try:
        cohort = load_cohort(Path(keys["root"]).name, Dataset.model_validate(trial), cache)
    except InputError as error:
        # Only the user can settle a unit or a layout, and needs a spec to do it in.
        return Starter(f"{_findings(found, keys, None)}\nEdit the spec before it will plan: {error}", keys, 0)
    return Starter(_findings(found, keys, cohort), keys, len(cohort.cap))


def _task_from_events(found: Survey) -> dict[str, Any] | None:
    """The most common events that at least half of the participants have several of."""
    counts = Counter((entry.participant, event.name) for entry, scan in found.scans.items() for event in scan.events)
    people = found.sampled()
    names = [
        name
        for name, _ in found.events().most_common()
        if not is_housekeeping(name)
        and 2 * sum(counts[person, name] >= MIN_PER_CLASS for person in people) >= len(people)
    ][:MAX_CLASSES]
    able = [person for person in people if all(counts[person, name] >= MIN_PER_CLASS for name in names)]
    if len(names) < 2 or not able:
        return None
    spans: list[float] = []  # how long each event lasts or, if it is a point, until the next
    for scan in found.scans.values():
        events = sorted(event for event in scan.events if event.name in names)
        gaps = np.diff([*(event.onset for event in events), scan.duration])
        spans += [event.duration if event.duration > 0.1 else gap for event, gap in zip(events, gaps, strict=True)]
    length = int(np.clip(np.median(spans), 1, LONGEST_SEGMENT))
    task: dict[str, Any] = {"labels": {"events": {name: name for name in sorted(names)}}}
    within = len(found.participants()) < MIN_PARTICIPANTS
    if within and able != people:
        task = {"select": {"participant": able}} | task
    return task | {"segments": {"length": length}, "split": {"by": "trial" if within else "participant"}}


def _label_fields(found: Survey) -> dict[str, Counter[str]]:
    return {name: values for name, values in found.fields().items() if 2 <= len(values) <= MAX_CLASSES}


def _task_from_field(found: Survey) -> dict[str, Any] | None:
    """A field of the file names before one of the table, and among those a diagnosis before sex."""
    people = {
        (name, entry.fields.get(name), entry.participant) for name in _label_fields(found) for entry in found.entries
    }
    sizes = Counter((name, value) for name, value, _ in people)
    usable = [
        name
        for name, values in _label_fields(found).items()
        if all(sizes[name, value] >= MIN_PER_CLASS for value in values)
    ]
    if not usable:
        return None
    likely = re.compile("condition|task|group|diagnos|label|class", re.IGNORECASE)
    name = max(usable, key=lambda name: (bool(likely.search(name)), name not in ("run", "session")))
    labels = {"field": name, "map": {value: value for value in sorted(found.fields()[name])}}
    return {"labels": labels, "segments": {"length": _fitting_length(found)}, "split": {"by": "participant"}}


def _no_task(found: Survey) -> dict[str, Any]:
    """Embeddings can be compared between montages without labels or a split."""
    checksums = [trace.checksum for scan in found.scans.values() for trace in scan.traces[:1]]
    copies = {"allow_duplicates": True} if len(set(checksums)) < len(checksums) else {}
    return copies | {"labels": {"field": "participant"}, "segments": {"length": _fitting_length(found)}}


def _fitting_length(found: Survey) -> int:
    stretches = [np.diff([0, *scan.breaks, scan.n_times]).max() / scan.sfreq for scan in found.scans.values()]
    return int(np.clip(np.median(stretches), 1, LONGEST_SEGMENT))


def _findings(found: Survey, keys: dict[str, Any], cohort: Cohort | None) -> str:
    def tally(counts: Counter[str]) -> str:
        return listing((f"{name} ({count:,})" for name, count in counts.most_common()), 12)

    scans, n_read = found.scans.values(), len(found.scans) + len(found.faults)
    durations = [scan.duration for scan in scans]
    lines = {
        "Recordings": f"{len(found.entries):,}, as {keys.get('pattern', 'BIDS')}"
        + (f"; {n_read} of them were read" if n_read < len(found.entries) else "")
        + (f"; other signal files: {found.n_other_files}" if found.n_other_files else ""),
        "Participants": f"{len(found.participants()):,}: {listing(found.participants(), 4)}",
        "Rates": tally(Counter(f"{scan.sfreq:g} Hz" for scan in scans)),
        "Durations": " to ".join(dict.fromkeys(f"{limit(durations):,.0f}" for limit in (min, max))) + " s",
    }
    if cohort is not None:
        audit = cohort.tables["audit"].filter(kind="channel", action="excluded")
        lines["Channels"] = f"{len(cohort.cap)} on the scalp: {listing(cohort.cap.names, 20)}"
        lines["Left out"] = listing(f"{item} ({reason})" for item, reason in audit.select("item", "reason").rows())
    lines["Check"] = _doubt_about_ids(keys.get("pattern", ""), found)
    lines["Events"] = tally(found.events()) or "none"
    lines["Label fields"] = "; ".join(f"{name}: {tally(values)}" for name, values in _label_fields(found).items())
    lines["Unreadable"] = listing([*found.faults, *found.unread_tables], 3)
    lines["Guessed labels"] = _yaml(keys["labels"]) if "split" in keys else "none; the spec only compares montages"
    return "\n".join(f"{title:<15} {text}" for title, text in lines.items() if text)


def _doubt_about_ids(pattern: str, found: Survey) -> str:
    """Only the user knows whether `patients/s01` and `controls/s01` are one person."""
    for name in re.findall(r"\{(condition|field\d+)\}", pattern.partition("{participant}")[0]):
        if len({(entry.participant, entry.fields[name]) for entry in found.entries}) > len(found.participants()):
            remedy = f'participant_id: "{{{name}}}-{{participant}}"'
            return f"One id under each {name} is taken for one person. If they are several, add `{remedy}`."
    return ""


def _yaml(value: Any) -> str:
    """Flow-style YAML, with quotes around all but plain words."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z/][\w./-]*", value) and value.lower() != "null"
    return value if plain else json.dumps(value, ensure_ascii=False)
