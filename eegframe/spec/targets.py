"""What a model predicts, and the metrics that score it. numerics/metrics.py and regression.py compute them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

Level = Literal["segment", "recording", "participant"]
LEVELS: tuple[str, ...] = get_args(Level)


@dataclass(frozen=True)
class Metric:
    """A score of predictions."""

    name: str
    title: str
    chance: float | Literal["1 / n_classes", "majority", "median"]
    """What guessing scores: a number, one over the number of classes, the largest class's share, or the error of
    always guessing the median."""
    low: float = 0.0
    high: float = 1.0
    direction: int = 1
    """1 if higher is better, else -1."""
    in_sentences: str = ""
    """How it is written inside a sentence, if not as the title in lower case."""

    @property
    def best(self) -> float:
        """The score of perfect predictions."""
        return self.high if self.direction > 0 else self.low

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.high - self.low)

    @property
    def has_unit(self) -> bool:
        """Whether it is in the label's own unit, such as years."""
        return self.chance == "median"


@dataclass(frozen=True)
class Classes:
    """Each segment belongs to one of some classes. A model gives a probability for each, in the order of `names`."""

    names: tuple[str, ...]
    kind: Literal["classes"] = "classes"

    loss: ClassVar = "cross-entropy"
    c_values: ClassVar[tuple[float, ...]] = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)  # for a linear model to choose from
    metrics: ClassVar = (
        Metric("auroc", "AUROC", 0.5, in_sentences="AUROC"),
        Metric("accuracy", "Accuracy", "majority"),
        Metric("balanced_accuracy", "Balanced accuracy", "1 / n_classes"),
        Metric("kappa", "Kappa", 0.0, low=-1.0),
        Metric("sensitivity", "Sensitivity", 0.5),
        Metric("specificity", "Specificity", 0.5),
    )

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    def encode(self, segments: pl.DataFrame) -> np.ndarray:
        """Return what a model learns of each segment: its class's index."""
        return segments["label"].replace_strict({name: index for index, name in enumerate(self.names)}).to_numpy()


@dataclass(frozen=True)
class Numbers:
    """Each segment has a number, such as an age. A model gives one output, which is its prediction of that number."""

    kind: Literal["regression"] = "regression"

    names: ClassVar[tuple[str, ...]] = ()
    n_outputs: ClassVar = 1
    loss: ClassVar = "mean squared error"
    # One person's many segments share a number, and only a strong penalty then keeps a ridge from learning the person.
    c_values: ClassVar[tuple[float, ...]] = (1e-6, 1e-5, 1e-4, *Classes.c_values)
    metrics: ClassVar = (
        Metric("r2", "R²", 0.0, low=-math.inf, in_sentences="R²"),
        Metric("mae", "Mean absolute error", "median", high=math.inf, direction=-1),
        Metric("pearson", "Pearson's r", 0.0, low=-1.0, in_sentences="Pearson's r"),
    )

    def encode(self, segments: pl.DataFrame) -> np.ndarray:
        return segments["true_value"].to_numpy()


Target = Classes | Numbers
"""Any kind of target. The first of its `metrics` is the one that models are chosen by."""

METRICS = {metric.name: metric for metric in (*Classes.metrics, *Numbers.metrics)}


def metric_for(kind: str, wanted: str | None) -> str:
    """Return `wanted` if a dataset of this kind has that metric, and otherwise the first that it has."""
    names = [metric.name for metric in (Numbers if kind == Numbers.kind else Classes).metrics]
    return wanted if wanted in names else names[0]


if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = Literal[tuple(METRICS)]
