"""One model's scores over a grid of n participants and m segments of each, and what they forecast."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from eegframe.spec.advice import AdviceSettings
from eegframe.spec.axes import SIZES
from eegframe.statistics import curve
from eegframe.statistics.conditions import Condition
from eegframe.statistics.designs import Designs
from eegframe.statistics.estimation.uncertainty import Spread
from eegframe.statistics.rows import Estimate, Row, grouped

_LADDER_STEPS = 16


class Measured(Row):
    n: float
    m: float
    measured: float
    low: float
    high: float


class FittedScore(Measured):
    fitted: float


class BackTest(Measured):
    """One of the largest cells, and what a curve that was fitted without those predicts for it."""

    held_out: str
    predicted: float
    error: float


class Forecast(Row):
    """The score to expect on new people from n training participants with m segments each."""

    LACKS = SIZES

    kind: str
    n: float
    m: float
    n_total: float
    score: float
    low: float
    high: float
    target: float
    chance_of_target: float
    cost: float


def scalings(conditions: Sequence[Condition], settings: AdviceSettings) -> list[Scaling]:
    """Return each set of conditions that differ only in the size of their training set."""
    scored = (c for c in conditions if not any(np.isnan(repeat.values[c.score]) for repeat in c.repeats))
    groups = grouped((Row(c) for c in scored if c.cell.evaluation == "held_out"), SIZES)
    return [Scaling([row.condition for row in group], settings) for group in groups if len(group) > 1]


class Scaling:
    """The conditions of one grid of sizes. The `pilot` is its largest cell."""

    def __init__(self, conditions: Sequence[Condition], settings: AdviceSettings) -> None:
        self.conditions = sorted(conditions, key=lambda c: (c.n, c.m))
        self.settings = settings.applied_to(conditions[0].metric, conditions[0].chance)
        self.n, self.m = (self._mean_counts(axis, real) for axis, real in zip(SIZES, "nm", strict=True))
        self.spread = Spread.of([c.repeats for c in self.conditions], [conditions[0].score])
        self.first = replace(conditions[0], partial=any(c.partial for c in conditions))
        self.designs = Designs.around(self.n, self.m, self.first.overhead, self.first.within_participant, self.settings)
        self._largest = int(np.argmax(self.n * self.m))

    def _mean_counts(self, axis: str, real: str) -> np.ndarray:
        """Return each condition's real count, averaged over its declared size, since "all" varies between them."""
        declared = np.array([getattr(c.cell, axis) for c in self.conditions])
        counts = np.array([getattr(c, real) for c in self.conditions])
        return np.array([counts[declared == value].mean() for value in declared])

    @property
    def has_intervals(self) -> bool:
        return not np.isnan(self.spread.standard_error()[0]).any()

    @cached_property
    def curves(self) -> curve.Curves:
        return self._fit(np.ones(len(self.n), bool))

    def _fit(self, kept: np.ndarray) -> curve.Curves:
        spread, settings = self.spread.combine(np.eye(len(kept))[kept]), self.settings
        return curve.Curves.fit(
            self.n[kept], self.m[kept], spread, self.first.chance, settings.resamples, settings.seed
        )

    def _measured(self, index: int) -> Measured:
        # Each cell's interval is its own, as in `intervals`: the others may have more seeds.
        condition = self.conditions[index]
        (low,), (high,) = Spread.of([condition.repeats], [condition.score]).score_interval(self.settings.confidence)
        return Measured(condition, self.n[index], self.m[index], self.spread.mean[index], low, high)

    @cached_property
    def pilot(self) -> Measured:
        return self._measured(self._largest)

    @cached_property
    def cells(self) -> list[FittedScore]:
        measured = map(self._measured, range(len(self.conditions)))
        return [FittedScore(**vars(cell), fitted=self.forecast(cell.n, cell.m).score) for cell in measured]

    @cached_property
    def back_test(self) -> list[BackTest]:
        rows = []
        for held_out, counts in (("participants", self.n), ("segments", self.m)):
            held = curve.largest(counts)
            if self.has_intervals and len(set(counts[~held])) > 1:
                predicted = np.median(self._fit(~held).scores(self.n[held], self.m[held]), axis=0)
                for i, score in zip(np.flatnonzero(held).tolist(), predicted, strict=True):
                    cell = self._measured(i)
                    rows.append(BackTest(**vars(cell), held_out=held_out, predicted=score, error=score - cell.measured))
        return rows

    @cached_property
    def gains(self) -> list[Estimate]:
        """The gains from doubling n, from doubling m, and from doubling n while halving m. They assume no curve."""
        spread = self.spread.combine(self.first.scale.direction * curve.gain_weights(self.n, self.m))
        return list(map(Estimate, spread.mean, *spread.interval(self.settings.confidence), strict=True))

    @property
    def n_test(self) -> float:
        """How many test participants measure a trained model's score to within `precision`."""
        spread, settings = self.spread, self.settings
        half = ndtri((1 + settings.confidence) / 2) * np.sqrt(spread.tested_variance()[self._largest])
        return float(np.maximum(np.ceil(spread.n_participants * (half / settings.precision) ** 2), 2))

    def forecast(self, n: float, m: float, kind: str = "design") -> Forecast:
        target, tail = self.settings.target or math.nan, (1 - self.settings.confidence) / 2
        scores = self.curves.scores(n, m) if self.has_intervals else np.full(1, np.nan)
        score, low, high = np.quantile(scores, [0.5, tail, 1 - tail])
        chance = (
            math.nan
            if np.isnan(target + score)
            else float(np.mean(self.first.scale.direction * (scores - target) >= 0))
        )
        n_total, cost = float(self.designs.recruited(n)), float(self.designs.cost(n, m))
        return Forecast(self.first, kind, n, m, n_total, score, low, high, target, chance, cost)

    @cached_property
    def forecasts(self) -> list[Forecast]:
        """The forecasts for the grid's cells, for a ladder of n beyond them, and for the `designs` of the settings."""
        designs, pilot = self.designs, self.pilot
        ladder = np.unique(np.geomspace(designs.min_n, designs.max_n, _LADDER_STEPS).round())
        return [
            *(self.forecast(cell.n, cell.m, "measured") for cell in self.cells),
            *(self.forecast(n, pilot.m, "curve") for n in ladder if len(ladder) > 1),
            *(self.forecast(design.n or pilot.n, design.m or pilot.m) for design in self.settings.designs),
        ]
