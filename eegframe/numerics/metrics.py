"""AUROC and the scores of decisions, of segments and of groups of segments.

Ties never favour a class by its index. A tied segment splits its vote. A tied vote goes to the class with the higher
mean probability. What is still tied between k classes, the true one among them, counts as 1/k correct.
"""

from collections.abc import Mapping

import numpy as np

from eegframe.spec.targets import METRICS

# float64 cannot hold a probability below exp(-745).
_DEEPEST_EXACT_LOGIT = -600.0
# Sums of the same numbers in another order differ by rounding, and are still a tie.
_TIE = 1e-12


def softmax(logits: np.ndarray) -> np.ndarray:
    """Turn logits (..., n_classes) into float64 probabilities that keep the order of even extreme logits.

    A probability below exp(-600) shrinks more slowly from there on, instead of becoming 0.
    """
    gaps = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    excess = np.maximum(_DEEPEST_EXACT_LOGIT - gaps, 0)
    masses = np.exp(np.maximum(gaps, _DEEPEST_EXACT_LOGIT) - np.log1p(excess))
    return masses / masses.sum(-1, keepdims=True)


def decide(probabilities: np.ndarray) -> np.ndarray:
    """Return the most probable class (n,) of each row of (n, n_classes). Ties go to each class in turn."""
    leaders = _maxima(probabilities)
    n_leaders = leaders.sum(1)
    turn = (np.cumsum(n_leaders > 1) - 1) % np.maximum(n_leaders, 1)
    return (leaders.cumsum(1) > turn[:, None]).argmax(1)


def odds(probabilities: np.ndarray) -> np.ndarray:
    """Return p / (sum of the other classes' p), (n, n_classes). It ranks as p does, even where p has rounded to 1."""
    with np.errstate(divide="ignore", over="ignore"):
        return probabilities / (probabilities @ (1 - np.eye(probabilities.shape[1])))


def rankings(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Number the sets of segments that AUROC ranks together, from 0: each fold's own, since fits differ in offset.

    The folds that test only one label have no pairs of their own, and form one set.
    """
    numbers, fold = np.unique(folds, return_inverse=True)
    held = np.zeros((len(numbers), labels.max(initial=0) + 1), bool)
    held[fold, labels] = True
    return np.unique(np.where(held.sum(1) > 1, np.arange(len(numbers)), -1), return_inverse=True)[1][fold]


def auroc(labels: np.ndarray, probabilities: np.ndarray, ranking: np.ndarray | None = None) -> float | None:
    """Return the mean one-against-rest AUROC of the classes in `labels`, or None if there are not two.

    With a `ranking`, it is the mean over its sets, each weighted by its pairs per segment (van Elteren's weights).
    """
    ranked = odds(probabilities)
    sets = [slice(None)] if ranking is None else [ranking == number for number in np.unique(ranking)]
    areas = []
    for label in ranked_classes(probabilities.shape[1]):
        wins = pairs = 0.0
        for own in sets:
            values, positive = ranked[own, label], labels[own] == label
            positives, negatives = values[positive], np.sort(values[~positive])
            twice_beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
            size = len(values) if len(sets) > 1 else 1
            wins += int(twice_beaten.sum()) / 2 / size
            pairs += len(positives) * len(negatives) / size
        areas += [wins / pairs] if pairs else []
    return sum(areas) / len(areas) if areas else None


def ranked_classes(n_classes: int) -> range:
    """Return the classes whose ROC curves are averaged. Two classes have the same curve."""
    return range(int(n_classes == 2), n_classes)


def score(
    labels: np.ndarray, probabilities: np.ndarray, groups: Mapping[str, np.ndarray], folds: np.ndarray | None = None
) -> list[tuple[str, str, float | None]]:
    """Return (level, metric, value) for each level of `scored_units` and each metric; None where undefined.

    `folds` (n,) says which fit predicted each segment.
    """
    ranking = None if folds is None else rankings(labels, folds)
    found = []
    for level, (rows, means, decisions) in scored_units(labels, probabilities, groups, folds).items():
        values = decision_scores(confusion(labels[rows], decisions, np.zeros(len(rows), int), 1)[0])
        scores = {name: None if np.isnan(value) else float(value) for name, value in values.items()}
        scores["auroc"] = auroc(labels[rows], means, None if ranking is None else ranking[rows])
        found += [(level, name, scores[name]) for name in METRICS if name in scores]
    return found


def scored_units(
    labels: np.ndarray, probabilities: np.ndarray, groups: Mapping[str, np.ndarray], folds: np.ndarray | None = None
) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Aggregate the segments' predictions at each level, such as segment, recording and participant.

    Parameters
    ----------
    labels : (n,) class indices
    probabilities : (n, n_classes)
    groups
        For each level above `segment`, every segment's group (n,), as an integer.
        A level is left out if one of its groups holds two labels.
    folds : (n,)
        A group that several fits predicted is one unit for each.

    Returns
    -------
    For each level, of each of its units: the first segment (n_units,), the mean probability (n_units, n_classes),
    and each class's share of its majority vote (n_units, n_classes).
    """
    if not np.isfinite(probabilities).all():
        raise ValueError("The model's probabilities are not all finite, so they cannot be scored.")
    probabilities = probabilities.astype(np.float64, copy=False)
    votes = _shares(_maxima(probabilities))
    units = {"segment": (np.arange(len(labels)), probabilities, votes)}
    for level, ids in groups.items():
        first, group, sizes = groups_within_folds(ids, folds)
        if np.array_equal(labels[first][group], labels):
            means = _totals(probabilities, group) / sizes[:, None]
            most_voted = _maxima(_totals(votes, group))
            units[level] = (first, means, _shares(_maxima(np.where(most_voted, means, 0))))
    return units


def groups_within_folds(ids: np.ndarray, folds: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each group's first segment, each segment's group, and the groups' sizes. Each fold has its own groups."""
    keys = ids if folds is None else ids.astype(np.int64) * (int(folds.max()) + 1) + folds
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]


def confusion(labels: np.ndarray, decisions: np.ndarray, owner: np.ndarray, n_owners: int) -> np.ndarray:
    """Return each owner's counts (n_owners, true class, predicted class) of `decisions` (n, n_classes)."""
    n_classes = decisions.shape[1]
    counts = [np.bincount(owner * n_classes + labels, column, n_owners * n_classes) for column in decisions.T]
    return np.stack(counts, axis=1).reshape(n_owners, n_classes, n_classes)


@np.errstate(invalid="ignore", divide="ignore")
def decision_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return each metric but AUROC from counts (..., true class, predicted class); NaN where undefined.

    Sensitivity and specificity exist for two classes, of which the second is the positive one.
    """
    true, predicted, right = counts.sum(-1), counts.sum(-2), counts.diagonal(0, -2, -1)
    present, total = true > 0.5, true.sum(-1).round()  # shared votes leave rounding errors
    recalls = np.where(present, right / true, np.nan)
    defined = np.where(present.sum(-1) > 1, 1, np.nan)
    accuracy, by_luck = np.where(total, right.sum(-1) / total, np.nan), (true * predicted).sum(-1) / total**2
    scores = {
        "accuracy": accuracy,
        "balanced_accuracy": defined * np.nansum(recalls, -1) / present.sum(-1),
        "kappa": defined * (accuracy - by_luck) / (1 - by_luck),
    }
    return scores | ({"sensitivity": recalls[..., 1], "specificity": recalls[..., 0]} if true.shape[-1] == 2 else {})


def _maxima(values: np.ndarray) -> np.ndarray:
    return values >= values.max(1, keepdims=True) * (1 - _TIE)


def _shares(leaders: np.ndarray) -> np.ndarray:
    return leaders / leaders.sum(1, keepdims=True)


def _totals(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(group, column) for column in values.T], axis=1)
