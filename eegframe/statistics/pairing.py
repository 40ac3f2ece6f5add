"""Find each condition's baseline and compute their paired difference. Every paired figure and table uses this."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eegframe.errors import listing
from eegframe.spec.axes import CONDITION_AXES
from eegframe.spec.targets import METRICS
from eegframe.statistics.conditions import Condition
from eegframe.statistics.estimation.uncertainty import Repeat, Spread
from eegframe.statistics.rows import Estimate, Row

# A baseline may differ in these axes, but only if no candidate has the condition's value.
LOOSE = ("grid", "missing", "learning_rate")


class Difference(Row, kw_only=True):
    """A condition minus its baseline, or the `problem` that leaves them without a result."""

    partial: bool
    score: float = math.nan
    baseline_score: float = math.nan
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
    n_test_participants: int | None = None
    n_seeds: int | None = None
    problem: str | None = None

    def as_loss(self) -> Estimate:
        """Return how much worse the condition is than its baseline."""
        worse = -self.condition.scale.direction
        return Estimate(worse * self.difference, *sorted([worse * self.low, worse * self.high]))


@dataclass(frozen=True)
class Pair:
    """A condition and the baselines that it could be compared with. More than one is an ambiguous pairing.

    `unlike` names the settings in which the baselines' grids differ from the condition's.
    """

    condition: Condition
    baselines: list[Condition]
    unlike: Sequence[str] = ()

    @property
    def problem(self) -> str | None:
        cells = [baseline.cell._asdict() for baseline in self.baselines]
        if self.unlike:
            grids = listing(dict.fromkeys(f"grid={cell['grid']}" for cell in cells))
            return f"the baseline's grid differs in {listing(self.unlike)}: {grids}"
        if len(cells) == 1:
            return None
        axes = [axis for axis in ("grid", *CONDITION_AXES) if len({cell[axis] for cell in cells}) > 1]
        choices = (",".join(f"{axis}={cell[axis]}" for axis in axes) for cell in cells)
        return f"the pairing is ambiguous: the baseline could be {listing(choices)}"

    @cached_property
    def repeats(self) -> list[tuple[Repeat, Repeat]]:
        """The finished repeats that the two sides share, on the participants whom both have."""
        first, second = self.condition, self.baselines[0]
        shared = _shared(first, second)
        if first.cell.test_dataset != second.cell.test_dataset and (first.is_transfer or second.is_transfer):
            shared = [(a, replace(b, participants=-1 - b.participants)) for a, b in shared]  # nobody is in both
        both = ((a.shared_with(b), b.shared_with(a)) for a, b in shared)
        return [(a, b) for a, b in both if len(a.participants) and len(b.participants)]

    def spread(self, score: int) -> Spread:
        """Return the condition's mean of one of SCORES, the baseline's, and their difference."""
        return Spread.of(list(zip(*self.repeats, strict=True)), [score]).combine(np.array([[1, 0], [0, 1], [1, -1]]))

    def difference(self, confidence: float) -> Difference:
        if self.problem:
            return Difference(self.condition, partial=self.condition.partial, problem=self.problem)
        spread = self.spread(self.condition.score)
        low, high = bounds(spread, self.condition.metric, confidence)
        return Difference(
            self.condition,
            partial=self.condition.partial or self.baselines[0].partial,
            score=spread.mean[0],
            baseline_score=spread.mean[1],
            difference=spread.mean[2],
            low=low[2],
            high=high[2],
            p_value=spread.p_value()[2],
            n_test_participants=spread.n_participants,
            n_seeds=len({(a.task_id, b.task_id) for a, b in self.repeats}),
        )


def bounds(spread: Spread, metric: str, confidence: float) -> np.ndarray:
    """Return the lower and upper ends (2, 3) of the intervals of a pair's two scores and their difference."""
    width = METRICS[metric].high - METRICS[metric].low
    return np.where(
        [True, True, False], spread.score_interval(confidence), np.clip(spread.interval(confidence), -width, width)
    )


def matching(conditions: Iterable[Condition], wanted: Mapping[str, object]) -> list[Condition]:
    return [c for c in conditions if all(getattr(c.cell, name) == value for name, value in wanted.items())]


def pairs(
    firsts: Iterable[Condition], conditions: Sequence[Condition], baseline: Mapping[str, object]
) -> Iterator[Pair]:
    """Pair each of `firsts` with the condition that has the values of `baseline` and is otherwise equal to it.

    An axis that one side's measure lacks is ignored. A baseline in another grid must have the same settings,
    unless `baseline` names that grid. A pair is left out until both sides have a result, unless it has a problem.
    """
    equal = [axis for axis in CONDITION_AXES if axis not in baseline and axis not in LOOSE]
    partly = [axis for axis in equal if any(getattr(c.cell, axis) is None for c in conditions)]
    ignored = [*baseline, *LOOSE, *partly, "measure"]
    index = defaultdict(list)
    for condition in matching(conditions, baseline):
        index[condition.without(ignored)].append(condition)

    for first in firsts:
        found = [second for second in index[first.without(ignored)] if _comparable(first, second, partly, baseline)]
        found = nearest(first, found)
        # Two grids may hold the very same cells.
        distinct = {frozenset(b.task_id for _, b in _shared(first, second)): second for second in found}
        unlike = sorted({key for second in found if "grid" not in baseline for key in unlike_settings(first, second)})
        if found and ((pair := Pair(first, list(distinct.values()), unlike)).problem or pair.repeats):
            yield pair


def nearest(first: Condition, found: list[Condition]) -> list[Condition]:
    """Keep the partners that share the settings of `first`, and its grid, `missing` and learning rate, if any does."""
    found = [second for second in found if not unlike_settings(first, second)] or found
    for name in LOOSE:
        found = matching(found, {name: getattr(first.cell, name)}) or found
    return found


def unlike_settings(first: Condition, second: Condition) -> list[str]:
    return [key for key, value in first.settings.items() if second.settings.get(key, value) != value]


def _comparable(first: Condition, second: Condition, axes: list[str], baseline: Mapping[str, object]) -> bool:
    if not (first.has_full_cap or second.has_full_cap or "missing" in baseline):
        axes = [*axes, "missing"]
    return (
        second is not first
        and all(len({getattr(first.cell, axis), getattr(second.cell, axis)} - {None}) < 2 for axis in axes)
        and (first.score == second.score or not (first.repeats and second.repeats))
        and bool(_shared(first, second))
    )


def _shared(first: Condition, second: Condition) -> list[tuple[Repeat, Repeat]]:
    a, b = _by_seeds(first, second), _by_seeds(second, first)
    return [(a[key], b[key]) for key in a if key in b]


def _by_seeds(condition: Condition, other: Condition) -> dict[tuple[int, int], Repeat]:
    """Index the repeats by their seeds. If the seed has no effect, one repeat serves for each of the other's seeds."""
    planned = *condition.repeats, *condition.unfinished
    if not condition.ignores_seed or other.ignores_seed:
        return {(repeat.split_seed, repeat.seed): repeat for repeat in planned}
    by_split = {repeat.split_seed: repeat for repeat in planned}
    return {
        (theirs.split_seed, theirs.seed): replace(by_split[theirs.split_seed], seed=theirs.seed)
        for theirs in (*other.repeats, *other.unfinished)
        if theirs.split_seed in by_split
    }
