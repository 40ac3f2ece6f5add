"""Simulated regressions whose true scores are known, for checking the statistics without EEG or a store.

A segment is 16 normal features. A ridge regression is really fitted, and its penalty is chosen on inner folds of people
as a probe's is. The true scores are those of the fits on 2,000 new people, averaged over all the studies.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eegframe.numerics.regression import pearson, r2, score_values
from eegframe.statistics.conditions import Condition
from eegframe.statistics.estimation.jackknife import SCORES, jackknife
from eegframe.statistics.estimation.uncertainty import Repeat
from eegframe.statistics.estimation.unit_scores import Predicted
from tests.support.conditions import condition_of

N_FEATURES, N_FOLDS, N_NEW = 16, 5, 2000
PENALTIES = 10.0 ** np.arange(6, -1, -1)
NAMES = ("r2", "mae", "pearson")


class People(NamedTuple):
    values: np.ndarray
    """(n_people, n_segments)."""
    features: np.ndarray
    """(n_people, n_segments, n_features)."""

    def fit(self, people: np.ndarray, m: int, n_dropped: int = 0) -> np.ndarray:
        """Return the weights, and last the intercept, of a ridge on m segments of each of these people."""
        values, features = self.values[people, :m, None], self.features[people, :m]
        rows = np.concatenate([features * (np.arange(N_FEATURES) >= n_dropped), np.ones_like(values), values], axis=-1)
        own = rows.mT @ rows
        inner = np.array([own[fold::N_FOLDS].sum(axis=0) for fold in range(min(N_FOLDS, len(people)))])
        whole = inner.sum(axis=0)
        sums = np.array([*(whole - inner), whole])[:, None]
        ridge = PENALTIES[:, None, None] * np.diag([1] * N_FEATURES + [0])
        fits = np.linalg.solve(sums[..., :-1, :-1] + ridge, sums[..., :-1, -1:])[..., 0]
        residual = np.concatenate([fits[:-1], -np.ones((len(inner), len(PENALTIES), 1))], axis=-1)
        return fits[-1, np.sum(residual @ inner * residual, axis=(0, 2)).argmin()]


@dataclass(frozen=True)
class KnownRegression:
    n_people: int
    per_person: bool
    effect: float
    """How far the features move for one SD of the target, in units of a segment's noise."""
    leave_one_out: bool = False
    skewed: bool = False
    """The target is exponential, as reaction times roughly are, and not normal."""
    n_segments: int = 20

    def draw(self, rng: np.random.Generator, n_people: int, n_segments: int) -> People:
        """Draw people with a baseline of their own. Per trial, they also differ in their mean and in their effect."""
        shape = 2, n_people, n_segments
        unit = rng.exponential(size=shape) - 1 if self.skewed else rng.standard_normal(shape)
        share = 1 if self.per_person else 0.2
        values = np.sqrt(share) * unit[0, :, :1] + np.sqrt(1 - share) * unit[1]
        own, baseline = 0.4 * rng.standard_normal((2, n_people, 1, N_FEATURES))
        slopes = self.effect / np.sqrt(N_FEATURES) * (1 + own * (not self.per_person))
        return People(values, values[..., None] * slopes + baseline + rng.standard_normal((*shape[1:], N_FEATURES)))

    def true_scores(self, fits: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Return the mean scores (NAMES) of some fits on new people."""
        new = self.draw(rng, N_NEW, 1)
        true, predictions = new.values[:, 0], [new.features[:, 0] @ fit[:-1] + fit[-1] for fit in fits]
        return np.mean([(r2(true, each), np.abs(true - each).mean(), pearson(true, each)) for each in predictions], 0)

    def cross_validate(
        self, cohort: People, n_dropped: int = 0, n: int = 0, m: int = 0
    ) -> tuple[Condition, list[np.ndarray]]:
        """Fit on n people with m segments each, without some features, and test everyone. Also return the fits."""
        n_folds, folds = self.n_people if self.leave_one_out else N_FOLDS, np.empty(self.n_people, int)
        rng, order = np.random.default_rng(0), cohort.values.mean(axis=1).argsort()
        folds[order] = np.concatenate([rng.permutation(n_folds) for _ in range(self.n_people // n_folds)])  # stratified
        pools = (rng.permutation(np.flatnonzero(folds != fold))[: n or None] for fold in range(n_folds))
        fits = np.array([cohort.fit(pool, m or self.n_segments, n_dropped) for pool in pools])
        tested = self._tested(cohort, fits, folds, np.arange(self.n_people), n_participants=n, n_segments=m)
        return tested, list(rng.permutation(fits)[:N_FOLDS])

    def transfer(self, other: People, cohort: People) -> tuple[Condition, list[np.ndarray]]:
        """Fit on all of another cohort, and test everyone of this one."""
        pool = np.arange(len(other.values))
        fits, folds = other.fit(pool, self.n_segments)[None], np.zeros(self.n_people, int)
        return self._tested(cohort, fits, folds, pool, dataset="other", test_dataset="data"), list(fits)

    def _tested(self, cohort: People, fits: np.ndarray, folds: np.ndarray, pool: np.ndarray, **axes: Any) -> Condition:
        predicted = (cohort.features @ fits[folds, :-1, None] + fits[folds, -1:, None]).ravel()
        true, people = cohort.values.ravel(), np.arange(self.n_people).repeat(self.n_segments)
        scores = {row[:2]: row[2] for row in score_values(true, predicted, {}, folds[people])}
        found = jackknife(Predicted(true, predicted[:, None], people, people, folds[people]))
        values = np.array([scores.get(name) for name in SCORES], dtype=float)
        repeat = Repeat(str(predicted.sum()), 0, 0, values, *found, pool, axes.get("dataset"))
        chances = [np.abs(true - np.median(true)).mean() if name == "mae" else 0 for _, name in SCORES]
        return condition_of([repeat], metric="r2", chances=np.array(chances), **axes)
