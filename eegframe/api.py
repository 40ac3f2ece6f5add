"""The commands as Python functions. Each imports what it needs when called, so that all start quickly.

`store` is a folder; by default `$EEGFRAME_STORE`, else `./results`. `study` limits a command to one of its studies.
Bad input raises `InputError`.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eegframe.errors import InputError
from eegframe.results import Results
from eegframe.store.files import writing_to
from eegframe.store.store import Store

if TYPE_CHECKING:
    import polars as pl
    from numpy.typing import ArrayLike

    from eegframe.executor.execute import Summary
    from eegframe.executor.status import Status
    from eegframe.exporting.exported import ExportedModel
    from eegframe.planner.loading import Spec
    from eegframe.planner.summary import Plan
    from eegframe.statistics.advise import Advice
    from eegframe.statistics.comparisons import Side
    from eegframe.store.cleaning import Cleaning

Folder = str | Path | None


def _store(folder: Folder, create: bool = False, data_folders: Sequence[Path] = ()) -> Store:
    if named := folder or os.environ.get("EEGFRAME_STORE"):
        return Store(named, create)
    default = Path("results").resolve()
    if inside := next(filter(default.is_relative_to, data_folders), None):
        raise InputError(f"The default store, {default}, would lie in the data folder {inside}. Name one with --store.")
    return Store(default, create)


def plan(spec: Spec, store: Folder = None, *, progress: bool = True) -> Plan:
    """Check a spec with its data and checkpoints, and write its task table.

    `spec` is a YAML file, the name of a bundled spec, or the same content as a dictionary. It replaces the plan of the
    same study, and is refused if a different study has its `name` in the store.
    """
    from eegframe.datasets.memory.saving import held_datasets, save_dataset
    from eegframe.planner.loading import load_spec

    # Data from memory is saved in the store, which is made only once the rest of the spec is known to be valid.
    held = held_datasets(spec)
    stand_in = {"source": "simulated", "segments": {"length": 1}}
    study = load_spec(_with_datasets(spec, dict.fromkeys(held, stand_in)))

    from eegframe.planner.plan import plan_study

    roots = [dataset.root for dataset in study.datasets.values() if dataset.root]
    opened = _store(store, create=True, data_folders=roots)
    if held:
        with writing_to(opened.root):
            saved = {name: save_dataset(name, dataset, opened.cache) for name, dataset in held.items()}
        study = load_spec(_with_datasets(spec, saved))
    return plan_study(study, opened, progress)


def _with_datasets(spec: Spec, datasets: dict[str, Any]) -> Spec:
    return {**spec, "datasets": {**spec["datasets"], **datasets}} if datasets and isinstance(spec, Mapping) else spec


def from_mne(recordings: Mapping[Any, Any], /, **keys: Any) -> dict[str, Any]:
    """Make a dataset of MNE objects, to put under `datasets` in a spec that is a dictionary.

    The objects are neither copied nor changed: each `plan` reads them as they are then.

    Parameters
    ----------
    recordings
        Each participant's Epochs or Raw, or a list or a dictionary of them, one for each `session`.
    keys
        Any keys of a dataset. By default an epoch is one segment, labelled by its event's name; `labels.column` names a
        column of its metadata instead. A Raw needs `labels` and `segments`. `participants` may be a data frame.
    """
    from eegframe.datasets.memory.held import KEY
    from eegframe.datasets.memory.mne_objects import HeldObjects

    return keys | {KEY: HeldObjects(recordings)}


def from_arrays(
    x: ArrayLike,
    y: ArrayLike,
    participants: ArrayLike,
    *,
    ch_names: Sequence[str],
    sfreq: float,
    sessions: ArrayLike | None = None,
    participants_table: Any = None,
    **keys: Any,
) -> dict[str, Any]:
    """Make a dataset of arrays, to put under `datasets` in a spec that is a dictionary.

    Parameters
    ----------
    x
        (n_segments, n_channels, n_times), in µV unless `unit` says otherwise. Each row is one trial.
    y, participants, sessions
        (n_segments,): each row's label or number, whose it is, and from which session.
    ch_names, sfreq
        The name of each channel, and the sampling rate in Hz.
    participants_table
        The dataset's key `participants`: a data frame or a file of further fields.
    keys
        Any other keys of a dataset, such as `split`, or `labels={"kind": "regression"}`.
    """
    from eegframe.datasets.memory.held import KEY
    from eegframe.datasets.memory.segment_arrays import HeldArrays

    table = {} if participants_table is None else {"participants": participants_table}
    return keys | table | {KEY: HeldArrays(x, y, participants, sessions, ch_names, sfreq)}


def execute(
    store: Folder = None,
    *,
    study: str | None = None,
    device: str = "auto",
    workers: int | None = None,
    where: str | None = None,
    shard: tuple[int, int] | None = None,
    slurm: Mapping[str, Any] | bool = False,
    progress: bool = True,
) -> Summary:
    """Run what is pending, and try again what failed. The result's `ok` says whether all went well.

    It refuses to start if labels, events or a participants table have changed since the plan.

    Parameters
    ----------
    device
        `auto`, `cpu` or `cuda`.
    where
        An SQL condition on the `tasks` view. The tasks that meet it run, with their parents.
    shard
        (i, n): do the i-th of n shares of the work. Count from 0 or from 1.
    slurm
        True, or the options in docs/clusters.md, to submit the work to Slurm.
    """
    from eegframe.executor.execute import execute

    return execute(_store(store), study, where, shard, device=device, workers=workers, slurm=slurm, progress=progress)


def report(store: Folder = None, *, study: str | None = None, formats: Sequence[str] = ()) -> Path:
    """Write `report.html` in the store, and each figure in `formats`: svg, png or pdf."""
    from eegframe.reporting.page import write_report

    return write_report(_store(store), study, (formats,) if isinstance(formats, str) else tuple(formats))


def run(
    spec: Spec, store: Folder = None, *, device: str = "auto", workers: int | None = None, progress: bool = True
) -> Results:
    """Plan, execute and report one study, and open its results."""
    planned, summary, _ = run_steps(spec, store, device=device, workers=workers, progress=progress)
    if not summary.ok:
        logging.getLogger("eegframe").warning("%s", summary)
    return open(store, study=planned.study)


def run_steps(spec: Spec, store: Folder, *, progress: bool = True, **options: Any) -> Iterator[Any]:
    """Yield the results of `plan`, `execute` and `report`, each as soon as it is there."""
    yield (planned := plan(spec, store, progress=progress))
    yield execute(store, study=planned.study, progress=progress, **options)
    yield report(store, study=planned.study)


def open(store: Folder = None, *, study: str | None = None) -> Results:
    """Open a store for SQL, charts and advice."""
    return Results(_store(store), study)


def sql(query: str | Path, store: Folder = None, *, study: str | None = None, **frames: Any) -> pl.DataFrame:
    """Run SQL text, a `.sql` file or a bundled query. It can read `frames`, of Polars or pandas, as tables."""
    return open(store, study=study).sql(query, **frames)


def advise(store: Folder = None, *, study: str | None = None, **settings: Any) -> Advice:
    """Whom to recruit and which electrodes to keep. `settings` override the spec's `advice` section."""
    return open(store, study=study).advise(**settings)


def export(
    condition: Side,
    output: str | Path,
    store: Folder = None,
    *,
    study: str | None = None,
    device: str = "auto",
    progress: bool = True,
) -> ExportedModel:
    """Fit a condition, such as `"model=tangent_space"`, on all participants, and write it to the new folder `output`.

    Axes that are not named take their plainest value, such as the full cap. The export needs no store.
    """
    from eegframe.exporting.writer import write_export

    write_export(_store(store), study, condition, Path(output).expanduser().resolve(), device, progress)
    return load(output)


def load(folder: str | Path) -> ExportedModel:
    """Open an exported model, to `predict` with it. If it holds a user's own code, predicting runs that code."""
    from eegframe.exporting.exported import ExportedModel

    return ExportedModel(Path(folder).expanduser().resolve())


def status(store: Folder = None, *, study: str | None = None) -> Status:
    """Progress, failures and their causes."""
    from eegframe.executor.status import status

    return status(_store(store), study)


def clean(store: Folder = None) -> Cleaning:
    """Find the results that no current plan uses. Nothing is removed until you call `apply()` on the answer."""
    from eegframe.store.cleaning import plan_cleaning

    return plan_cleaning(_store(store))


def init(folder: str | Path, spec: str | Path = "study.yaml") -> str:
    """Look at a data folder, write a starter spec, and return what was found.

    The spec has been planned once, unless it has a blank (`???`) for something that only you know.
    """
    import tempfile

    from eegframe.datasets.init.starter import Workshop, inspect_folder
    from eegframe.identity import digest

    path = Path(spec).expanduser()
    if path.exists():
        raise InputError(f"{path} exists already. Move it, or give the new spec another name with --output.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        store = Store(scratch, create=True)

        def try_out(text: str) -> None:
            draft = store.cache / f"{digest(text)}.yaml"  # each is a study of its own
            draft.write_text(text, encoding="utf-8")
            try:
                plan(draft, store.root, progress=False)
            except InputError as error:
                raise InputError(str(error).split(": ", 2)[-1]) from None  # without the place in the draft

        starter = inspect_folder(Path(folder).expanduser().resolve(), Workshop(store.cache, try_out))
    path.write_text(starter.draft.text(path.resolve().parent), encoding="utf-8")
    return starter.findings


def schema() -> dict[str, Any]:
    """The spec's JSON Schema, for editors."""
    from eegframe.planner.loading import json_schema

    return json_schema()
