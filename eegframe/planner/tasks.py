"""The task table while it is built."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from eegframe.identity import digest, digest_bytes
from eegframe.store.schema import PLAN_TABLES

# Raise a stage's version when its code gives other results. That changes its ids, and those of all that follows.
VERSIONS = {"prepare": 1, "embed": 1, "probe": 1, "train": 1, "tune": 1, "score": 1, "compare": 1}

_STAGES = {
    "probe": "fit",
    "train": "fit",
    "train_small": "fit",
    "score_probe": "score",
    "score_network": "score",
    "score_small": "score",
}
_LEVELS = {"prepare": 0, "embed": 1, "compare": 2, "fit": 2, "tune": 3, "score": 5}
TUNED_FIT_LEVEL = 4

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Places = Sequence[int] | np.ndarray
"""Tasks, by their places in the table."""


def task_id(kind: str, *parts: str) -> str:
    """The id of a task whose result follows from `parts`: digests and other text without spaces."""
    return digest_bytes(f"{kind} {VERSIONS[kind]} {' '.join(parts)}".encode())


class TaskTable:
    """Tasks, each once; their names in the spec; and the definitions that their settings refer to."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.uses: list[dict[str, Any]] = []
        self.notes: dict[str, None] = {}
        self.guessed: set[str] = set()  # the tasks whose size only their network's code could tell
        self._rows: list[tuple[Any, ...]] = []
        self._parents: list[Places] = []
        self._n_parents: list[int] = []
        self._definitions: dict[str, str] = {}

    def add(
        self,
        identity: str,
        runner: str,
        settings: dict[str, Any],
        *,
        batch: str,
        parents: Sequence[Places] = (),
        cost: float,
        n_bytes: int,
        level: int | None = None,
    ) -> int:
        """Add a task unless it is there, and return its place. Tasks of one runner, level and `batch` run together."""
        if identity not in self.places:
            stage = _STAGES.get(runner, runner)
            level = _LEVELS[stage] if level is None else level
            row = (identity, stage, level, f"{runner} {level} {batch}", runner, cost, n_bytes, _to_json(settings), None)
            self._append(row, parents)
        return self.places[identity]

    def skip(self, use: dict[str, Any], reason: str) -> None:
        """Record a cell that cannot exist."""
        identity = digest_bytes(f"skipped {use['cell_id']} {use.get('participant')}".encode())
        self._append((identity, use["stage"], _LEVELS[use["stage"]], identity, None, 0.0, 0, None, reason), ())
        self.uses.append(use | {"task_id": identity})

    def _append(self, row: tuple[Any, ...], parents: Sequence[Places]) -> None:
        self.places[row[0]] = len(self._rows)
        self._rows.append(row)
        self._parents.extend(parents)
        self._n_parents.append(sum(map(len, parents)))

    def define(self, value: Any) -> str:
        """Store a JSON value once, and return its digest."""
        identity = digest(value)
        self._definitions[identity] = _to_json(value)
        return identity

    def note(self, text: str) -> None:
        self.notes[text] = None

    def tables(self) -> dict[str, pa.Table]:
        names = ("task_id", "stage", "level", "batch_key", "runner", "cost", "n_bytes", "settings", "skipped")
        columns: dict[str, Any] = dict(zip(names, zip(*self._rows, strict=True), strict=True))
        parents = pa.array(columns["task_id"]).take(np.concatenate([np.empty(0, int), *self._parents]))
        columns["depends_on"] = pa.ListArray.from_arrays(np.cumsum([0, *self._n_parents]), parents)
        definitions = {"definition_id": list(self._definitions), "json": list(self._definitions.values())}
        return {
            "tasks": pa.table(columns, PLAN_TABLES["tasks"]),
            "uses": pa.Table.from_struct_array(pa.array(self.uses, pa.struct(PLAN_TABLES["uses"]))),
            "definitions": pa.table(definitions, PLAN_TABLES["definitions"]),
            "notes": pa.table({"note": list(self.notes)}, PLAN_TABLES["notes"]),
        }
