"""What `from_mne` and `from_arrays` put into a dataset: the user's own objects, which are read anew by each plan."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from eegframe.datasets.lookalikes import clean_name
from eegframe.datasets.read.contents import Contents

KEY = "recordings"
"""The key of a dataset that holds them. No stored spec has it."""


class HeldRecording(NamedTuple):
    """One recording. If it is in epochs, `span` is each one's start from its event, and its length, in seconds."""

    fields: dict[str, str]
    contents: Contents
    span: tuple[float, float] | None


class Held(ABC):
    """Recordings in memory."""

    LABELS: str | None = None
    """What the user calls its events' names, if they may be measurements and not codes."""

    @abstractmethod
    def recordings(self, column: str | None) -> Iterator[HeldRecording]:
        """Convert one recording at a time, as it is now. `column` is `labels.column`."""


def as_text(value: Any) -> str:
    """Spell a label or an id. A whole number has no decimals, whatever its type."""
    return clean_name(f"{value:.15g}" if isinstance(value, float) else str(value))


def as_names(values: Iterable[Any]) -> list[str | None]:
    """Spell a column of labels or ids, with None for each that is missing. Text such as `none` is a name."""
    void = ("None", "nan", "inf", "-inf", "<NA>", "NaT")
    texts = ((value, as_text(value)) for value in values)
    return [None if not text or (text in void and not isinstance(value, str)) else text for value, text in texts]
