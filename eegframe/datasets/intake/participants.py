"""Select recordings by their fields, and check that each participant has one id."""

from collections import Counter, defaultdict
from pathlib import Path

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.find.bids import add_visit_fields
from eegframe.datasets.intake.numeric_targets import check_codes
from eegframe.datasets.intake.participant_table import as_fields, join_table, rows_by_id
from eegframe.datasets.lookalikes import lookalikes, match_names
from eegframe.errors import InputError, listing, suggest
from eegframe.identity import digest
from eegframe.spec.datasets import Dataset, Participants


def choose_recordings(intake: Intake, dataset: Dataset) -> None:
    """Fill in every recording's fields, then apply `select`, `labels.field` and `sample_participants`."""
    named = _fields_in_use(dataset)
    own = {name for entry in intake.entries for name in entry.fields}
    everyone = list(intake.entries)
    _select(intake, {name: values for name, values in dataset.select.items() if name in own})
    section, in_spec = dataset.participants, _values_in_use(dataset)
    if dataset.source == "bids" and dataset.root:
        add_visit_fields(intake, dataset.root)
        if section is None and (dataset.root / "participants.tsv").exists():
            section = Participants(file="participants.tsv")
    described = {entry: as_fields(entry.described, named, in_spec) for entry in intake.entries}
    if section is not None:
        needed = bool(section.participant) or not own.union(*described.values()) >= {*named, "participant"}
        path = (dataset.root or Path()) / section.file
        ids = {entry.fields[section.field] for entry in everyone if section.field in entry.fields}
        join_table(intake, section, path, named, needed, *rows_by_id(intake, section, path, named, in_spec, ids))
    for entry, fields in described.items():
        entry.fields |= fields
    known = {name for entry in intake.included() for name in entry.fields}
    if "participant" not in known:
        raise InputError(
            "nothing says whose each recording is. Put {participant} in `pattern`, or name a column in "
            "`participants.participant`."
        )
    for name in named:
        if name not in known:
            raise InputError(f"no recording has a field {name!r}. {suggest(name, sorted(known))}")
    _select(intake, {name: values for name, values in dataset.select.items() if name not in own})
    _note_gaps(intake, dataset.select)
    _keep_labelled(intake, dataset)
    if dataset.sample_participants:
        _sample(intake, dataset.sample_participants.n, dataset.sample_participants.seed)
    intake.entries.sort(key=lambda entry: (entry.participant, entry.name))


def check_identities(intake: Intake) -> None:
    """Raise an error for ids such as `S01` and `s1`: one person could then be on both sides of a split."""
    listed = {entry.participant: entry.listed for entry in intake.included()}
    for name, twin in lookalikes(listed, listed):
        if not (listed[name] and listed[twin]):
            raise InputError(
                f"the participants {name!r} and {twin!r} may be one person, who would then leak across a split. "
                "Spell them alike or, if they are two, give each a row in a `participants` table.",
                "participants",
            )


def _fields_in_use(dataset: Dataset) -> list[str]:
    split = dataset.split
    strata = [name for item in split.stratify for name in item]
    names = [*dataset.select, dataset.labels and dataset.labels.field, split.field, split.by, *strata]
    names.append(split.fold_field)
    return [name for name in names if (name and name not in ("participant", "trial")) or name in dataset.select]


def _values_in_use(dataset: Dataset) -> dict[str, set[str]]:
    """Return the values that the spec names for each field. These are not missing even if they read `NA` or `null`."""
    values = defaultdict(set, {field: set(wanted) for field, wanted in dataset.select.items()})
    for section in (dataset.labels, dataset.split):
        if section and section.field and section.map:
            values[section.field] |= set(section.map)
    return values


def _values(entries: list[Entry], field: str) -> list[str]:
    return sorted({entry.fields[field] for entry in entries if field in entry.fields})


def _require(entries: list[Entry], field: str, wanted: list[str], key: str) -> None:
    present = _values(entries, field)
    for value in wanted:
        if value not in (present if field == "participant" else match_names(present, wanted).values()):
            raise InputError(f"`{key}`: no recording has {field} {value!r}. {suggest(value, present)}")


def _respell(intake: Intake, field: str, wanted: list[str], key: str) -> None:
    """Give a field's values the spec's spelling where they differ from it only in case or spacing."""
    _require(intake.included(), field, wanted, key)
    present = _values(intake.included(), field)
    spelling = match_names(present, wanted) if field != "participant" else {}
    for entry in intake.included():
        if entry.fields.get(field) in spelling:
            entry.fields[field] = spelling[entry.fields[field]]
    intake.notes += [f"The {field} {old!r} is taken for {new!r}." for old, new in spelling.items() if old != new]
    for other, twin in lookalikes([value for value in present if value not in spelling], wanted):
        intake.notes.append(f"Recordings with {field} {other!r} are left out; `{key}` has {twin!r}.")


def _select(intake: Intake, select: dict[str, list[str]]) -> None:
    """Drop the recordings that `select` does not keep. The audit counts them, and `recordings` does not list them."""
    for field, wanted in select.items():
        _respell(intake, field, wanted, "select")
        kept = [entry for entry in intake.entries if entry.reason or entry.fields.get(field) in wanted]
        if dropped := len(intake.entries) - len(kept):
            intake.record("recording", "excluded", f"not selected by {field}", count=dropped)
        intake.entries = kept
    for field, wanted in select.items():  # one field's selection may have emptied a value of another
        _require(intake.included(), field, wanted, "select")


def _note_gaps(intake: Intake, select: dict[str, list[str]]) -> None:
    """Add a note naming the participants who lack a selected session, run or task."""
    for field in select.keys() & {"session", "run", "task"}:
        held = defaultdict(set)
        for entry in intake.included():
            held[entry.participant].add(entry.fields[field])
        for value in select[field]:
            if lacking := sorted(participant for participant, values in held.items() if value not in values):
                intake.notes.append(f"There is no {field} {value} for {listing(lacking)}.")


def _keep_labelled(intake: Intake, dataset: Dataset) -> None:
    labels = dataset.labels
    if labels is None or labels.field is None:
        return
    values = _values(intake.included(), labels.field)
    if not (labels.kind or labels.map or dataset.is_regression or labels.field == "participant"):
        held = dict.fromkeys((entry.participant, entry.fields.get(labels.field)) for entry in intake.included())
        check_codes([value for _, value in held if value], labels.field)
    if labels.map:
        _respell(intake, labels.field, list(labels.map), "labels.map")
    elif labels.field != "participant" and not dataset.is_regression and (twins := lookalikes(values, values)):
        raise InputError(
            f"{labels.field} holds both {twins[0][0]!r} and {twins[0][1]!r}, which would be two classes. "
            "Spell them alike, or give each its label in `labels.map`."
        )
    for entry in (labelled := intake.included()):
        value = entry.fields.get(labels.field)
        if value is None:
            intake.exclude(entry, f"its {labels.field} is missing")
        elif labels.map and value not in labels.map:
            intake.exclude(entry, f"its {labels.field}, {value}, is not in `labels.map`")
    if lost := Counter(entry.fields.get(labels.field, "missing or NA") for entry in labelled if entry.reason):
        found = listing(f"{value} ({count:,})" for value, count in lost.most_common())
        hint = "" if dataset.is_regression else " `labels.map` names the classes."
        intake.notes.append(f"Recordings are left out whose {labels.field} is {found}.{hint}")


def _sample(intake: Intake, n: int, seed: int) -> None:
    everyone = sorted(_values(intake.included(), "participant"), key=lambda participant: digest(seed, participant))
    if len(everyone) < n:
        intake.notes.append(f"`sample_participants` asks for {n}, but there are only {len(everyone)}; all are used.")
    chosen = set(everyone[:n])
    for entry in intake.included():
        if entry.participant not in chosen:
            intake.exclude(entry, "not drawn by `sample_participants`")
