"""What a running task can read and write."""

import json
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic import TypeAdapter

from eegframe.store.ledger import Ledger
from eegframe.store.store import StoredPlan

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Context:
    """One study's plan and the store's finished work, as a task sees them."""

    def __init__(self, plan: StoredPlan, ledger: Ledger, attempt: str, device: str, scratch: Path) -> None:
        self.device = device  # "cpu" or "cuda"
        self.scratch = scratch  # a folder for files that need not outlive the batch
        self.written: dict[str, dict[str, Path]] = {}  # the files that tasks have asked to write, by task id and name
        self._plan, self._ledger, self._store, self._attempt = plan, ledger, ledger.store, attempt
        self._loaded: dict[str, Any] = {}
        self._segments: dict[str, pl.DataFrame] = {}

    def load[Loaded](self, kind: type[Loaded], stored: str) -> Loaded:
        """Turn a task's stored form back into the task."""
        return _adapter(kind).validate_python(json.loads(stored), context=self)

    def definition[Loaded](self, key: str, validate: Callable[[Any], Loaded]) -> Loaded:
        if key not in self._loaded:
            self._loaded[key] = validate(json.loads(self._definitions[key]))
        return self._loaded[key]

    def selection(self, selection_id: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Return ascending rows of a dataset's segments, and their encoded labels if these are shuffled."""
        table, places = self._selections
        rows, labels, values = (table[column][places[selection_id]].values for column in ("rows", "labels", "values"))
        shuffled = values if labels is None else labels.cast(pa.int64())
        return rows.to_numpy().astype(np.int64), None if shuffled is None else shuffled.to_numpy()

    def segments(self, dataset: str) -> pl.DataFrame:
        """Return the plan's `segments` table for one dataset, in the order of `row`."""
        if dataset not in self._segments:
            segments = pl.DataFrame(self._plan.read("segments"))
            self._segments[dataset] = segments.filter(pl.col("dataset") == dataset).sort("row")
        return self._segments[dataset]

    def file(self, task_id: str, name: str) -> Path:
        """Return a finished parent's file."""
        return self._store.artifact_path(task_id, self._ledger.done[task_id].attempt, name)

    def new_file(self, task_id: str, name: str) -> Path:
        """Return a path to write one file to. Nothing reads it until the task is committed."""
        path = self._store.artifact_path(task_id, self._attempt, name)
        path.parent.mkdir(exist_ok=True)
        self.written.setdefault(task_id, {})[name] = path
        return path

    def rows(self, table: str, task_ids: Iterable[str]) -> pl.DataFrame:
        """Return finished parents' rows of a result table."""
        return pl.DataFrame(self._ledger.rows(table, task_ids))

    def state_path(self, task_id: str) -> Path:
        """Return where a long task saves itself and resumes from, as a zip file. It goes once the task is done."""
        return self._store.states / task_id

    @cached_property
    def _definitions(self) -> dict[str, str]:
        table = self._plan.read("definitions")
        return dict(zip(table["definition_id"].to_pylist(), table["json"].to_pylist(), strict=True))

    @cached_property
    def _selections(self) -> tuple[pa.Table, dict[str, int]]:
        table = self._plan.read("selections")
        return table, {selection_id: place for place, selection_id in enumerate(table["selection_id"].to_pylist())}
