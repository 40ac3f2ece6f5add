"""Stores with hand-written plans and results."""

import pyarrow as pa

from eegframe.store.files import unique_name
from eegframe.store.parts import commit_batch
from eegframe.store.receipts import Ending, batch_tables, typed_rows
from eegframe.store.schema import PLAN_TABLES


def plan_tables(**rows):
    """All of a plan's tables, from lists of dicts by table. What is left out is empty or null."""
    return {name: pa.Table.from_pylist(rows.get(name, []), schema) for name, schema in PLAN_TABLES.items()}


def commit(store, results):
    """Commit one batch. `results` gives each task its columns by table, or the reason why it failed."""
    endings = [
        Ending(task_id, reason=result) if isinstance(result, str) else Ending(task_id, typed_rows(task_id, result))
        for task_id, result in results.items()
    ]
    commit_batch(store, batch_tables(endings, unique_name(), "cpu", '{"eegframe": "0"}'))
