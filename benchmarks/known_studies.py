"""Simulated studies whose true score is known, for checking the statistics without EEG or a store.

A segment is 16 normal features. A model is really fitted: it is the difference between the training classes' means. So
the folds share training data as real ones do, and each fit's AUROC among all possible people has a closed form.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, ndtr

from eegframe.numerics.metrics import score
from eegframe.statistics.conditions import Condition
from eegframe.statistics.estimation.jackknife import SCORES, jackknife
from eegframe.statistics.estimation.uncertainty import Repeat
from eegframe.statistics.estimation.unit_scores import Predicted
from tests.support.conditions import condition_of

N_FEATURES, N_FOLDS = 16, 5


@dataclass(frozen=True)
class KnownStudy:
    """A design. Its sizes of effect are in units of a segment's noise."""

    n_tested: int
    split: Literal["folds", "hold-out", "leave one out"] = "folds"
    n_seeds: int = 1
    n_splits: int = 1
    within_participant: bool = False
    label_per_person: bool = False
    effect: float = 1.5
    shift: float = 0.4
    """The SD, in each feature, of a person's own effect and of their baseline."""
    fit_noise: float = 0.03
    """The SD, in each weight, of what a seed adds to a fit."""
    n_segments: int = 20

    @property
    def n_people(self) -> int:
        """A hold-out across participants trains on twice as many as it tests."""
        return self.n_tested * (3 if self.split == "hold-out" and not self.within_participant else 1)

    def draw(self, rng: np.random.Generator) -> Cohort:
        by = np.arange(self.n_people)[:, None] if self.label_per_person else np.arange(self.n_segments)
        labels = np.broadcast_to(by % 2, (self.n_people, self.n_segments))
        own, baseline = self.shift * rng.standard_normal((2, self.n_people, 1, N_FEATURES))
        effects = self.effect / np.sqrt(N_FEATURES) + own * (not self.label_per_person)
        noise = rng.standard_normal((*labels.shape, N_FEATURES))
        return Cohort(self, labels, (labels[..., None] - 0.5) * effects + baseline + noise, effects[:, 0], rng)

    def true_auroc(self, weights: np.ndarray) -> np.ndarray:
        """Return the AUROC of fits (..., n_features) on new people."""
        if self.label_per_person:
            variance = 2 * self.shift**2 + 2 / self.n_segments
        else:  # leave-one-out ranks each person's segments among their own
            variance = 2 + self.shift**2 * (1 if self.split == "leave one out" else 2.5)
        return ndtr(self.effect * weights.mean(-1) * np.sqrt(N_FEATURES / variance) / np.linalg.norm(weights, axis=-1))

    def expected_auroc(self, n: float, m: float) -> float:
        """Return the mean true AUROC of fits on n people with m segments each, where labels vary within people."""
        blur = np.sqrt(self.shift**2 / n + 4 / (n * m) + self.fit_noise**2)
        noise = np.random.default_rng(0).standard_normal((20_000, N_FEATURES))
        return float(self.true_auroc(self.effect / np.sqrt(N_FEATURES) + blur * np.vstack([noise, -noise])).mean())


@dataclass(frozen=True)
class Cohort:
    study: KnownStudy
    labels: np.ndarray
    """(n_people, n_segments)."""
    features: np.ndarray
    effects: np.ndarray
    rng: np.random.Generator

    def condition(self, n_dropped: int = 0, n: int = 0, m: int = 0) -> tuple[Condition, float]:
        """Fit and test without some features, on n people with m segments each. Also return the fits' true AUROC."""
        study, kept, repeats, truths = self.study, np.arange(N_FEATURES) >= n_dropped, [], []
        for split, seed in np.ndindex(study.n_splits, study.n_seeds):
            names = f"{n_dropped} {n} {m} {split} {seed}", split, seed
            repeat, truth = self._within(names, kept) if study.within_participant else self._across(names, kept, n, m)
            repeats.append(repeat)
            truths.append(truth)
        sizes = {"n_participants": n, "n_segments": m, "within_participant": study.within_participant}
        level = "participant" if study.label_per_person else "segment"
        return condition_of(repeats, level=level, **sizes), float(np.mean(truths))

    def _folds(self, n_units: int, n_groups: int, split: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fit's training and test units. Units alternate in label, and every fold keeps that balance."""
        pairs = np.random.default_rng(split).permutation(n_units // 2)
        order = np.stack([2 * pairs, 2 * pairs + 1], axis=1).ravel()
        place = np.arange(n_units) // n_groups
        n_folds = {"folds": min(N_FOLDS, place.max() + 1), "leave one out": n_units, "hold-out": 3}[self.study.split]
        for fold in range(1 if self.study.split == "hold-out" else n_folds):
            yield order[place % n_folds != fold], order[place % n_folds == fold]

    def _fit(self, features: np.ndarray, labels: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, float]:
        first, second = (features[labels == label].mean(axis=0) for label in (0, 1))
        weights = kept * (second - first + self.study.fit_noise * self.rng.standard_normal(N_FEATURES))
        return weights, -weights @ (first + second) / 2

    def _across(self, names: tuple[str, int, int], kept: np.ndarray, n: int, m: int) -> tuple[Repeat, float]:
        study, parts, fits = self.study, [], []
        for fold, (pool, test) in enumerate(self._folds(study.n_people, 1 + study.label_per_person, names[1])):
            train = np.random.default_rng([names[2], fold]).permutation(pool)[: n or None]
            weights, intercept = self._fit(self.features[train, : m or None], self.labels[train, : m or None], kept)
            fits.append(weights)
            people = test.repeat(study.n_segments)
            decisions = (self.features[test] @ weights + intercept).ravel()
            parts.append((self.labels[test].ravel(), _probabilities(decisions), people, np.full(len(people), fold)))
        labels, probabilities, people, folds = map(np.concatenate, zip(*parts, strict=True))
        values = _scores(labels, probabilities, {"participant": people} if study.label_per_person else {}, folds)
        repeat = Repeat(*names, values, *jackknife(Predicted(labels, probabilities, people, people, folds)))
        return replace(repeat, pool=pool if study.split == "hold-out" else repeat.participants), np.mean(
            study.true_auroc(np.array(fits))
        )

    def _within(self, names: tuple[str, int, int], kept: np.ndarray) -> tuple[Repeat, float]:
        scores, truths = [], []
        for features, labels, effect in zip(self.features, self.labels, self.effects, strict=True):
            parts = []
            for fold, (train, test) in enumerate(self._folds(len(labels), 2, names[1])):
                weights, intercept = self._fit(features[train], labels[train], kept)
                truths.append(ndtr(weights @ effect / np.sqrt(2 * weights @ weights)))
                parts.append((labels[test], _probabilities(features[test] @ weights + intercept), fold + 0 * test))
            tested, probabilities, folds = map(np.concatenate, zip(*parts, strict=True))
            scores.append(_scores(tested, probabilities, {}, folds))
        n_units, people = np.full(len(SCORES), len(tested) * len(scores)), np.arange(len(scores))
        return Repeat.of_own_scores(*names, n_units, people, np.transpose(scores)), np.mean(truths)


def _probabilities(decisions: np.ndarray) -> np.ndarray:
    # So gentle a slope that a participant's mean probability ranks as their mean decision does.
    return expit(0.01 * decisions[:, None] * [-1, 1])


def _scores(labels: np.ndarray, probabilities: np.ndarray, groups: dict, folds: np.ndarray) -> np.ndarray:
    found = {(level, metric): value for level, metric, value in score(labels, probabilities, groups, folds)}
    return np.array([found.get(name) for name in SCORES], dtype=float)
