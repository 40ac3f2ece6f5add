"""The fields of recordings: joining a participants table, and choosing recordings by field."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from eegframe.datasets.bids import add_visit_fields
from eegframe.datasets.hashes import stamp
from eegframe.datasets.intake import Entry, Intake
from eegframe.datasets.lookalikes import essence, folded, id_form, lookalikes, match_names
from eegframe.errors import InputError, listing, suggest
from eegframe.identity import digest
from eegframe.spec.datasets import Dataset, Participants
from eegframe.tables import check_header, column, is_missing, read_table

Row = dict[str, str]


def choose_recordings(intake: Intake, dataset: Dataset) -> None:
    """Settle every recording's fields, and leave out all that can be left out without reading signal."""
    named = _fields_in_use(dataset)
    own = {name for entry in intake.entries for name in entry.fields}
    everyone = list(intake.entries)
    _select(intake, {name: values for name, values in dataset.select.items() if name in own})
    section, spoken = dataset.participants, _values_in_use(dataset)
    if dataset.source == "bids" and dataset.root:
        add_visit_fields(intake, dataset.root)
        if section is None and (dataset.root / "participants.tsv").exists():
            section = Participants(file="participants.tsv")
    described = {entry: _as_fields(entry.described, named, spoken) for entry in intake.entries}
    if section is not None:
        needed = bool(section.participant) or not own.union(*described.values()) >= {*named, "participant"}
        path = (dataset.root or Path()) / section.file
        ids = {entry.fields[section.field] for entry in everyone if section.field in entry.fields}
        _join(intake, section, path, named, needed, *_rows_by_id(intake, section, path, named, spoken, ids))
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
    """One person under two spellings could be on both sides of a split."""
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
    return [name for name in names if (name and name not in ("participant", "trial")) or name in dataset.select]


def _values_in_use(dataset: Dataset) -> dict[str, set[str]]:
    """The values that the spec names for each field. These are never missing, even if they read `NA` or `null`."""
    values = defaultdict(set, {field: set(wanted) for field, wanted in dataset.select.items()})
    for section in (dataset.labels, dataset.split):
        if section and section.field and section.map:
            values[section.field] |= set(section.map)
    return values


def _as_fields(cells: Mapping[str, str | None], names: Iterable[str], spoken: dict[str, set[str]]) -> Row:
    """The cells of a row that hold a value. Columns take their spelling from `names`."""
    spelling = {folded(name): name for name in names}
    row = {spelling.get(folded(header), header): cell for header, cell in cells.items()}
    return {name: cell for name, cell in row.items() if cell and (not is_missing(cell) or cell in spoken.get(name, ()))}


def _join(
    intake: Intake,
    section: Participants,
    path: Path,
    named: list[str],
    needed: bool,
    key: str,
    rows: dict[str, list[Row]],
) -> None:
    """Add a table's columns to the fields. A recording without a row is left out if it needs one."""
    unmatched = []
    for entry in intake.included():
        if section.field not in entry.fields:
            raise InputError(f"{entry.name} has no field {section.field!r} to join {path.name} on. "
                             f"Set `participants.field`. {suggest(section.field, entry.fields)}")  # fmt: skip
        if entry.fields[section.field] not in rows:
            unmatched.append(entry)
            continue
        found = _own_row(entry, rows[entry.fields[section.field]])
        for name, values in found.items():
            if len(values) > 1 and name in (*named, "participant"):
                raise InputError(
                    f"{path}: {key} {entry.fields[section.field]!r} has two rows that differ in {name}. "
                    "Keep one, or change `key`."
                )
        agreed = {name: value for name, (value, *others) in found.items() if not others}
        for name in agreed.keys() & entry.fields.keys() & set(named) - {"participant"}:
            if not _is_same(name, agreed[name], entry.fields[name]):
                raise InputError(
                    f"{path} gives {entry.name} the {name} {agreed[name]!r}, but its path says {entry.fields[name]!r}. "
                    "Correct one, or rename the column."
                )
        person = {"participant": agreed["participant"]} if section.participant else {}
        entry.fields = agreed | entry.fields | person
        entry.listed = section.field == "participant" and not person
    if not unmatched:
        return
    absent = list(dict.fromkeys(entry.fields[section.field] for entry in unmatched))
    if needed and len(unmatched) == len(intake.included()):
        raise InputError(
            f"{path}: column {key!r} holds {listing(rows, 4)}, but the recordings' {section.field} is "
            f"{listing(absent, 4)}. Spell them alike, or choose another column with `participants.key`."
        )
    intake.notes.append(
        f"{path.name} has no row for {listing(absent, 4)}" + ("; they are left out." if needed else ".")
    )
    for entry in unmatched if needed else []:
        intake.exclude(entry, f"{path.name} has no row for {entry.fields[section.field]}")


def _rows_by_id(
    intake: Intake, section: Participants, path: Path, named: list[str], spoken: dict[str, set[str]], ids: set[str]
) -> tuple[str, dict[str, list[Row]]]:
    """Return the key column, and the rows of each id.

    A row that is nobody's serves the one id that differs from it only in case, spacing, `sub-` or leading zeros.
    """
    intake.stamps[str(path)] = stamp(path)
    table = read_table(path, section.sheet, section.skip_rows, verbatim=True)
    check_header(table, set(named) - intake.entries[0].fields.keys(), path)
    key = column(table, section.key, path) if section.key else table.columns[0]
    if not section.key and (rival := _rival_key(table, ids)):
        raise InputError(
            f"{path}: both {key!r} and {rival!r} hold the recordings' {section.field}, in different rows. Name the "
            "right column in `participants.key`."
        )
    person = column(table, section.participant, path) if section.participant else None
    names = (*named, *intake.entries[0].fields, "participant")
    rows = defaultdict(list)
    for cells in table.drop_nulls({key, person or key}).iter_rows(named=True):
        if person and is_missing(cells[person]):
            continue
        row = _as_fields(cells, names, spoken)
        if folded(key) not in map(folded, names):  # it would only repeat the field that it is joined to
            row.pop(key, None)
        rows[cells[key]].append(row | ({"participant": cells[person]} if person else {}))

    spare, wanting = sorted(rows.keys() - ids), sorted(ids - rows.keys())
    twins, back = match_names(wanting, spare, id_form), match_names(spare, wanting, id_form)
    twins = {name: twin for name, twin in twins.items() if back.get(twin) == name}
    if twins:
        found = listing((f"{twin} for {name}" for name, twin in twins.items()), 4)
        intake.notes.append(f"{path.name} spells some ids otherwise, and its rows are taken so: {found}.")
    if unused := [name for name in spare if name not in twins.values()]:
        intake.notes.append(f"{path.name} has rows for {listing(unused, 4)}, but there is no such recording.")
    return key, rows | {name: rows[twin] for name, twin in twins.items()}


def _rival_key(table: pl.DataFrame, ids: set[str]) -> str | None:
    """A later column that holds as many of the ids as the first, which may then be only the rows' numbers."""
    wanted = set(map(id_form, ids))
    first, *others = ([id_form(cell) for cell in cells.fill_null("")] for cells in table)
    n_held = max(len(wanted.intersection(first)), 3)
    rivals = zip(table.columns[1:], others, strict=True)
    return next((name for name, cells in rivals if cells != first and len(wanted.intersection(cells)) >= n_held), None)


def _own_row(entry: Entry, rows: list[Row]) -> dict[str, set[str]]:
    """Each column's values. Of one row per session or run, only the recording's own counts."""
    own = {name: value for name, value in entry.fields.items() if name != "participant"}
    fitting = [row for row in rows if all(_is_same(name, row.get(name, value), value) for name, value in own.items())]
    values = defaultdict(set)
    for row in fitting or rows:
        for name, value in row.items():
            values[name].add(value)
    return values


def _is_same(field: str, cell: str, value: str) -> bool:
    """Whether a cell gives a field the value that a path does: `ses-01` and `1` are both the session `01`."""
    return len({essence(text.removeprefix(f"{field[:3]}-")) for text in (cell, value)}) == 1


def _values(entries: list[Entry], field: str) -> list[str]:
    return sorted({entry.fields[field] for entry in entries if field in entry.fields})


def _require(entries: list[Entry], field: str, wanted: list[str], key: str) -> None:
    present = _values(entries, field)
    for value in wanted:
        if value not in (present if field == "participant" else match_names(present, wanted).values()):
            raise InputError(f"`{key}`: no recording has {field} {value!r}. {suggest(value, present)}")


def _respell(intake: Intake, field: str, wanted: list[str], key: str) -> None:
    """Give a field's values the spec's spelling where they differ from it only in case or spacing."""
    present = _values(intake.included(), field)
    spelling = match_names(present, wanted) if field != "participant" else {}
    for entry in intake.included():
        if entry.fields.get(field) in spelling:
            entry.fields[field] = spelling[entry.fields[field]]
    intake.notes += [f"The {field} {old!r} is taken for {new!r}." for old, new in spelling.items() if old != new]
    for other, twin in lookalikes([value for value in present if value not in spelling], wanted):
        intake.notes.append(f"Recordings with {field} {other!r} are left out; `{key}` has {twin!r}.")


def _select(intake: Intake, select: dict[str, list[str]]) -> None:
    """What is not selected is no part of the dataset: the audit counts it, and `recordings` does not list it."""
    for field, wanted in select.items():
        _require(intake.included(), field, wanted, "select")
        _respell(intake, field, wanted, "select")
        kept = [entry for entry in intake.entries if entry.reason or entry.fields.get(field) in wanted]
        if dropped := len(intake.entries) - len(kept):
            intake.record("recording", "excluded", f"not selected by {field}", count=dropped)
        intake.entries = kept
    for field, wanted in select.items():  # one field's selection may have emptied a value of another
        _require(intake.included(), field, wanted, "select")


def _note_gaps(intake: Intake, select: dict[str, list[str]]) -> None:
    """Say who lacks a selected session or run."""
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
    _require(intake.included(), labels.field, list(labels.map or []), "labels.map")
    values = _values(intake.included(), labels.field)
    if labels.map:
        _respell(intake, labels.field, list(labels.map), "labels.map")
    elif labels.field != "participant" and (twins := lookalikes(values, values)):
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
        intake.notes.append(f"Recordings are left out whose {labels.field} is {found}. `labels.map` names the classes.")


def _sample(intake: Intake, n: int, seed: int) -> None:
    everyone = sorted(_values(intake.included(), "participant"), key=lambda participant: digest(seed, participant))
    if len(everyone) < n:
        intake.notes.append(f"`sample_participants` asks for {n}, but there are only {len(everyone)}; all are used.")
    chosen = set(everyone[:n])
    for entry in intake.included():
        if entry.participant not in chosen:
            intake.exclude(entry, "not drawn by `sample_participants`")
