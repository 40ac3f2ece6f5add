"""The Slurm jobs that were submitted for a store, and which of them are still in the queue."""

import subprocess
from pathlib import Path

from eegframe.errors import InputError, counted
from eegframe.identity import digest
from eegframe.store.store import Store


def slurm_logs(store: Store) -> Path:
    return store.logs / "slurm"


def job_name(store: Store) -> str:
    return f"eegframe-{digest(str(store.root))[:8]}"


def queued_jobs(store: Store) -> dict[str, str]:
    """Return the state of each of the store's jobs that has not ended, by id (`12`, or `12_3` in an array)."""
    command = ["squeue", "--noheader", "--array", f"--name={job_name(store)}", "--format=%i %T"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout
    except FileNotFoundError:
        raise InputError("Slurm's commands are not on this machine. Use --slurm on a cluster's login node.") from None
    except subprocess.SubprocessError as error:
        raise InputError(f"Slurm does not answer: {getattr(error, 'stderr', None) or error}".strip()) from None
    return dict(map(str.split, listed.splitlines()))


def describe_queue(store: Store) -> str | None:
    if not slurm_logs(store).is_dir():
        return None
    try:
        states = list(queued_jobs(store).values())
    except InputError:  # such as a copy of the store on a laptop
        return f"Slurm's logs are in {slurm_logs(store)}."
    if not states:
        return f"No Slurm job is left; `eegframe execute --slurm` submits the rest. Logs: {slurm_logs(store)}"
    waiting = states.count("PENDING")
    return f"Slurm: {counted(len(states) - waiting, 'job')} running, {waiting:,} waiting. Logs: {slurm_logs(store)}"
