"""Does an EEG model survive a smaller cap, and does it need more participants or more data from each?"""

from eegframe.api import (
    advise,
    clean,
    execute,
    export,
    from_arrays,
    from_mne,
    init,
    load,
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
    "export",
    "from_arrays",
    "from_mne",
    "init",
    "load",
    "open",
    "plan",
    "report",
    "run",
    "schema",
    "sql",
    "status",
]
