"""The store's views at one moment, in DuckDB."""

import glob
import json
import logging
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from eegframe.errors import InputError, listing
from eegframe.sql.statements import Definition, lists_views, needed_by, standalone_views, views
from eegframe.store.batches import Batch, open_batches
from eegframe.store.claims import all_claims, is_alive
from eegframe.store.files import is_intact, unique_name
from eegframe.store.store import Store, StoredPlan, damaged_plan

if TYPE_CHECKING:
    import polars as pl


_CUT_OFF = "its worker was killed or stopped: cancelled, out of time or out of memory"


class Snapshot:
    """Queries see the results that were committed when it was made.

    If a merge, a cleaning or a new plan takes away a file that it reads, it moves on to the present.
    """

    computed: Sequence[Definition] = ()
    """What is made only for a query that names it. These may use each other, but no view may use them."""

    def __init__(self, store: Store, study: str | None = None) -> None:
        self.store, self._study = store, study
        self._connection = duckdb.connect(
            config={
                "python_enable_replacements": False,
                "temp_directory": str(Path(tempfile.gettempdir()) / f"eegframe-{unique_name()}"),
            }
        )
        self._connection.execute("SET enable_progress_bar = false; CREATE SCHEMA stored")
        self._defined: set[Definition] = set()
        self._named_damage: set[Path] = set()
        self._plans, self._batches = self._look()
        self._views: list[Definition] = []

    @property
    def studies(self) -> list[str]:
        return [plan.study for plan in self._plans]

    def spec(self, study: str) -> dict[str, Any]:
        """Return a study's resolved spec."""
        return {plan.study: plan.spec for plan in self._plans}[study]

    def register(self, name: str, frame: pl.DataFrame) -> None:
        """Let later queries read a frame as a table."""
        self._connection.register(name, frame.to_arrow())

    def sql(self, query: str, parameters: object = None) -> pl.DataFrame:
        """Run a query. `parameters` is a list for `?`, or a dict for `$name`."""
        import polars as pl

        return self._run(query, parameters, lambda result: pl.DataFrame() if result is None else result.pl())

    def rows(self, query: str, parameters: object = None) -> list[tuple[Any, ...]]:
        """Run a query and return tuples, which spares importing Polars."""
        return self._run(query, parameters, lambda result: result.fetchall())

    def _run[Fetched](self, query: str, parameters: object, fetch: Callable[[Any], Fetched]) -> Fetched:
        complete = False
        while True:
            try:
                if not self._views:
                    self._load()
                self._define(query, complete or lists_views(query))
                return fetch(self._connection.sql(query, params=parameters))
            except duckdb.Error as error:
                if isinstance(error, duckdb.CatalogException) and not complete:
                    complete = True  # so that DuckDB can suggest the nearest name
                    continue
                mistake = isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException)
                if mistake or not self._move_on():
                    raise InputError(self._explain(error)) from None

    def _define(self, query: str, every_view: bool = False) -> None:
        needed = needed_by(query, [Definition("embeddings", Snapshot._list_embeddings), *self._views, *self.computed])
        for definition in [*self._views, *needed] if every_view else needed:
            if definition not in self._defined:
                make = definition.make
                self._connection.execute(make) if isinstance(make, str) else make(self)
                self._defined.add(definition)

    def _explain(self, error: duckdb.Error) -> str:
        text = str(error).replace("\\", "/")
        if self.store.plan_folders.as_posix() in text or self.store.empty.as_posix() in text:
            return f"A plan is damaged: {error}\nRun `eegframe plan` on its spec again; no result is lost."
        if unknown := re.search(r"Table with name \"?(\w+)\"? does not exist", text):
            hint = f"To read a data frame of your own, pass it by name in Python: sql(query, {unknown[1]}=frame)."
            return f"The query failed. {error}\n{hint}"
        return f"The query failed. {error}"

    def _look(self, thorough: bool = False) -> tuple[list[StoredPlan], list[Batch]]:
        # Claims first: a worker commits before it releases, so no task seems to have gone back to pending.
        self._claims = list(all_claims(self.store))
        batches = open_batches(self.store, thorough=thorough)
        self._name_damage([path for batch in batches for path in batch.damaged])
        return self.store.plans(self._study), [batch for batch in batches if not batch.damaged]

    def _move_on(self) -> bool:
        """Look at the store again if a file that the views read has gone or is damaged."""
        plans, batches = self._look(thorough=True)
        intact = {batch.name for batch in batches}
        if plans == self._plans and all(batch.name in intact for batch in self._batches):
            return False
        self._plans, self._batches, self._views = plans, batches, []
        return True

    def _name_damage(self, paths: list[Path]) -> None:
        if unnamed := [path for path in paths if path not in self._named_damage]:
            self._named_damage.update(unnamed)
            logging.getLogger("eegframe").warning(
                "Results are left out because files are damaged or missing: %s. `eegframe execute` recomputes them.",
                listing(unnamed, limit=3),
            )

    def _load(self) -> None:
        parts = {path.stem: [_literal(path)] for path in self._empty_files()}
        if missing := {table for batch in self._batches for table in batch.seals} - parts.keys():
            raise damaged_plan(self.store.empty / f"{min(missing)}.parquet")
        for batch in self._batches:
            for table in batch.seals:
                parts[table].append(_literal(batch.part(table)))
        self._set("plans", [_literal(plan.folder) for plan in self._plans], "VARCHAR[]")
        self._set("parts", parts, "MAP(VARCHAR, VARCHAR[])")
        self._set("embedding_files", parts["embeddings"], "VARCHAR[]")
        self._load_claims()
        self._defined.clear()
        self._views = views(parts)

    def _empty_files(self) -> list[Path]:
        """Return a file without rows for each table. If other code wrote the store's own, they may lack our columns."""
        own, script = list(self.store.empty.glob("[!.]*.parquet")), self.store.root / "views.sql"
        if script.is_file() and script.read_text("utf-8", "replace") == standalone_views(path.stem for path in own):
            return own
        import pyarrow.parquet as pq

        from eegframe.measures.registry import RESULT_TABLES
        from eegframe.store.plans import empty_tables

        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # the store may be read-only
        for name, table in empty_tables(RESULT_TABLES).items():
            pq.write_table(table, Path(self._scratch.name, f"{name}.parquet"))
        return [*own, *Path(self._scratch.name).iterdir()]

    def _set(self, variable: str, value: object, sql_type: str) -> None:
        self._connection.execute(f"SET VARIABLE {variable} = ?::JSON::{sql_type}", [json.dumps(value)])

    def _load_claims(self) -> None:
        alive = cache(lambda worker: is_alive(self.store, worker))
        claimed = [
            {"task_ids": claim.task_ids, "alive": alive(claim.worker), "log": claim.log}
            for claim in self._claims
            if alive(claim.worker) or claim.path.exists()  # else its worker has just finished
        ]
        self._set("claims", claimed, "STRUCT(task_ids VARCHAR[], alive BOOLEAN, log VARCHAR)[]")
        self._connection.execute(
            """
            CREATE OR REPLACE TABLE stored.claimed AS
            SELECT task_id, if(bool_or(alive), 'running', 'failed') AS status, ? AS reason, arg_max(log, alive) AS log
            FROM (SELECT unnest(claim.task_ids) AS task_id, claim.alive, claim.log
                  FROM unnest(getvariable('claims')) AS claims (claim))
            GROUP BY task_id
            """,
            [_CUT_OFF],
        )

    def _list_embeddings(self) -> None:
        """Hand the `embeddings` view its files. There is one per task, so this waits until a query needs them."""
        query = "SELECT DISTINCT file, artifacts FROM stored.embedded JOIN stored.result('receipts') USING (task_id)"
        self._define(query)
        intact = {
            self.store.root / file: any(is_intact(self.store.root / file, sealed) for sealed in seals)
            for file, seals in self._connection.sql(query).fetchall()
        }
        self._name_damage([path for path in intact if not intact[path]])
        paths = [self.store.empty / "embeddings.parquet", *sorted(filter(intact.get, intact))]
        self._set("embedding_files", [_literal(path) for path in paths], "VARCHAR[]")


def _literal(path: Path) -> str:
    """DuckDB takes every path as a pattern. One with a backslash matches nothing, and is then taken as it is."""
    text = path.as_posix()
    return text if "\\" in text else glob.escape(text)
