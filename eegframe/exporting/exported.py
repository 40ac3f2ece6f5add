"""An exported model, loaded to predict new recordings."""

import logging
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from mne import BaseEpochs

from eegframe.datasets.intake.new_recordings import NewRecording, new_recordings
from eegframe.datasets.signal.feasibility import check_preprocessing
from eegframe.datasets.signal.preprocessing import prepare
from eegframe.datasets.signal.recipes import read_signal
from eegframe.errors import InputError, counted, located
from eegframe.identity import file_sha256
from eegframe.measures.inputs.model_inputs import model_preprocessing
from eegframe.measures.inputs.prepare import MixedSignal, Setup
from eegframe.measures.registry import MEASURES
from eegframe.measures.scored_measure import ScoredMeasure
from eegframe.measures.scoring import Reading
from eegframe.models.card import read_card
from eegframe.models.external.user_code import UserCode
from eegframe.montages.cap import Cap
from eegframe.numerics.blocks import Blocks
from eegframe.numerics.metrics import decide
from eegframe.spec.datasets import Dataset
from eegframe.spec.targets import METRICS

WIDTH = 100


class ExportedModel:
    """A model that `eegframe export` wrote.

    Attributes
    ----------
    channels
        The channels that a recording needs.
    classes
        The labels, in the order of `probabilities`. A regression has none.
    score
        What its condition scored in the study: `metric`, `mean`, `low`, `high`, `chance` and any `caveats`.
    """

    def __init__(self, folder: Path) -> None:
        self.path, self._card = folder, read_card(folder)
        card, model = self._card, self._card.model_in(folder)
        self.channels, self.classes, self.score = card.channels, list(card.target.names), card.score
        damaged = [name for name, sha256 in card.files.items() if not _holds(folder / name, sha256)]
        damaged += [model.code.name] if model.code and UserCode(model.code).sha256 != model.code_sha256 else []
        if damaged:
            raise InputError(f"{folder}: {damaged[0]} is missing, or has changed. Copy or export the model again.")
        self._dataset = Dataset.model_validate(card.dataset, context={"folder": folder})
        measure = MEASURES[card.condition["measure"]].for_architecture(model.architecture)
        assert issubclass(measure, ScoredMeasure)
        self._measure, sfreq = measure, card.preprocess["sfreq"]
        n_times = round(self._dataset.segments.length * sfreq)
        setup = Setup("", model, sfreq, n_times, card.precision, card.preprocess["normalize"], False)
        cap = Cap.from_json(card.electrodes)
        self._reading = Reading(setup, cap, card.target, card.condition.get("pooling"), card.regions)

    def predict(self, recordings: Any, *, device: str = "auto") -> pl.DataFrame:
        """Return one row for each segment: `recording`, `onset`, `predicted` and `probabilities`.

        `recordings` is a file, MNE's Raw or Epochs, or a list of those. Each is checked, filtered and cut as the
        training data was. Rows of Epochs also have `epoch`, their index there.

        Notes on what had to be assumed go to the logger `eegframe`.
        """
        from eegframe.numerics.computing import chosen_device

        given = recordings if isinstance(recordings, list | tuple) else [recordings]
        if not given:
            raise InputError("There is no recording to predict. Name at least one.")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            checked = [self._checked(each, number, Path(cache)) for number, each in enumerate(given)]
            tables = [self._predicted(name, new, chosen_device(device)) for name, new in checked]
        return pl.concat(map(_with_epochs, tables, given, strict=True), how="diagonal")

    def _checked(self, given: Any, number: int, cache: Path) -> tuple[str, NewRecording]:
        if isinstance(given, str | Path):
            file, name = Path(given).expanduser(), str(given)
        else:
            from eegframe.datasets.memory.mne_objects import memory_recording

            file, name = memory_recording(given, cache), f"recording {number + 1}"
        try:
            [new], notes = new_recordings([file], self._dataset, self.channels, cache)
        except InputError as error:
            raise InputError(str(error).replace(str(file), name) + self._window_hint(given)) from None
        for note in notes:
            _warn(note.replace(str(file), name))
        return name, new

    def _window_hint(self, given: Any) -> str:
        """Say which span the model reads of each epoch, if `given` are Epochs that do not hold it."""
        start, length = self._dataset.segments.offset, self._dataset.segments.length
        if not isinstance(given, BaseEpochs):
            return ""
        step = 1.5 / given.info["sfreq"]
        if min(given.tmin, 0) < start + step and given.tmax - max(given.tmin, 0) > start + length - step:
            return ""
        return (
            f"\nThe model reads from {start:g} to {start + length:g} s after each event, and these epochs span "
            f"{given.tmin:g} to {given.tmax:g} s. Cut them with that `tmin` and `tmax`."
        )

    def _predicted(self, name: str, new: NewRecording, device: str) -> pl.DataFrame:
        setup, wanted, recording = self._reading.setup, self._card.preprocess, new.recording
        with located(name):
            check_preprocessing(setup.sfreq, tuple(wanted["band"]), self._dataset, [recording.sfreq])
        preprocessing, notes = model_preprocessing(setup.sfreq, wanted["band"], wanted["notch"], recording)
        if recording.sfreq < self._card.lowest_rate:
            notes.append(
                f"it has {recording.sfreq:g} Hz, and the training data had at least {self._card.lowest_rate:g}"
            )
        for note in notes:
            _warn(f"{name}: {note}")
        [prepared] = prepare(read_signal(recording.recipe), new.onsets, self._dataset.segments.length, [preprocessing])
        matrix = np.array(self._card.mixing)[:, [self.channels.index(channel) for channel in new.cap.names]]
        mixed = MixedSignal(lambda: prepared.segments, prepared.moments, matrix, setup)
        signal = Blocks([len(new.onsets)], (len(matrix), setup.n_times), lambda _, rows: mixed[rows])
        path, rows = self.path / self._measure.MODEL, np.arange(len(new.onsets))
        outputs = self._measure.outputs(path, self._reading, signal, rows, device)
        if not np.isfinite(outputs).all():
            raise InputError(f"{name}: the model's outputs are not finite. Check the recording's unit and channels.")
        return pl.DataFrame({"recording": name, "onset": new.onsets}).with_columns(
            predicted=pl.Series(self.classes).gather(decide(outputs)) if self.classes else outputs[:, 0],
            probabilities=pl.Series(outputs).arr.to_list() if self.classes else pl.lit(None, pl.List(pl.Float64)),
        )

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in self._lines())

    def _lines(self) -> Iterator[str]:
        card, score = self._card, self.score
        yield (
            f"{card.condition['model']}, fitted on {counted(card.n_segments, 'segment')} of "
            f"{counted(card.n_participants, 'participant')} of {card.condition['dataset']}"
        )
        yield f"It predicts {', '.join(self.classes) or 'a number'} from {self._dataset.segments.length:g} s segments."
        yield f"It needs {counted(len(self.channels), 'channel')}: {', '.join(self.channels)}."
        if score["mean"] is not None:
            interval = "" if score["low"] is None else f" ({score['low']:.3f} to {score['high']:.3f})"
            yield (
                f"{METRICS[score['metric']].title} in the study was {score['mean']:.3f}{interval} per "
                f"{score['level']}, on held-out data of {card.condition['test_dataset']}, with "
                f"{counted(round(score['n_train_participants']), 'training participant')}."
            )
        yield from score["caveats"]
        if licence := card.model.traits.licence:
            yield f"Before you share it, mind the licence of {card.model.architecture}: {licence}."


def _with_epochs(table: pl.DataFrame, given: Any) -> pl.DataFrame:
    if not isinstance(given, BaseEpochs):
        return table
    return table.with_columns(epoch=(pl.col("onset") * given.info["sfreq"]).round().cast(int) // len(given.times))


def _holds(path: Path, sha256: str) -> bool:
    return path.is_file() and file_sha256(path) == sha256


def _warn(note: str) -> None:
    logging.getLogger("eegframe").warning("%s", note)
