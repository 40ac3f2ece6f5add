"""Phrases that progress, summaries and `status` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from eegframe.errors import counted

STAGES = ("prepare", "embed", "fit", "tune", "score", "compare")


def duration(seconds: float) -> str:
    for unit, size, limit in (("s", 1, 90), ("min", 60, 90), ("h", 3600, 48)):
        if seconds < size * limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"


@dataclass(frozen=True)
class Failure:
    """The tasks of one stage that failed for one reason. `example` and `log` are of one of them."""

    stage: str
    n_tasks: int
    example: str
    reason: str
    log: Path | None

    def __str__(self) -> str:
        lines = [self.reason, *([f"log: {self.log}"] if self.log else [])]
        such_as = f" ({'such as ' if self.n_tasks > 1 else ''}{self.example})" if self.example else ""
        tasks = counted(self.n_tasks, f"{self.stage} task")
        return f"{tasks} failed{such_as}:\n" + indent("\n".join(lines), "  ")


def list_failures(failures: Sequence[Failure], limit: int = 10) -> list[str]:
    lines = [str(failure) for failure in failures[:limit]]
    if len(failures) > limit:
        query = "SELECT stage, reason, log FROM tasks WHERE status = 'failed'"
        lines.append(f'And {counted(len(failures) - limit, "more cause")}. All of them: eegframe sql "{query}"')
    return [*lines, "The next `eegframe execute` tries failed tasks again."] if failures else []
