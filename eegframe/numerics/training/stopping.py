"""When to check a network on its validation set, which check to keep, and when to stop. It needs no PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SHORTEST_GAP, LONGEST_GAP = 10, 500  # batches between checks
GROWTH = 1.25  # of the batch number, from one check to the next
FEWEST_BATCHES, FEWEST_PASSES = 400, 20  # before a plateau counts
LONGEST_START = 3000  # batches after which a plateau counts, however little was learnt
STARTED, MEMORISED = 0.9, 0.05  # the training loss, as a share of the loss of guessing
TREND_CHECKS = 4  # the fewest that a trend is fitted to
TOLERANCES = (0.005, 0.03)  # the range of the gain for which twice the batches are worth it


class Check(NamedTuple):
    """One validation. `train_loss` is the mean since the last. The score, AUROC or R², is NaN with one label."""

    batch: int
    train_loss: float
    validation_loss: float
    validation_score: float


class Problem(NamedTuple):
    """What stopping knows of the data. `guessing_loss` is the lowest training loss that ignores the EEG."""

    batches_per_pass: float
    n_validation: int
    guessing_loss: float

    @property
    def tolerance(self) -> float:
        """The smallest gain that counts: about the standard error of the validation score."""
        return float(np.clip(0.5 / math.sqrt(self.n_validation), *TOLERANCES))


@dataclass(frozen=True)
class Stopping:
    """The settings of early stopping. Where `evaluate_every` or `patience` is None, that part adapts to the run."""

    select: str
    max_batches: int
    evaluate_every: int | None
    patience: int | None

    def check_after(self, batch: int) -> int:
        """Return the batch of the next check. It does not depend on results, so the runs of a stack check alike."""
        gap = self.evaluate_every or min(max(SHORTEST_GAP, int((GROWTH - 1) * batch)), LONGEST_GAP)
        return min(batch + gap, self.max_batches)

    def best(self, history: Sequence[Check]) -> int:
        """Return the index of the check to keep: of equals, the first."""
        ranks = [rank(self.select, check.validation_loss, check.validation_score) for check in history]
        return ranks.index(min(ranks))

    def is_done(self, history: Sequence[Check], problem: Problem) -> bool:
        """Return whether training ends at the last check."""
        last = history[-1]
        if last.batch >= self.max_batches:
            return True
        if self.patience is not None:
            return len(history) - 1 - self.best(history) >= self.patience
        has_started = last.train_loss < STARTED * problem.guessing_loss or problem.guessing_loss == 0
        earliest = _earliest_stop(problem.batches_per_pass) if has_started else LONGEST_START
        return last.batch >= earliest and self._is_level(history, problem)

    def warning(self, history: Sequence[Check], problem: Problem) -> str | None:
        """Return `first_check`, `still_improving` or None for a run that has ended. One check alone shows neither."""
        if len(history) == 1:
            return None
        if (best := self.best(history)) == 0:
            return "first_check"
        if history[-1].batch < self.max_batches or self._is_level(history, problem):
            return None
        gain, error = _trend(history, self._merits(history))
        return "still_improving" if best == len(history) - 1 or gain - error > problem.tolerance else None

    def expected_length(self, batches_per_pass: float) -> tuple[int, int]:
        """Guess a run's numbers of batches and of checks, for the plan's estimate of time."""
        batches = [self.check_after(0)]
        peak, n_further = _earliest_stop(batches_per_pass), self.patience or 2
        if self.evaluate_every and self.patience:
            peak = 3 * self.evaluate_every
        while batches[-1] < self.max_batches and (len(batches) <= n_further or batches[-1 - n_further] < peak):
            batches.append(self.check_after(batches[-1]))
        return batches[-1], len(batches)

    def _merits(self, history: Sequence[Check]) -> list[float]:
        """Return what `select` judges each check by, such that higher is better."""
        return [-rank(self.select, check.validation_loss, check.validation_score)[0] for check in history]

    def _is_level(self, history: Sequence[Check], problem: Problem) -> bool:
        """Return whether twice the batches would gain too little, by `select` and by the validation loss."""
        gain, error = _trend(history, self._merits(history))
        # Noisy checks must not pass for a plateau while there is something left to learn.
        if history[-1].train_loss > MEMORISED * problem.guessing_loss:
            gain += error
        fall, _ = _trend(history, [-check.validation_loss for check in history])
        return len(history) >= TREND_CHECKS and max(gain, fall) < problem.tolerance


def rank(select: str, loss: float, score: float | None) -> tuple[float, float]:
    """Return a key that sorts the best validation result first."""
    return (loss if select == "loss" or score is None or math.isnan(score) else -score), loss


def _earliest_stop(batches_per_pass: float) -> float:
    return min(max(FEWEST_BATCHES, FEWEST_PASSES * batches_per_pass), LONGEST_START)


def _trend(history: Sequence[Check], values: Sequence[float]) -> tuple[float, float]:
    """Return the least-squares rise of `values` for each doubling of the batches, and its standard error.

    It is fitted to the second half of the run, so one lucky early check cannot hide later progress.
    """
    n = max(TREND_CHECKS, sum(2 * check.batch >= history[-1].batch for check in history))
    if len(history) < n:
        return 0.0, math.inf
    x, y = np.log2([check.batch for check in history[-n:]]), np.array(values[-n:])
    x, y = x - x.mean(), y - y.mean()
    slope = x @ y / (x @ x)
    return slope, math.sqrt(np.sum((y - slope * x) ** 2) / (n - 2) / (x @ x))
