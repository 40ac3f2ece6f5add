"""The SQL behind the views, statement by statement, so that a query pays only for the views that it needs."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from eegframe.identity import version_of
from eegframe.spec.axes import AXES, CONDITION_AXES
from eegframe.spec.targets import METRICS

_FOLDER = Path(__file__).parent
_BEFORE_A_NAME = {"create", "or", "replace", "view", "macro", "table", "delete", "from", "stored"}
_LISTS_WHAT_EXISTS = ("show", "information_schema", "pg_", "duckdb_", "sqlite_")

# A measure's table that has no view of its own gets this one. Where names clash, the table's column keeps its own.
_PLAIN_VIEW = """
CREATE OR REPLACE VIEW {0} AS
SELECT result.* EXCLUDE (task_id, source), cell.* EXCLUDE (stage)
FROM stored.named_cells AS cell JOIN stored.result('{0}') AS result USING (task_id);
"""


class Definition(NamedTuple):
    """How a view, macro or table comes to exist: by SQL, or by a function of the snapshot. `uses` are its words."""

    name: str
    make: str | Callable[[Any], None]
    uses: frozenset[str] = frozenset()


def words(sql: str) -> list[str]:
    """Return the identifiers and keywords of some SQL, in lower case. Comments and quoted text have none."""
    encoded, found = sql.encode(), []
    for start, kind in duckdb.tokenize(sql):
        if kind in (duckdb.token_type.identifier, duckdb.token_type.keyword):
            text = encoded[start : start + 80].decode(errors="ignore").lstrip('"')
            found.append("".join(takewhile(lambda letter: letter.isalnum() or letter == "_", text)).lower())
    return found


@cache
def parse(sql: str) -> list[Definition]:
    """Split SQL into its statements. One that sets a variable is named `set`."""
    statements = [(statement.query, words(statement.query)) for statement in duckdb.extract_statements(sql)]
    return [
        Definition(next(word for word in found if word not in _BEFORE_A_NAME), text, frozenset(found))
        for text, found in statements
    ]


def needed_by(query: str, definitions: Sequence[Definition]) -> list[Definition]:
    """Return, in order, the definitions that a query names, and those that they name in turn."""
    wanted, needed = {"set", *words(query)}, []
    if wanted & {"query", "query_table"}:  # these functions take names as text
        wanted.update(words(query.replace("'", " ")))
    for definition in reversed(definitions):
        if definition.name in wanted:
            needed.append(definition)
            wanted |= definition.uses
    return needed[::-1]


def lists_views(query: str) -> bool:
    return any(word.startswith(_LISTS_WHAT_EXISTS) for word in words(query))


def views(tables: Iterable[str]) -> list[Definition]:
    """Return every view of a store that has these tables, each after those that it uses."""
    files = [_FOLDER / "views.sql", _FOLDER / "cells.sql", *sorted(_FOLDER.with_name("measures").rglob("*.sql"))]
    written = parse("\n".join([_declarations(), *(file.read_text(encoding="utf-8") for file in files)]))
    results = {table for table in tables if table != "receipts" and not table.startswith("plan_")}
    lacking = sorted(results - {definition.name for definition in written})
    return written + parse("".join(map(_PLAIN_VIEW.format, filter(str.isidentifier, lacking))))


def _declarations() -> str:
    """Return the SQL that tells the views of the axes and metrics."""
    neutral = json.dumps({name: axis.neutral for name, axis in AXES.items() if axis.neutral != ""})
    chances = " ".join(
        f"WHEN '{name}' THEN {each.chance}"
        for name, each in METRICS.items()
        if each.chance not in ("majority", "median")
    )
    return (
        f"SET VARIABLE condition_axes = {list(CONDITION_AXES)};\n"
        f"SET VARIABLE neutral = '{neutral}'::JSON::MAP(VARCHAR, VARCHAR);\n"
        f"CREATE OR REPLACE MACRO stored.chance(metric, n_classes) AS CASE metric {chances} END;\n"
    )


def standalone_views(tables: Iterable[str]) -> str:
    """Return the store's `views.sql`, for plain DuckDB. It differs whenever the release, the axes or the tables do."""
    tables = sorted(tables)
    text = f"-- Written by eegframe {version_of('eegframe')} for the tables {', '.join(tables)}.\n"
    text += "".join(f"{str(definition.make).rstrip().rstrip(';')};" for definition in views(tables))
    return (_FOLDER / "standalone.sql").read_text(encoding="utf-8").replace("-- The views go here.", text)
