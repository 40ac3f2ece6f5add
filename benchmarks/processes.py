"""Whole studies, each side in a fresh process with nothing cached."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks.timing import Row

EEGFRAME = (sys.executable, "-m", "eegframe")
# Grids may share a task.
AUROCS = "SELECT DISTINCT task_id, value FROM scores WHERE metric = 'auroc' AND level = 'segment'"


@dataclass(frozen=True)
class Finished:
    """What a study's process reported, and what it took: from start to exit, and after its imports."""

    aurocs: list[float]
    seconds: float
    seconds_after_imports: float
    peak_bytes: int


def call(*command: str | Path) -> str:
    """Run a command, and return its output."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stdout}\n{result.stderr}")
    return result.stdout


def write_json(path: Path, content: Any) -> Path:
    """Write settings, or a spec: JSON is YAML."""
    path.write_text(json.dumps(content, indent=1))
    return path


def run_module(module: str, settings: dict[str, Any]) -> Finished:
    """Run a module that ends with `benchmarks.script.main`. Memory is the sum over the process and its children."""
    with TemporaryDirectory() as folder:
        path, peak_bytes, start = write_json(Path(folder, "settings.json"), settings), 0, time.perf_counter()
        process = psutil.Popen([sys.executable, "-m", module, path], stdout=sys.stderr)
        while process.poll() is None:
            if settings.get("watch_memory"):
                peak_bytes = max(peak_bytes, _resident_bytes(process))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise RuntimeError(f"{module} ended with status {process.returncode}.")
        return Finished(seconds=seconds, peak_bytes=peak_bytes, **json.loads(path.with_name("result.json").read_text()))


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0


def through_command_line(spec: dict[str, Any]) -> Finished:
    with TemporaryDirectory() as folder:
        path, store = write_json(Path(folder, "study.yaml"), spec), ("--store", Path(folder, "store"))
        start = time.perf_counter()
        call(*EEGFRAME, "plan", path, *store)
        call(*EEGFRAME, "execute", "--device", "cpu", *store)
        found = json.loads(call(*EEGFRAME, "sql", AUROCS, "--format", "json", *store))
        seconds = time.perf_counter() - start
    return Finished([row["value"] for row in found], seconds, seconds, 0)


def through_python(spec: dict[str, Any], **settings: Any) -> Finished:
    with TemporaryDirectory() as store:
        return run_module("benchmarks.eegframe_script", {"spec": spec, "store": store, "query": AUROCS, **settings})


def study_rows(
    work: str, described: str, target: float, spec: dict[str, Any], script: str, settings: dict[str, Any], baseline: str
) -> Iterator[Row]:
    """Time a script between our two interfaces. The command line counts both sides' imports, and Python neither's."""
    command_line, theirs, python = through_command_line(spec), run_module(script, settings), through_python(spec)
    counts = [len(side.aurocs) for side in (command_line, theirs, python)]
    if len(set(counts)) > 1:
        raise RuntimeError(f"The sides did different work: they gave {counts} scores.")
    print(f"{work}: mean AUROC {sum(python.aurocs) / counts[0]:.3f}, the script's {sum(theirs.aurocs) / counts[0]:.3f}")
    yield Row(work, described, baseline, theirs.seconds, command_line.seconds, target, interface="command line")
    yield Row(work, described, baseline, theirs.seconds_after_imports, python.seconds_after_imports, target)
