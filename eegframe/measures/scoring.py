"""The task that turns a fitted model's outputs into scores and predictions."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eegframe.measures.inputs.examples import Examples
from eegframe.measures.inputs.prepare import Setup
from eegframe.montages.cap import Cap
from eegframe.numerics.metrics import decide, score
from eegframe.numerics.regression import score_values
from eegframe.spec.targets import LEVELS, Numbers, Target
from eegframe.store.schema import INTEGER, REAL, TEXT, result_table
from eegframe.tasks.context import Context
from eegframe.tasks.task import Outcome, Output, Shared, Task

PREDICTION_BYTES = 40  # for each test segment

FITS = result_table(
    chosen_c=REAL,
    learning_rate=REAL,
    best_batch=INTEGER,
    validation_loss=REAL,
    validation_auroc=REAL,
    validation_r2=REAL,
    n_stacked=INTEGER,
    warning=TEXT,
)


def validation_column(target: Target) -> str:
    return f"validation_{target.metrics[0].name}"


def or_null(value: float) -> float | None:
    return None if math.isnan(value) else value


class Scoring(Shared):
    """What is predicted, and the levels above the segment at which it is scored too."""

    target: Target
    levels: tuple[str, ...]
    tested_classes: tuple[str, ...] = ()
    """Those of another dataset that is tested on. Its selections' ids hold only their indices."""


class Reading(NamedTuple):
    """What a fitted model's file needs beside it. A probe also has a `pooling`, and under `roi` its `regions`."""

    setup: Setup
    cap: Cap
    target: Target
    pooling: str | None = None
    regions: list[list[float]] | None = None


class Score(Task):
    """One cell's scores and predictions, pooled over its folds: each fit on its test. A subclass runs the models."""

    STAGE = "score"
    TABLES = {
        "scores": result_table(level=TEXT, metric=TEXT, value=REAL),
        "predictions": result_table(
            segment_id=TEXT, fold=INTEGER, predicted=TEXT, probabilities=pa.list_(pa.float32()), predicted_value=REAL
        ),
    }
    DISK = "predictions. Shorten an axis, such as `seed`"

    scoring: Scoring
    fits: tuple[Output, ...]
    tests: tuple[Examples, ...]

    @property
    def n_segments(self) -> int:
        return sum([test.selection.n_segments for test in self.tests])

    def outcome(self, context: Context, outputs: Sequence[np.ndarray]) -> Outcome:
        """Score `outputs`: for each fold, its probabilities or its predicted numbers (n_segments, n_outputs)."""
        target, tests = self.scoring.target, [test.selection for test in self.tests]
        if not np.isfinite(joined := np.concatenate(outputs)).all():
            return Outcome(self, error=ValueError("The model's outputs on the test segments are not finite."))
        rows, labels = map(np.concatenate, zip(*(test.labelled(context, target) for test in tests), strict=True))
        segment_ids, numbers = _segment_columns(context, tests[0].dataset)
        groups = {level: numbers[level][rows] for level in self.scoring.levels}
        folds = np.repeat(np.arange(len(tests)), [test.n_segments for test in tests])
        predictions = {"segment_id": segment_ids.take(rows), "fold": folds}
        if isinstance(target, Numbers):
            values = score_values(labels, joined[:, 0], groups, folds)
            predictions["predicted_value"] = joined[:, 0]
        else:
            values = score(labels, joined, groups, folds)
            offsets = np.arange(0, joined.size + 1, joined.shape[1])
            predictions["predicted"] = pa.array(target.names).take(decide(joined))
            predictions["probabilities"] = pa.ListArray.from_arrays(offsets, joined.astype(np.float32).ravel())
        scores = dict(zip(("level", "metric", "value"), zip(*values, strict=True), strict=True))
        return Outcome(self, {"scores": scores, "predictions": predictions})


@lru_cache(maxsize=8)
def _segment_columns(context: Context, dataset: str) -> tuple[pa.Array, dict[str, np.ndarray]]:
    """Return each segment's id, and the number of its recording and of its participant."""
    segments = context.segments(dataset)
    groups = {level: segments[level].rle_id().to_numpy() for level in LEVELS[1:]}
    return segments["segment_id"].to_arrow().cast(TEXT), groups
