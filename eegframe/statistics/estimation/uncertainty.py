"""Uncertainty of mean scores, and of any weighted sum of them: how far they would move with other people.

The variance of a mean has three parts:

    tested people     a jackknife that leaves one participant out of every fit's test and every condition at once
    training pool     each person who could be trained on is taken to move the score as much as a tested person does
    fits              the spread between seeds and folds, as far as it exceeds what the first two explain

All are sums of squares of terms that are linear in the scores, so a difference between conditions is paired by
subtracting the terms before they are squared.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from eegframe.spec.targets import METRICS, Metric
from eegframe.statistics.estimation.jackknife import SCORES

_LEAST_ERROR, _WIDEST = 1e-12, 20  # these keep the logarithm of an error, and its interval, finite


@dataclass(frozen=True)
class Repeat:
    """The scores of one condition under one split seed and seed: a hold-out, or a whole cross-validation."""

    task_id: str
    split_seed: int
    seed: int
    values: np.ndarray
    """(n_scores,). NaN where a score does not exist."""
    n_units: np.ndarray
    """(n_scores,). How many segments, recordings or participants were scored; in a regression, effectively."""
    participants: np.ndarray
    """(n_participants,). The test participants, as numbers that mean the same person in every condition."""
    deviations: np.ndarray
    """(n_scores, n_participants). What each adds to the score, scaled so that the squares sum to the jackknife
    variance."""
    folds: np.ndarray | None
    """(n_participants,). The fold that tested each, under cross-validation across participants."""
    own: np.ndarray
    """(n_scores, n_participants). Each participant's own scores."""
    pool: np.ndarray | None = None
    """The participants whom its fits could train on. None if each participant has a model, whose luck is then part of
    that person's score."""
    trained_on: str | None = None
    """The dataset that `pool` belongs to, if it is not the tested one."""

    @classmethod
    def of_own_scores(
        cls, task_id: str, split_seed: int, seed: int, n_units: np.ndarray, participants: np.ndarray, own: np.ndarray
    ) -> Self:
        """Return the repeat whose scores are the means of the participants' own, ignoring NaN."""
        exists = ~np.isnan(own)
        count = exists.sum(axis=1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(own, axis=1, keepdims=True) / count
            deviations = np.where(exists, own - mean, 0) / np.sqrt(count * (count - 1))
        return cls(task_id, split_seed, seed, mean[:, 0], n_units, participants, deviations, None, own)

    def averaged(self, kept: np.ndarray | slice = slice(None)) -> Repeat:
        """Return the repeat whose scores are the means of its `kept` participants' own."""
        names = self.task_id, self.split_seed, self.seed
        mean = self.of_own_scores(*names, self.n_units, self.participants[kept], self.own[:, kept])
        folds = None if self.folds is None else self.folds[kept]
        return replace(mean, folds=folds, pool=self.pool, trained_on=self.trained_on)

    def shared_with(self, other: Repeat) -> Repeat:
        """Leave out the participants whose own model has no score in the other repeat."""
        if self.pool is not None or other.pool is not None or not (self.own.size and other.own.size):
            return self
        people, ours, theirs = np.intersect1d(self.participants, other.participants, return_indices=True)
        own = np.where(np.isnan(other.own[:, theirs]), np.nan, self.own[:, ours])
        return self.of_own_scores(self.task_id, self.split_seed, self.seed, self.n_units, people, own)


@dataclass(frozen=True)
class Spread:
    """Several estimates, and the terms of their variance."""

    mean: np.ndarray
    """(K,)."""
    by_participant: np.ndarray
    """(K, n_participants)."""
    by_pool: np.ndarray
    """(K, n_pools * n_participants). The luck of the training pool, which is independent for each training dataset."""
    by_fit: np.ndarray
    """(K, n_seeds * n_folds)."""
    overlap: np.ndarray
    """(K, n_seeds * n_participants). The part of `by_fit` that comes from the test participants."""
    step: np.ndarray
    """(K,). The change in score from one scored unit. It is the least standard error, even of a perfect score."""
    metrics: Sequence[Metric]
    """The metric of each estimate."""
    fit_df: int

    @classmethod
    def of(cls, conditions: Sequence[Sequence[Repeat]], scores: Sequence[int]) -> Self:
        """Return the mean of each of `scores` in each condition; K is their product, conditions first."""
        repeats = [repeat for condition in conditions for repeat in condition]
        # Seeds of one split share its training people, so where splits vary they are the independent unit.
        by_split = len({repeat.split_seed for repeat in repeats}) > 1
        seeds = {seed: i for i, seed in enumerate(sorted({r.split_seed if by_split else r.seed for r in repeats}))}
        people = np.unique(np.concatenate([repeat.participants for repeat in repeats]))
        n_folds = 1 + max(0 if repeat.folds is None else int(repeat.folds.max()) for repeat in repeats)
        scores = list(scores)

        shape = (len(conditions), len(scores), len(seeds))
        mean, step = np.zeros(shape[:2]), np.zeros(shape[:2])
        by_participant = np.zeros((*shape[:2], len(people)))
        by_fit, overlap = np.zeros((*shape, n_folds)), np.zeros((*shape, len(people)))
        for i, condition in enumerate(conditions):
            values, deviations, counts = np.zeros(shape[1:]), overlap[i], np.zeros(len(seeds))
            folds = np.zeros((len(seeds), len(people)), int)
            is_one_fit = len({repeat.task_id for repeat in condition}) == 1
            for repeat in condition:
                seed = 0 if is_one_fit else seeds[repeat.split_seed if by_split else repeat.seed]
                tested = people.searchsorted(repeat.participants)
                values[:, seed] += repeat.values[scores]
                deviations[:, seed, tested] += repeat.deviations[scores]
                folds[seed, tested] = 0 if repeat.folds is None else repeat.folds
                counts[seed] += 1
            mean[i] = values.sum(axis=1) / len(condition)
            by_participant[i] = deviations.sum(axis=1) / len(condition)
            # Seeds are compared with each other on the same people. With one seed, its folds are compared.
            n_fits = int(np.count_nonzero(counts))
            if n_fits > 1 or n_folds == 1:
                deviations -= by_participant[i, :, None] * counts[:, None]
            else:
                n_fits = n_folds
            by_fit[i] = (values - mean[i, :, None] * counts)[..., None] / n_folds
            np.add.at(by_fit[i], (slice(None), np.arange(len(seeds))[:, None], folds), deviations)
            scale = np.sqrt(n_fits / max(n_fits - 1, 1)) / len(condition)
            by_fit[i] *= scale
            overlap[i] *= scale if n_fits == np.count_nonzero(counts) else 1 / len(condition)
            n_people = len(np.unique(np.concatenate([repeat.participants for repeat in condition])))
            step[i] = len(condition[0].participants) / n_people / condition[0].n_units[scores]
        metrics = [METRICS[SCORES[score][1]] for score in scores]
        luck = _pool_luck(conditions)
        for k, metric in enumerate(metrics):
            if not metric.is_bounded:  # one unit's share of the error, in the training pool if that is the smaller
                step[:, k] *= np.maximum(np.abs(mean[:, k] - metric.best), _LEAST_ERROR) * luck.max(axis=1, initial=1)
        by_pool = by_participant[:, :, None] * np.sqrt(luck)[:, None, :, None]
        return cls(
            mean.ravel(),
            by_participant.reshape(mean.size, -1),
            by_pool.reshape(mean.size, -1),
            by_fit.reshape(mean.size, -1),
            overlap.reshape(mean.size, -1),
            step.ravel(),
            metrics * len(conditions),
            fit_df=max((len(seeds) - 1) * n_folds, n_folds - 1, 1),
        )

    def combine(self, weights: np.ndarray) -> Spread:
        """Return weighted sums of estimates of one metric, one for each row of `weights` (J, K)."""
        linear = "mean", "by_participant", "by_pool", "by_fit", "overlap"
        terms = {name: weights @ getattr(self, name) for name in linear}
        step = np.max(np.abs(weights) * self.step, axis=1)
        return replace(self, **terms, step=step, metrics=[self.metrics[0]] * len(weights))

    @property
    def n_participants(self) -> int:
        return self.by_participant.shape[1]

    def tested_variance(self) -> np.ndarray:
        """Return the variance (K,) that comes from who was tested. A model that is already trained has no other."""
        return np.maximum(_squares(self.by_participant), self.step**2)

    def standard_error(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard errors (K,) and their degrees of freedom, by Satterthwaite's rule."""
        pool = _squares(self.by_pool)
        people = np.maximum(_squares(self.by_participant) + pool, self.step**2)
        fits = np.maximum(_squares(self.by_fit) - _squares(self.overlap) - pool, 0)
        variance = people + fits
        return np.sqrt(variance), variance**2 / (people**2 / self._people_df + fits**2 / self.fit_df)

    def interval(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """Return Student's interval, for differences and slopes."""
        error, df = self.standard_error()
        half = error * stdtrit(df, (1 + confidence) / 2)
        return self.mean - half, self.mean + half

    def score_interval(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """Return an interval that stays within each score's range: Wilson's, or a logarithmic one if that is open."""
        error, df = self.standard_error()
        half = error * stdtrit(df, (1 + confidence) / 2)
        ends = [
            _wilson(mean, width, step, metric) if metric.is_bounded else _logarithmic(mean, width, metric)
            for mean, width, step, metric in zip(self.mean, half, self.step, self.metrics, strict=True)
        ]
        low, high = np.transpose(ends)
        return np.minimum(low, self.mean), np.maximum(high, self.mean)

    def p_value(self) -> np.ndarray:
        """Return the two-sided p of each estimate against zero."""
        error, df = self.standard_error()
        return 2 * stdtr(df, -np.abs(self.mean) / error)

    def covariance(self) -> np.ndarray:
        """Return the estimates' covariance (K, K), whose diagonal is the squares of `standard_error`."""
        variances, directions = np.linalg.eigh(self.by_fit @ self.by_fit.T - self.overlap @ self.overlap.T)
        shape = (directions * np.maximum(variances, 0)) @ directions.T
        shape += self.by_participant @ self.by_participant.T + self.by_pool @ self.by_pool.T + np.diag(self.step**2)
        scale = self.standard_error()[0] / np.sqrt(shape.diagonal())
        return shape * np.outer(scale, scale)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw estimates (count, K) from a multivariate t."""
        df = np.median(self.standard_error()[1])
        normal = rng.multivariate_normal(np.zeros(len(self.mean)), self.covariance(), count, method="eigh")
        return self.mean + normal / np.sqrt(rng.chisquare(df, (count, 1)) / df)

    @property
    def _people_df(self) -> int:
        return max(self.n_participants - 1, 1)


def _pool_luck(conditions: Sequence[Sequence[Repeat]]) -> np.ndarray:
    """Return the variance from each training dataset as a multiple of the tested people's: (n_conditions, n_pools)."""
    members = defaultdict(list)
    for repeat in (repeat for condition in conditions for repeat in condition):
        if repeat.pool is not None:
            members[repeat.trained_on].append((repeat.participants, repeat.pool))
    luck = np.zeros((len(conditions), len(members)))
    for column, (name, own) in enumerate(members.items()):
        n_tested, n_pooled = (len(np.unique(np.concatenate(people))) for people in zip(*own, strict=True))
        luck[[first.trained_on == name for first, *_ in conditions], column] = n_tested / n_pooled
    return luck


def _wilson(mean: float, half: float, step: float, metric: Metric) -> tuple[float, float]:
    """Return Wilson's interval at the sample size that gives Student's this half-width."""
    span = metric.high - metric.low
    share = (mean - metric.low) / span
    variance = max(share * (1 - share), 0)
    pull = (half / span) ** 2 / max(variance, step)
    centre, reach = (share + pull / 2) / (1 + pull), np.sqrt(pull * variance + pull**2 / 4) / (1 + pull)
    return metric.low + span * max(centre - reach, 0), metric.low + span * min(centre + reach, 1)


def _logarithmic(mean: float, half: float, metric: Metric) -> tuple[float, float]:
    """Return Student's interval for the logarithm of the error, which is the distance from a perfect score."""
    error = max(abs(mean - metric.best), _LEAST_ERROR)
    factor = np.exp(min(half / error, _WIDEST))
    low, high = sorted(metric.best - metric.direction * error * each for each in (factor, 1 / factor))
    return low, high


def _squares(terms: np.ndarray) -> np.ndarray:
    return np.einsum("ki,ki->k", terms, terms)


def significant(p_holm: float, confidence: float) -> bool | None:
    return None if np.isnan(p_holm) else bool(p_holm < 1 - confidence)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Return Holm's adjusted p-values. A NaN is no test: it stays NaN and does not count."""
    raw = np.array(p_values, dtype=float)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    adjusted = np.full(len(raw), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
