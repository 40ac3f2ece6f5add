"""Each condition's scores among the people who share a value of a field, such as sex or a band of age."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from eegframe.errors import InputError, suggest
from eegframe.spec.advice import AdviceSettings
from eegframe.spec.targets import METRICS
from eegframe.sql.snapshot import Snapshot
from eegframe.statistics.conditions import Condition
from eegframe.statistics.estimation.jackknife import SCORES, deviations
from eegframe.statistics.estimation.predictions import numbered_segments, read_predictions
from eegframe.statistics.estimation.uncertainty import Repeat, Spread
from eegframe.statistics.estimation.unit_scores import Predicted
from eegframe.statistics.rows import Row

MOST_VALUES = 20
MISSING = "(missing)"

Groups = dict[tuple[str, str], np.ndarray]
"""For each field and value, a mask of the recordings that have it."""


class Subgroup(Row):
    FACTS = ("condition_id", "n", "m")

    field: str
    value: str
    mean: float
    low: float
    high: float
    chance: float
    n_test_participants: int


def subgroups(snapshot: Snapshot, conditions: Sequence[Condition], settings: AdviceSettings) -> list[Subgroup]:
    """Return each metric of each condition in each subgroup, at the level that the advice is about."""
    if not (settings.subgroups and conditions):
        return []
    rows, study = [], conditions[0].study
    fields = snapshot.rows("SELECT dataset, recording, fields FROM recordings WHERE study = ? AND included", [study])
    check_fields([own for *_, own in fields], settings)
    of_recording = {(dataset, recording): own for dataset, recording, own in fields}
    for datasets, segments in numbered_segments(snapshot, study).items():
        recordings = segments.unique("recording").sort("recording_number")
        groups = _groups([of_recording[datasets[1], name] for name in recordings["recording"]], settings)
        own = [condition for condition in conditions if condition.datasets == datasets]
        across = {repeat.task_id: (repeat, c.level) for c in own if not c.within_participant for repeat in c.repeats}
        parts = {
            task_id: dict(_split(*across[task_id], predicted, groups))
            for task_id, predicted in read_predictions(snapshot, list(across), segments)
        }
        people = {key: recordings["person"].to_numpy()[mask] for key, mask in groups.items()}
        for condition in own:
            repeats = defaultdict(list)
            for repeat in condition.repeats:
                for key, part in (parts[repeat.task_id] if across else _own_models(repeat, people)).items():
                    repeats[key].append(replace(part, split_seed=repeat.split_seed, seed=repeat.seed))
            rows += [row for key in groups if key in repeats for row in _rows(condition, key, repeats[key], settings)]
    return rows


def check_fields(recordings: Sequence[Mapping[str, str]], settings: AdviceSettings) -> None:
    """Raise an error unless the fields of these recordings give the subgroups that are asked for."""
    known = {name for fields in recordings for name, value in fields.items() if value}
    for name in {name for entry in settings.subgroups for name in entry} - known:
        raise InputError(f"advice.subgroups: no recording has a field {name!r}. {suggest(name, sorted(known))}")
    _groups(recordings, settings)


def _groups(recordings: Sequence[Mapping[str, str]], settings: AdviceSettings) -> Groups:
    groups: Groups = {}
    for name, width in (item for entry in settings.subgroups for item in entry.items()):
        values = [_value(fields.get(name), name, width) for fields in recordings]
        if len(distinct := sorted(set(values))) > MOST_VALUES:
            raise InputError(
                f"advice.subgroups: {name} has {len(distinct)} values, and may have {MOST_VALUES}. "
                f"Cut a number into wide enough bins, as in `{{{name}: 10}}`."
            )
        if any(text != MISSING for _, text in distinct):
            groups |= {(name, value[1]): np.array([each == value for each in values]) for value in distinct}
    return groups


def _value(text: str | None, name: str, width: float | None) -> tuple[float, str]:
    """Return a subgroup's place in the order, and its name."""
    if not text:
        return math.inf, MISSING
    if not width:
        return 0, text
    try:
        start = math.floor(float(text.replace(",", ".")) / width) * width
    except ValueError, OverflowError:
        raise InputError(
            f"advice.subgroups: {name} has the value {text!r}, which is no number and so fits no bin. "
            f"Correct it, or name `{name}` without a width."
        ) from None
    return start, f"{start:g} to <{start + width:g}"


def _own_models(repeat: Repeat, people: Groups) -> dict[tuple[str, str], Repeat]:
    masks = {key: np.isin(repeat.participants, members) for key, members in people.items()}
    return {key: repeat.averaged(mask) for key, mask in masks.items() if mask.any()}


def _split(
    repeat: Repeat, level: str, predicted: Predicted, groups: Groups
) -> Iterator[tuple[tuple[str, str], Repeat]]:
    """Yield the repeat of each subgroup that it tested."""
    units = predicted.units()[level]
    at = [SCORES.index((level, metric)) for metric in METRICS]
    for key, mask in groups.items():
        if not (kept := mask[predicted.recordings[units.rows]]).any():
            continue
        own = units.among(kept)
        people, person = np.unique(predicted.participants[own.rows], return_inverse=True)
        values, added = np.full(len(SCORES), np.nan), np.full((len(SCORES), len(people)), np.nan)
        values[at] = own.scores(np.zeros_like(person))[1, :, 0]
        added[at] = deviations(own.scores(person)[0])
        n_units = np.full(len(SCORES), own.n_independent(person))
        yield key, replace(repeat, values=values, n_units=n_units, participants=people, deviations=added, folds=None)


def _rows(
    condition: Condition, key: tuple[str, str], repeats: list[Repeat], settings: AdviceSettings
) -> Iterator[Subgroup]:
    scores = [SCORES.index((condition.level, metric)) for metric in METRICS]
    spread = Spread.of([repeats], scores)
    for score, *estimate in zip(scores, spread.mean, *spread.score_interval(settings.confidence), strict=True):
        if not np.isnan(condition.repeats[0].values[score]):
            is_own = METRICS[SCORES[score][1]].chance in ("majority", "median")  # each subgroup has another
            chance = math.nan if is_own else condition.chances[score]
            mean, low, high = estimate if spread.n_participants > 1 else [math.nan] * 3  # never one person's own score
            yield Subgroup(condition.at(score), *key, mean, low, high, chance, spread.n_participants)
