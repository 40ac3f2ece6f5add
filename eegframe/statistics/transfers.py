"""Each score on another dataset, beside the same model's scores within the training and the test dataset."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from eegframe.statistics.conditions import Condition
from eegframe.statistics.estimation.uncertainty import Spread
from eegframe.statistics.pairing import LOOSE, Pair, matching, nearest, unlike_settings
from eegframe.statistics.rows import NO_ESTIMATE, Estimate, Row

_FREE = ("dataset", "test_dataset", *LOOSE)


class Transfer(Row):
    """`loss` is how much worse `score` is than `within_test`, paired over the test dataset's participants."""

    FACTS = ("condition_id", "train_channels", "test_channels", "n", "m", "partial")

    score: Estimate
    within_train: Estimate
    within_test: Estimate
    loss: Estimate
    chance: float
    n_test_participants: int
    within_test_channels: int | None


def transfers(conditions: Sequence[Condition], confidence: float) -> Iterator[Transfer]:
    """Yield a row for each finished transfer. `conditions` are all that are planned."""
    within = defaultdict(list)
    for condition in conditions:
        if not condition.is_transfer:
            within[condition.cell.dataset, condition.without(_FREE)].append(condition)
    for condition in matching(conditions, {"evaluation": "held_out"}):
        if condition.is_transfer and condition.repeats:
            train, test = (_match(condition, within[name, condition.without(_FREE)]) for name in condition.datasets)
            own, first, second = (_estimate(each, condition.score, confidence) for each in (condition, train, test))
            n_tested = len(condition.repeats[0].participants)
            loss, n_channels = _loss(condition, test, confidence), test.test_channels if test else None
            yield Transfer(condition, own, first, second, loss, condition.chance, n_tested, n_channels)


def _match(condition: Condition, candidates: list[Condition]) -> Condition | None:
    """Return the same model within one dataset. Of several grids that hold it, take the one with the most repeats."""
    found = [each for each in nearest(condition, candidates) if not unlike_settings(condition, each)]
    if len({each.cell.learning_rate for each in found}) != 1:
        return None
    return max(found, key=lambda each: len(each.repeats))


def _estimate(condition: Condition | None, score: int, confidence: float) -> Estimate:
    if not (condition and condition.repeats):
        return NO_ESTIMATE
    spread = Spread.of([condition.repeats], [score])
    (low,), (high,) = spread.score_interval(confidence)
    return Estimate(spread.mean[0], low, high)


def _loss(condition: Condition, baseline: Condition | None, confidence: float) -> Estimate:
    if not (baseline and (pair := Pair(condition, [baseline])).repeats):
        return NO_ESTIMATE
    return pair.difference(confidence).as_loss()
