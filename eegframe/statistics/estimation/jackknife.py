"""The leave-one-participant-out jackknife of a cell's scores, which does not score each subset anew."""

from typing import NamedTuple

import numpy as np

from eegframe.spec.targets import LEVELS, METRICS
from eegframe.statistics.estimation.unit_scores import Predicted

SCORES = tuple((level, metric) for level in LEVELS for metric in METRICS)


class Jackknifed(NamedTuple):
    """The fields of a `Repeat` that come from its predictions, over SCORES."""

    n_units: np.ndarray
    participants: np.ndarray
    deviations: np.ndarray
    folds: np.ndarray | None
    own: np.ndarray


def jackknife(predicted: Predicted) -> Jackknifed:
    """Jackknife every score of one cell. NaN marks a score that does not exist, or not without some participant."""
    people, first, person = np.unique(predicted.participants, return_index=True, return_inverse=True)
    labels, folds, shape = predicted.labels, predicted.folds, (len(LEVELS), len(METRICS))
    n_units, (without, own) = np.full(shape, np.nan), np.full((2, *shape, len(people)), np.nan)
    for level, units in predicted.units().items():
        at = LEVELS.index(level)
        n_units[at] = units.n_independent(person[units.rows])
        without[at], own[at] = units.scores(person[units.rows])
    own[..., np.bincount(person, labels != labels[first][person]) == 0] = np.nan  # one label gives no score alone
    added, own = (each.reshape(len(SCORES), -1).astype(np.float32) for each in (deviations(without), own))
    is_cross_validated = np.ptp(folds) > 0 and np.array_equal(folds[first][person], folds)
    return Jackknifed(n_units.ravel(), people, added, folds[first] if is_cross_validated else None, own)


def deviations(without: np.ndarray) -> np.ndarray:
    """Turn the scores without each participant (..., n_people) into terms whose squares sum to their variance."""
    return np.sqrt(1 - 1 / without.shape[-1]) * (without.mean(axis=-1, keepdims=True) - without)
