"""A store's folders, its format version and the current plan of each study."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eegframe.errors import InputError, suggest
from eegframe.identity import digest
from eegframe.store.files import delete, is_unique_name, staged, unique_name, writing_to

if TYPE_CHECKING:
    import pyarrow as pa

    from eegframe.store.snapshot import Snapshot

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Plan:
    """A study's plan: its resolved spec, and a folder of tables that never changes."""

    study: str
    folder: Path
    spec: dict[str, Any]

    def read(self, table: str, columns: list[str] | None = None) -> "pa.Table":
        import pyarrow as pa
        import pyarrow.parquet as pq

        path = self.folder / f"{table}.parquet"
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                return file.read(columns or [name for name in file.schema_arrow.names if name != "study"])
        except (OSError, pa.ArrowInvalid) as error:
            raise damaged_plan(path) from error


def damaged_plan(path: Path) -> InputError:
    return InputError(f"{path}, part of a plan, is damaged. Run `eegframe plan` on its spec again; no result is lost.")


class Store:
    """A folder of plans and results. docs/store.md describes it."""

    def __init__(self, root: str | Path, create: bool = False) -> None:
        self.root = Path(root).expanduser().resolve()
        self.artifacts = self.root / "artifacts"
        self.batches = self.root / "batches"
        self.cache = self.root / "cache"
        self.claims = self.root / "claims"
        self.damaged = self.root / "damaged"
        self.empty = self.root / "empty"
        self.logs = self.root / "logs"
        self.plan_folders = self.root / "plans"
        self.retired = self.root / "retired"
        self.staging = self.root / "staging"
        self.states = self.root / "states"
        self.workers = self.root / "workers"
        marker = self.root / "eegframe.json"
        if marker.is_file():
            self._check_format(marker)
        elif not create:
            raise InputError(f"There is no store at {self.root}. Run `eegframe plan SPEC`, or name one with --store.")
        if create:
            with writing_to(self.root):
                self._create(marker)

    def _check_format(self, marker: Path) -> None:
        try:
            version = int(json.loads(marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f'{marker} is damaged. It should hold {{"format": {FORMAT_VERSION}}}.') from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"The store {self.root} has format {version}, and this eegframe reads formats up to "
                f"{FORMAT_VERSION}. Upgrade eegframe, or use another store."
            )

    def _create(self, marker: Path) -> None:
        if not marker.is_file():
            # `clean` deletes what it does not know in these folders, so they must be ours from the start.
            for folder in self._folders():
                foreign = folder.is_dir() and not all(is_unique_name(path.name) for path in folder.iterdir())
                if foreign and not marker.is_file():  # unless another process has made the store meanwhile
                    raise InputError(
                        f"{self.root} is not a store, and its folder {folder.name!r} is in the way of making it one. "
                        "Name a new folder with --store."
                    )
            self.staging.mkdir(parents=True, exist_ok=True)
            self.write_text(marker, json.dumps({"format": FORMAT_VERSION}) + "\n")
        self.make_folders()

    def _folders(self) -> list[Path]:
        results = [self.artifacts, self.batches, self.damaged, self.empty, self.plan_folders, self.retired]
        return [*results, self.cache, self.claims, self.logs, self.staging, self.states, self.workers]

    def make_folders(self) -> None:
        """Make the folders that writers need; a copy of a store may have dropped the empty ones."""
        for folder in self._folders():
            folder.mkdir(exist_ok=True)

    def write_text(self, path: Path, text: str) -> None:
        with staged(self.staging, path) as draft:
            draft.write_text(text, encoding="utf-8")

    def artifact_path(self, task_id: str, attempt: str, name: str) -> Path:
        return self.artifacts.joinpath(task_id[:2], f"{task_id}.{attempt}.{name}")

    def plans(self, study: str | None = None) -> list[Plan]:
        """Return the current plan of one study, or of each in the order of their names."""
        plans = sorted(map(self._read_pointer, self.plan_folders.glob("*.json")), key=lambda plan: plan.study)
        if not plans:
            raise InputError(f"The store {self.root} has no plan yet. Run `eegframe plan SPEC`.")
        chosen = [plan for plan in plans if study in (None, plan.study)]
        if not chosen:
            advice = suggest(str(study), [plan.study for plan in plans])
            raise InputError(f"The store {self.root} has no study {study!r}. {advice}")
        return chosen

    def studies(self) -> list[str]:
        return sorted(self._read_pointer(pointer).study for pointer in self.plan_folders.glob("*.json"))

    def _read_pointer(self, pointer: Path) -> Plan:
        try:
            content = json.loads(pointer.read_bytes())
            return Plan(content["study"], self.plan_folders / content["folder"], content["spec"])
        except (ValueError, KeyError, TypeError) as error:
            raise damaged_plan(pointer) from error

    def write_plan(self, study: str, spec: Mapping[str, Any], tables: Mapping[str, "pa.Table"]) -> None:
        """Make `tables`, which are those of `schema.PLAN_TABLES`, the study's current plan, all at once."""
        from eegframe.store.claims import live_workers
        from eegframe.store.plans import write_plan_tables, write_support_files

        pointer = self.plan_folders / f"{digest(study)}.json"
        folder = self.plan_folders / unique_name()
        try:
            previous = self._read_pointer(pointer).folder
        except (FileNotFoundError, InputError):
            previous = None
        with writing_to(self.root):
            write_support_files(self)
            with staged(self.staging, folder) as draft:
                write_plan_tables(draft, study, tables)
            self.write_text(pointer, json.dumps({"study": study, "folder": folder.name, "spec": spec}, indent=1))
        if previous and previous.parent == self.plan_folders and not live_workers(self):
            delete(previous)

    def done(self) -> set[str]:
        """Return the ids of all finished tasks, whichever study planned them."""
        from eegframe.store.ledger import Ledger

        return set(Ledger(self).done)

    def snapshot(self, study: str | None = None) -> "Snapshot":
        from eegframe.store.snapshot import Snapshot

        return Snapshot(self, study)
