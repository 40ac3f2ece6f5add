"""Does an EEG model survive a smaller cap, and does it need more participants or more data from each?"""

from importlib import import_module

# Python binds a subpackage to its name on first import. Do that now, so that the function `report` stays in its place.
import_module("eegframe.report")

from eegframe.api import advise, clean, execute, init, open, plan, report, run, schema, sql, status  # noqa: E402
from eegframe.errors import InputError  # noqa: E402
from eegframe.results import Results  # noqa: E402

__all__ = [
    "InputError",
    "Results",
    "advise",
    "clean",
    "execute",
    "init",
    "open",
    "plan",
    "report",
    "run",
    "schema",
    "sql",
    "status",
]
