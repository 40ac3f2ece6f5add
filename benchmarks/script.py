"""How a timed script takes its settings and hands back its result. It imports nothing that would add to its time."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def main(study: Callable[[dict[str, Any]], list[float]]) -> None:
    """Run `study` on the JSON file named on the command line, and write its AUROCs and time beside that."""
    path = Path(sys.argv[1])
    start = time.perf_counter()
    aurocs = study(json.loads(path.read_text()))
    result = {"aurocs": aurocs, "seconds_after_imports": time.perf_counter() - start}
    path.with_name("result.json").write_text(json.dumps(result))
