"""Every score of every condition, with its interval."""

from collections.abc import Iterator

import numpy as np

from eegframe.statistics.conditions import Condition
from eegframe.statistics.estimation.jackknife import SCORES
from eegframe.statistics.estimation.uncertainty import Spread
from eegframe.statistics.rows import Estimate, Row


class Interval(Row):
    """`participant_mean` is the mean of each participant's own score, where labels vary within participants."""

    FACTS = ("condition_id", "train_channels", "test_channels", "n", "m", "partial")

    mean: float
    low: float
    high: float
    standard_error: float
    chance: float
    participant_mean: Estimate
    n_test_participants: int
    n_seeds: int

    @property
    def beats_chance(self) -> bool:
        return self.condition.beats_chance(self.low, self.high)


def intervals(condition: Condition, confidence: float) -> Iterator[Interval]:
    spread = Spread.of([condition.repeats], range(len(SCORES)))
    (low, high), (error, _) = spread.score_interval(confidence), spread.standard_error()
    each = Spread.of([[repeat.averaged() for repeat in condition.repeats]], range(len(SCORES)))
    averages = list(map(Estimate, each.mean, *each.score_interval(confidence), strict=True))
    for i in np.flatnonzero(~np.isnan(spread.mean)).tolist():
        scores = spread.mean[i], low[i], high[i], error[i], condition.chances[i]
        yield Interval(condition.at(i), *scores, averages[i], spread.n_participants, condition.n_distinct)
