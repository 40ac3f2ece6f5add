"""Collects the results of a worker's tasks, and commits them to the store every few seconds."""

import json
import platform
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from eegframe.identity import version_of
from eegframe.store.claims import Claimant
from eegframe.store.files import delete, paths_in
from eegframe.store.parts import commit_batch
from eegframe.store.receipts import Ending, batch_tables
from eegframe.store.store import Store

_MOST_BYTES_HELD = 64 << 20


@dataclass
class _Claimed:
    """A claimed batch, and its results that are not yet committed."""

    path: Path
    endings: list[Ending] = field(default_factory=list)
    finished: bool = False


class Recorder:
    """Claims batches, and commits their results before it releases the claims.

    A thread commits and updates the heartbeat every `interval` seconds, so that neither waits for a long task.
    """

    def __init__(self, store: Store, name: str, device: str, interval: float, log: str | None = None) -> None:
        self.claimant = Claimant(store, name, log)
        self.lock = threading.RLock()
        self._store, self._device, self._interval = store, device, interval
        self._claimed: list[_Claimed] = []
        self._n_bytes, self._committed = 0, time.monotonic()
        self._closed = threading.Event()
        threading.Thread(target=self._commit_regularly, daemon=True).start()

    def _commit_regularly(self) -> None:
        while not self._closed.wait(self._interval):
            # `add` meets the same error soon, in the thread that can report it.
            with self.lock, suppress(OSError):
                if not self._closed.is_set():
                    self.claimant.beat()
                    self.commit()

    def begin(self, topic: str, task_ids: list[str]) -> bool:
        """Claim a batch, and tell whether that succeeded."""
        with self.lock:
            if path := self.claimant.claim(topic, task_ids):
                self._claimed.append(_Claimed(path))
        return path is not None

    def add(self, ending: Ending) -> None:
        with self.lock:
            self._claimed[-1].endings.append(ending)
            self._n_bytes += sum(rows.get_total_buffer_size() for rows in ending.rows.values())
            if self._n_bytes > _MOST_BYTES_HELD or time.monotonic() - self._committed > 2 * self._interval:
                self.commit()

    def finish(self) -> None:
        with self.lock:
            self._claimed[-1].finished = True

    def commit(self) -> None:
        with self.lock:
            for claimed in self._claimed:
                # The tasks of a batch do most of their work together, so its time is divided equally.
                seconds = sum(ending.seconds for ending in claimed.endings)
                for ending in claimed.endings:
                    ending.seconds = seconds / len(claimed.endings)
            if endings := [ending for claimed in self._claimed for ending in claimed.endings]:
                commit_batch(self._store, batch_tables(endings, self.claimant.name, self._device, _versions()))
                done = {ending.task_id for ending in endings if ending.reason is None}
                for state in (path for path in paths_in(self._store.states) if path.name in done):
                    with suppress(PermissionError):  # open elsewhere; `clean` deletes it
                        delete(state)
            released = [claimed for claimed in self._claimed if claimed.finished]
            self._claimed = [_Claimed(claimed.path) for claimed in self._claimed if not claimed.finished]
            for claimed in released:
                self.claimant.release(claimed.path)
            self._n_bytes, self._committed = 0, time.monotonic()

    def close(self, *, release: bool = True) -> None:
        """Commit, and remove the heartbeat. Without `release`, tasks that were running then show as failed."""
        with self.lock:
            self._closed.set()
            try:
                self.commit()
            finally:
                self.claimant.leave(release=release)


def write_log(store: Store, task_id: str, attempt: str, text: str) -> str:
    """Write the log of a failure, and return its path relative to the store."""
    path = store.logs / f"{task_id}.{attempt}.log"
    path.write_text(text, encoding="utf-8", errors="replace")
    return path.relative_to(store.root).as_posix()


def record_failure(store: Store, task_id: str, attempt: str, device: str, reason: str, output: str) -> None:
    """Commit the failure of a task that killed its worker."""
    ending = Ending(task_id, reason=reason, log=write_log(store, task_id, attempt, f"{output}\n{reason}\n".lstrip()))
    commit_batch(store, batch_tables([ending], attempt, device, _versions()))


def _versions() -> str:
    packages = ["eegframe", "torch", "numpy", "scipy", "mne"]
    packages += [extra for extra in ("braindecode", "moabb") if extra in sys.modules]
    packages += ["pyriemann"] * ("pyriemann" in sys.modules) + ["scikit-learn"] * ("sklearn" in sys.modules)
    return json.dumps({"python": platform.python_version(), **{name: version_of(name) for name in packages}})
