"""Finds damaged results and removes their receipts, so that they are computed again."""

import io
import logging
import zipfile
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from eegframe.errors import listing
from eegframe.filesystem import patiently, rename
from eegframe.store.batches import Batch, open_batches
from eegframe.store.files import delete, is_intact, paths_in, unique_name
from eegframe.store.ledger import Ledger
from eegframe.store.merging import rewrite
from eegframe.store.parts import read_part
from eegframe.store.store import Store


def repair(store: Store, task_ids: Container[str], *, thorough: bool = False) -> Ledger:
    """Check every batch and these tasks' artifacts, log what is damaged, and return the ledger of the rest.

    Batches are always read whole. Artifacts are large, so they are checked as `files.is_intact` says.
    """
    damaged = []
    for batch in open_batches(store, thorough=True, remember=True):
        damaged += batch.damaged
        with suppress(FileNotFoundError):  # another executor is repairing or merging it
            if batch.damaged:
                _set_aside(store, batch)
            else:
                damaged += _withdraw_damaged_artifacts(store, batch, task_ids, thorough)
    _name(damaged)
    return Ledger(store)


def drop_damaged_states(store: Store, task_ids: Container[str]) -> None:
    """Delete these tasks' saved states if they are damaged. They are zip files, which have checksums."""
    for path in paths_in(store.states):
        with suppress(FileNotFoundError):  # another worker has just finished it
            if path.name in task_ids and not _is_whole_zip(patiently(path.read_bytes)):
                delete(path)
                _name([path])


def _is_whole_zip(content: bytes) -> bool:
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # a garbled header raises nearly anything
        return False


def _name(damaged: list[Path]) -> None:
    if damaged:
        logging.getLogger("eegframe").warning(
            "Damaged or missing, and to be computed again: %s.", listing(dict.fromkeys(damaged), limit=5)
        )


def _set_aside(store: Store, batch: Batch) -> None:
    """Move a damaged batch out of the way, after saving the tasks that have no rows in its damaged parts."""
    lost = {path.stem for path in batch.damaged}
    if lost.isdisjoint({"manifest", "receipts"}):
        receipts = read_part(batch, "receipts", columns=["task_id", "tables"]).to_pylist()
        saved = {receipt["task_id"] for receipt in receipts if lost.isdisjoint(receipt["tables"])}
        readable = replace(batch, seals={table: seal for table, seal in batch.seals.items() if table not in lost})
        rewrite(store, [readable], lambda task_id, _: task_id in saved)
    rename(batch.folder, store.damaged / f"{batch.name}.{unique_name()}")  # a backup may bring it back


def _withdraw_damaged_artifacts(store: Store, batch: Batch, task_ids: Container[str], thorough: bool) -> list[Path]:
    receipts = read_part(batch, "receipts", columns=["task_id", "attempt", "artifacts"]).to_pydict()
    damaged = {}
    for task_id, attempt, seals in zip(*receipts.values(), strict=True):
        for sealed in seals if task_id in task_ids else ():
            path = store.artifact_path(task_id, attempt, sealed["name"])
            if not is_intact(path, sealed, thorough=thorough, remember=True):
                damaged[path] = task_id
    if lost := set(damaged.values()):
        rewrite(store, [batch], lambda task_id, _: task_id not in lost)
    return list(damaged)
