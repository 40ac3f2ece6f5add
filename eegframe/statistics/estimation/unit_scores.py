"""The units that a cell scores at each level, and their scores without each participant and of each alone."""

from typing import NamedTuple

import numpy as np
import polars as pl

from eegframe.numerics.metrics import confusion, decision_scores, odds, ranked_classes, rankings, scored_units
from eegframe.numerics.regression import owner_scores, valued_units
from eegframe.spec.targets import METRICS


class Predicted(NamedTuple):
    """One cell's predictions. All are (n_segments,), but `outputs` is (n_segments, n_outputs).

    `labels` are class indices and `outputs` probabilities, or with one output, both are a regression's numbers.
    """

    labels: np.ndarray
    outputs: np.ndarray
    recordings: np.ndarray
    participants: np.ndarray
    folds: np.ndarray

    def units(self) -> dict[str, ClassUnits | NumberUnits]:
        """Return the units of each level within which no label varies."""
        labels, outputs, folds = self.labels, self.outputs, self.folds
        groups = {"recording": self.recordings, "participant": self.participants}
        if outputs.shape[1] == 1:
            return {
                level: NumberUnits(rows, labels[rows], means, adjusted)
                for level, (rows, means, adjusted) in valued_units(labels, outputs[:, 0], groups, folds).items()
            }
        ranking = rankings(labels, folds)
        return {
            level: ClassUnits(rows, labels[rows], odds(means), decisions, ranking[rows])
            for level, (rows, means, decisions) in scored_units(labels, outputs, groups, folds).items()
        }


class NumberUnits(NamedTuple):
    """A regression's units, as `valued_units` gives them. `rows` has each one's first segment."""

    rows: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    adjusted: np.ndarray

    def scores(self, person: np.ndarray) -> np.ndarray:
        return _stacked(owner_scores(self.labels, self.predicted, self.adjusted, person))

    def n_independent(self, person: np.ndarray) -> float:
        """Return how many independent units they are worth: as many as the people, if each has one number.

        Not knowing the mean costs a fit one over this in R², which stratified folds hide and leave-one-out doubles.
        """
        centred = self.labels - self.labels.mean()
        between = np.sum(np.bincount(person, centred) ** 2)
        return len(person) / max(between / (centred @ centred), 1) if centred.any() else len(person)

    def among(self, kept: np.ndarray) -> NumberUnits:
        return NumberUnits(*(column[kept] for column in self))


class ClassUnits(NamedTuple):
    """A classifier's units. `ranked` (n_units, n_classes) orders those of one `ranking` for each class's ROC curve."""

    rows: np.ndarray
    labels: np.ndarray
    ranked: np.ndarray
    decisions: np.ndarray
    ranking: np.ndarray

    def scores(self, person: np.ndarray) -> np.ndarray:
        """Return each metric without each participant, and of each alone: (2, n_metrics, n_people).

        `person` (n_units,) counts from 0 without gaps.
        """
        counts = confusion(self.labels, self.decisions, person, person.max() + 1)
        scores = decision_scores(np.stack([counts.sum(axis=0) - counts, counts]))
        return _stacked(scores | {"auroc": _aurocs(self.labels, self.ranked, person, self.ranking)})

    def n_independent(self, person: np.ndarray) -> float:
        return len(person)

    def among(self, kept: np.ndarray) -> ClassUnits:
        """Return a subgroup. A fold has too few of its people, so the units' quantiles in their folds are ranked."""
        quantiles = (pl.exclude("ranking").rank() - 0.5).over("ranking") / pl.len().over("ranking")
        ranked = pl.DataFrame(self.ranked).with_columns(ranking=self.ranking).select(quantiles).to_numpy()
        as_one = self._replace(ranked=ranked, ranking=np.zeros_like(self.ranking))
        return ClassUnits(*(column[kept] for column in as_one))


def _stacked(scores: dict[str, np.ndarray]) -> np.ndarray:
    lacking = np.full_like(next(iter(scores.values())), np.nan)
    return np.stack([scores.get(name, lacking) for name in METRICS], axis=1)


@np.errstate(invalid="ignore", divide="ignore")
def _aurocs(labels: np.ndarray, ranked: np.ndarray, person: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """Return the AUROC without each participant, and of each alone: (2, n_people)."""
    n_rankings = ranking.max() + 1
    keys, share = np.unique(person * n_rankings + ranking, return_inverse=True)  # a participant's units in one ranking
    owner, within = np.divmod(keys, n_rankings)
    n_all, n_own = np.bincount(ranking), np.bincount(share)

    def reweighed(whole: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Sum `whole` over rankings with `auroc`'s weights, with `left` in its place in each participant's."""
        before, after = whole / n_all, left / np.maximum(n_all[within] - n_own, 1)
        return before.sum() + np.bincount(owner, after - before[within])

    areas = []
    for label in ranked_classes(ranked.shape[1]):
        positive, ranks = labels == label, np.unique(ranked[:, label], return_inverse=True)[1]
        wins = _wins(ranks, positive, ranking)
        total, among_own = np.bincount(ranking, wins) / 2, np.bincount(share, _wins(ranks, positive, share)) / 2
        positives, own_positives = np.bincount(ranking, positive), np.bincount(share, positive)
        negatives, own_negatives = n_all - positives, n_own - own_positives
        pairs_left = (positives[within] - own_positives) * (negatives[within] - own_negatives)
        pairs = reweighed(positives * negatives, pairs_left)
        without = reweighed(total, total[within] - np.bincount(share, wins) + among_own) / pairs
        alone = np.bincount(owner, among_own) / np.bincount(owner, own_positives * own_negatives)
        areas.append([np.where(pairs > 1e-6, without, np.nan), alone])
    return np.nansum(areas, axis=0) / np.isfinite(np.array(areas)).sum(axis=0)


def _wins(ranks: np.ndarray, positive: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each unit, count those of the other class in its group that it is correctly ordered with. Ties count half."""
    if group.any():
        ranks = np.unique(group * len(ranks) + ranks, return_inverse=True)[1]
    positives, negatives = np.bincount(ranks, positive), np.bincount(ranks, ~positive)
    # Ranked by group first, the running counts include all the groups before a unit's own.
    group_positives, group_negatives = np.bincount(group, positive), np.bincount(group, ~positive)
    below = (np.cumsum(negatives) - negatives / 2)[ranks] - (np.cumsum(group_negatives) - group_negatives)[group]
    above = np.cumsum(group_positives)[group] - (np.cumsum(positives) - positives / 2)[ranks]
    return np.where(positive, below, above)
