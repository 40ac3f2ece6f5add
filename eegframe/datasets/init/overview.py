"""What `init` prints about a folder."""

import re
from collections import Counter

from eegframe.datasets.init.draft import Draft, as_yaml
from eegframe.datasets.init.guesses import label_fields, numeric_fields
from eegframe.datasets.init.naming import DATE
from eegframe.datasets.init.survey import Survey
from eegframe.datasets.intake.cohort import Cohort
from eegframe.errors import listing


def findings(found: Survey, draft: Draft, cohort: Cohort | None, n_other_files: int, unread: list[str]) -> str:
    """Describe a folder. `cohort` is None if a blank stopped the planning; `unread` has the tables' errors."""
    keys, scans = draft.keys, found.scans.values()
    n_read = len(found.scans) + len(found.faults)
    recordings = f"{len(found.entries):,}, as {keys.get('pattern', 'BIDS')}"
    recordings += f"; {n_read} of them were read" if 0 < n_read < len(found.entries) else ""
    recordings += f"; other signal files: {n_other_files}" if n_other_files else ""
    events = _tally(Counter(event.name for own in found.events().values() for event in own)) or "none"
    lines = [
        ("Recordings", recordings),
        ("Participants", f"{len(found.participants()):,}: {listing(found.participants(), 4)}"),
    ]
    if scans:
        limits = dict.fromkeys(f"{limit(scan.duration for scan in scans):,.0f}" for limit in (min, max))
        lines += [("Rates", _tally(Counter(f"{scan.sfreq:g} Hz" for scan in scans)))]
        lines += [("Durations", " to ".join(limits) + " s")]
    if cohort is not None:
        left_out = cohort.tables["audit"].filter(kind="channel", action="excluded").select("item", "reason").rows()
        lines += [("Channels", f"{len(cohort.cap)} on the scalp: {listing(cohort.cap.names, 20)}")]
        lines += [("Left out", listing(f"{item} ({reason})" for item, reason in left_out))]
    lines += [
        ("Events", events if scans else ""),
        ("Label fields", "; ".join(f"{name}: {_tally(values)}" for name, values in label_fields(found).items())),
        ("Numeric fields", _ranges(numeric_fields(found))),
        ("Guessed labels", as_yaml(keys["labels"]) if "split" in keys else "none; the spec only compares montages"),
        ("Unreadable", listing([*found.faults, *unread], 3)),
        ("Check", _id_warning(keys.get("pattern", ""), found)),
        *(("Note", note) for note in (cohort.notes[:6] if cohort else [])),
        *(("To fill in", f"{key}: {question}") for key, question in draft.blanks.items()),
    ]
    return "\n".join(f"{title:<15} {text}" for title, text in lines if text)


def _tally(counts: Counter[str]) -> str:
    return listing((f"{name} ({count:,})" for name, count in counts.most_common()), 12)


def _ranges(fields: dict[str, list[float]]) -> str:
    ranges = listing(f"{name} ({min(values):g} to {max(values):g})" for name, values in fields.items())
    example = as_yaml({"field": next(iter(fields), ""), "kind": "regression"})
    return f"{ranges}; to predict one, write `labels: {example}`" if fields else ""


def _id_warning(pattern: str, found: Survey) -> str:
    """Return a warning if ids may be wrong: only the user knows if `patients/s01` and `controls/s01` are one person."""
    if len(found.participants()) > 1 and all(map(DATE.fullmatch, found.participants())):
        return "The names hold only a time, so each is taken for another person. Put each person's files in a folder."
    for name in re.findall(r"\{(condition|field\d+)\}", pattern.partition("{participant}")[0]):
        if len({(entry.participant, entry.fields[name]) for entry in found.entries}) > len(found.participants()):
            hint = f'participant_id: "{{{name}}}-{{participant}}"'
            return f"One id under each {name} is taken for one person. If they are several, add `{hint}`."
    return ""
