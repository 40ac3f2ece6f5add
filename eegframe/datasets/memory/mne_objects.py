"""Recordings that are held as MNE's Raw and Epochs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import mne
import numpy as np

from eegframe.datasets.find.manifests import FOLDER
from eegframe.datasets.memory.held import Held, HeldRecording, as_names, as_text
from eegframe.datasets.read.contents import Contents
from eegframe.datasets.read.formats.from_mne import from_epochs, from_raw
from eegframe.datasets.read.formats.saved import save_contents
from eegframe.errors import InputError, counted, located, suggest


class HeldObjects(Held):
    """Each participant's Raw or Epochs, or a list or a dictionary of them, one for each session."""

    def __init__(self, participants: Any) -> None:
        if not isinstance(participants, Mapping) or not participants:
            found = "an empty one" if isinstance(participants, Mapping) else type(participants).__name__
            raise InputError(
                f"from_mne takes a dictionary from each participant to their Raw or Epochs, but found {found}. "
                "Write {'s01': epochs, ...}."
            )
        self._objects = [each for name, own in participants.items() for each in _sessions(as_text(name), own)]
        for fields, recording in self._objects:
            with located("/".join(fields.values())):
                _check(recording)

    def __repr__(self) -> str:
        n_participants = len({fields["participant"] for fields, _ in self._objects})
        return f"<{counted(len(self._objects), 'MNE object')} of {counted(n_participants, 'participant')}>"

    def recordings(self, column: str | None) -> Iterator[HeldRecording]:
        for fields, recording in self._objects:
            with located("/".join(fields.values())):
                converted = _convert(recording, column)
            yield HeldRecording(fields, *converted)


def memory_recording(raw_or_epochs: Any, cache: Path) -> Path:
    """Save a Raw or Epochs below `cache`, as a file that `new_recordings` reads."""
    _check(raw_or_epochs)
    contents, span = _convert(raw_or_epochs, None)
    return save_contents(contents, cache / FOLDER, span is not None)


def _sessions(participant: str, own: Any) -> list[tuple[dict[str, str], Any]]:
    """Return the fields of each of a participant's objects, with the object."""
    if isinstance(own, list | tuple):  # padded, because recordings are ordered by name
        own = {str(number).zfill(len(str(len(own)))): each for number, each in enumerate(own, 1)}
    if not isinstance(own, Mapping):
        return [({"participant": participant}, own)]
    if not own:
        raise InputError(f"{participant} has no Raw or Epochs. Give some, or leave the participant out.")
    return [({"participant": participant, "session": as_text(session)}, each) for session, each in own.items()]


def _check(recording: Any) -> None:
    if not isinstance(recording, mne.io.BaseRaw | mne.BaseEpochs):
        raise InputError(
            f"expected MNE's Raw or Epochs, but found {type(recording).__name__}. Read a file with "
            "`mne.io.read_raw`, and give arrays to `from_arrays`."
        )


def _convert(recording: Any, column: str | None) -> tuple[Contents, tuple[float, float] | None]:
    """Return an object's contents and the span of its epochs. Whatever would alter the object is done to a copy."""
    with mne.use_log_level("ERROR"):
        if isinstance(recording, mne.io.BaseRaw):
            if column:
                raise InputError("`labels.column` names metadata, which a Raw lacks. Name annotations in `events`.")
            return from_raw(recording.copy()), None
        epochs = recording if recording.preload else recording.copy().load_data()  # loading drops bad epochs
        if not len(epochs):
            raise InputError("all of its epochs were dropped. Loosen `reject`, or leave it out.")
        names = _metadata(epochs, column) if column else None
        contents = from_epochs(epochs, names=names)
    # Only an epoch's own event is a trial, so the triggers within it must give none.
    contents.microvolts[np.array(epochs.get_channel_types()) == "stim"] = 0
    if n_missing := (names or []).count([]):
        contents.remarks.append(f"{column} is missing for {counted(n_missing, 'epoch')}, left out for that.")
    if epochs.tmin > 0:
        contents.remarks.append(f"its epochs start {epochs.tmin:g} s after their events; `offset` counts from there.")
    return contents, (min(float(epochs.tmin), 0.0), len(epochs.times) / contents.sfreq)


def _metadata(epochs: Any, column: str) -> list[list[str]]:
    """Return each epoch's event names: its value in a column of the metadata, or none if that is missing."""
    if epochs.metadata is None:
        raise InputError(f"`labels.column` names {column!r}, but its epochs have no metadata. Set `epochs.metadata`.")
    if column not in epochs.metadata:
        choices = suggest(column, map(str, epochs.metadata))
        raise InputError(f"`labels.column`: its metadata has no column {column!r}. {choices}")
    return [[name] if name else [] for name in as_names(epochs.metadata[column])]
