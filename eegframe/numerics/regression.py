"""R², the mean absolute error and Pearson's r of predicted numbers, for segments and for groups of segments."""

from collections.abc import Mapping

import numpy as np

from eegframe.numerics.metrics import groups_within_folds

_ROUNDING = 1e-6  # predictions are stored in float32


def r2(true: np.ndarray, predicted: np.ndarray) -> float | None:
    """Return the share of the variance of `true` that is explained, or None if it has one value."""
    return float(1 - np.mean((true - predicted) ** 2) / true.var()) if len(true) and np.ptp(true) else None


def pearson(true: np.ndarray, predicted: np.ndarray) -> float | None:
    """Return the correlation. It is None if `true` has one value, and 0 if only the predictions have."""
    if not np.ptp(true):
        return None
    return float(np.corrcoef(true, predicted)[0, 1]) if np.ptp(predicted) > _ROUNDING * np.abs(true).max() else 0.0


@np.errstate(invalid="ignore", divide="ignore")
def owner_scores(
    true: np.ndarray, predicted: np.ndarray, adjusted: np.ndarray, owner: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each metric without each owner's units, and of those alone: (2, n_owners); NaN where undefined.

    It takes one pass, over sums. `adjusted` are the predictions to correlate, and `owner` counts from 0 without gaps.
    """
    x, y, error = true - true.mean(), adjusted - adjusted.mean(), true - predicted
    terms = np.ones_like(x), x, y, x * x, y * y, x * y, error**2, np.abs(error)
    own = np.array([np.bincount(owner, term) for term in terms])
    n, sum_x, sum_y, xx, yy, xy, squared, absolute = np.stack([own.sum(axis=1, keepdims=True) - own, own], axis=1)
    xx, yy, xy = xx - sum_x**2 / n, yy - sum_y**2 / n, xy - sum_x * sum_y / n
    xx[xx <= 1e-12 * (x @ x + 1e-12 * true @ true)] = np.nan  # one value, but for the rounding of the sums
    yy[yy <= n * (_ROUNDING * np.abs(true).max() / 2) ** 2] = np.inf
    return {"r2": 1 - squared / xx, "mae": absolute / n, "pearson": xy / np.sqrt(xx * yy)}


def fold_offsets(true: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return, for each segment, how far the mean target of the other folds lies from the mean of all.

    A fit starts from that mean, which is low where the tested fold's values are high. Left in the predictions, it pulls
    the correlation of a weak model below 0, and under leave-one-out to -1.
    """
    centred, sizes = true - true.mean(), np.bincount(folds)
    return (-np.bincount(folds, centred) / np.maximum(len(true) - sizes, 1))[folds]


def valued_units(
    true: np.ndarray, predicted: np.ndarray, groups: Mapping[str, np.ndarray], folds: np.ndarray
) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Average the segments' predictions (n,) at each level, as `metrics.scored_units` does for classes.

    Returns
    -------
    For each level, of each of its units: the first segment, the mean prediction, and that mean less `fold_offsets`.
    """
    predicted, offsets = predicted.astype(np.float64), fold_offsets(true, folds)
    units = {"segment": (np.arange(len(true)), predicted, predicted - offsets)}
    for level, ids in groups.items():
        first, group, sizes = groups_within_folds(ids, folds)
        if np.array_equal(true[first][group], true):
            means = np.bincount(group, predicted) / sizes
            units[level] = (first, means, means - offsets[first])
    return units


def score_values(
    true: np.ndarray, predicted: np.ndarray, groups: Mapping[str, np.ndarray], folds: np.ndarray
) -> list[tuple[str, str, float | None]]:
    """Return (level, metric, value) for each level of `valued_units` and each metric; None where undefined."""
    found: list[tuple[str, str, float | None]] = []
    for level, (rows, means, adjusted) in valued_units(true, predicted, groups, folds).items():
        own = true[rows]
        scores = {"r2": r2(own, means), "mae": float(np.abs(own - means).mean()), "pearson": pearson(own, adjusted)}
        found += [(level, name, value) for name, value in scores.items()]
    return found
