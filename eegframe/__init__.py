"""Does an EEG model survive a smaller cap, and does it need more participants or more data from each?"""

from eegframe.api import (
    advise,
    clean,
    execute,
    from_arrays,
    from_mne,
    init,
    open,
    plan,
    report,
    run,
    schema,
    sql,
    status,
)
from eegframe.errors import InputError
from eegframe.results import Results

__all__ = [
    "InputError",
    "Results",
    "advise",
    "clean",
    "execute",
    "from_arrays",
    "from_mne",
    "init",
    "open",
    "plan",
    "report",
    "run",
    "schema",
    "sql",
    "status",
]
