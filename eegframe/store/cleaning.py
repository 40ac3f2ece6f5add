"""`eegframe clean`: the only code that deletes results."""

from dataclasses import dataclass
from pathlib import Path

from eegframe.datasets.find.manifests import unused_files
from eegframe.errors import InputError
from eegframe.store.batches import Batch, batch_names, open_batches
from eegframe.store.claims import all_claims, live_workers
from eegframe.store.files import delete, is_older, names_in, paths_in, shelved_in, writing_to
from eegframe.store.ledger import Ledger
from eegframe.store.merging import bundles, delete_retired, rewrite, verified
from eegframe.store.owners import owner_lists, owners
from eegframe.store.parts import read_part
from eegframe.store.store import GRACE_SECONDS, Store


@dataclass(frozen=True, repr=False)
class Cleaning:
    """What cleaning a store would do.

    Attributes
    ----------
    unused
        The ids of the ended tasks that no current plan has.
    owners
        How many of them each study once planned. None stands for plans that the store no longer knows.
    studies
        The studies that have a plan now.
    files
        The unused tasks' artifacts, and what killed workers and earlier plans have left behind.
    retired
        Batches that have been merged into others.
    bundles
        The batches to rewrite, each bundle as one.
    """

    store: Store
    unused: frozenset[str]
    owners: dict[str | None, int]
    studies: list[str]
    files: list[Path]
    retired: list[Path]
    n_bytes: int
    bundles: list[list[Batch]]

    @property
    def empty(self) -> bool:
        return not (self.unused or self.files or self.retired or self.bundles)

    def __repr__(self) -> str:
        merged = [bundle for bundle in self.bundles if len(bundle) > 1]
        n_files = len(self.files) + len(self.retired)
        lines = {
            f"Results of tasks that no current plan uses, to delete: {len(self.unused):,}": self.unused,
            **{f"  {count:,} {self._whose(study)}": count for study, count in self.owners.items()},
            f"Unused files and folders to delete: {n_files:,} ({self.n_bytes / 1e6:,.1f} MB)": n_files,
            f"Small batches to merge: {sum(map(len, merged)):,} into {len(merged):,}": merged,
        }
        return "\n".join(line for line, applies in lines.items() if applies) or "Nothing to clean."

    def _whose(self, study: str | None) -> str:
        if study is None:
            return "from plans that the store no longer knows"
        if study in self.studies:
            return f"from earlier plans of the study {study!r}"
        return f"from the study {study!r}, which has no plan now"

    def apply(self) -> None:
        """Delete what was shown, except what a plan has come to need since, and merge."""
        with writing_to(self.store.root):
            self.store.make_folders()
            now = plan_cleaning(self.store)
            unused = now.unused & self.unused
            # Files first, since on a full disk nothing can be rewritten. Should a later plan want a task whose
            # receipt outlived its artifacts, `execute` sees that they are missing.
            for path in set(now.files) & set(self.files):
                delete(path)
            delete_retired(self.store, 0)
            for bundle in now.bundles:
                rewrite(self.store, verified(self.store, bundle), lambda task_id, _: task_id not in unused)
            delete_retired(self.store, 0)


def plan_cleaning(store: Store) -> Cleaning:
    _refuse_beside_workers(store)
    planned = {task for plan in store.plans() for task in plan.read("tasks", ["task_id"])["task_id"].to_pylist()}
    batches = open_batches(store)
    if damaged := [path for batch in batches for path in batch.damaged]:
        raise InputError(f"{damaged[0]} is damaged. Run `eegframe execute`, which repairs the store, before cleaning.")
    ledger = Ledger(store, batches)
    unused = frozenset(ledger.done.keys() | ledger.failed.keys()) - planned
    # Keep the files of every receipt of a planned task: a duplicate is used if the first is lost.
    kept, stale = set(), set()
    for batch in batches:
        receipts = read_part(batch, "receipts", columns=["task_id", "attempt"]).to_pydict()
        kept |= {f"{task}.{attempt}" for task, attempt in zip(*receipts.values(), strict=True) if task in planned}
        stale |= {batch.name} if unused.intersection(receipts["task_id"]) else set()

    def is_kept(path: Path) -> bool:
        return ".".join(path.name.split(".")[:2]) in kept

    failures = ledger.rows("receipts", ledger.failed.keys() & planned).to_pylist()
    needed_logs = {Path(receipt["log"]).name for receipt in failures}
    unfinished = planned - ledger.done.keys()
    from_memory = unused_files(store.cache, [plan.spec for plan in store.plans()])
    files = [
        *(path for path in shelved_in(store.artifacts) if not is_kept(path)),
        *(path for path in paths_in(store.logs) if path.suffix == ".log" and path.name not in needed_logs),
        *(path for path in paths_in(store.states) if path.name not in unfinished),
        *(claim.path for claim in all_claims(store) if unfinished.isdisjoint(claim.task_ids)),
        *(path for path in paths_in(store.staging) if is_older(path, GRACE_SECONDS)),  # else a plan may be writing it
        *(path for path in from_memory if is_older(path, GRACE_SECONDS)),
        *store.replaced_plans(),
        *owner_lists(store),
        *paths_in(store.workers),
        *paths_in(store.damaged),
    ]
    retired = [store.batches / name for name in names_in(store.retired)]
    _refuse_beside_workers(store)
    if batch_names(store) != {batch.name for batch in batches}:
        return plan_cleaning(store)  # a worker came and went meanwhile
    rewritten = [bundle for bundle in bundles(batches) if len(bundle) > 1 or bundle[0].name in stale]
    studies = [plan.study for plan in store.plans()]
    whose = owners(store, unused) if unused else {}
    return Cleaning(store, unused, whose, studies, files, retired, sum(map(_size, files + retired)), rewritten)


def _refuse_beside_workers(store: Store) -> None:
    if live_workers(store):
        raise InputError(
            f"An executor is at work in {store.root}. Clean when it has ended; it merges small batches by itself."
        )


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
