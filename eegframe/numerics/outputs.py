"""A model's outputs (n_segments, n_outputs): a probability for each class or, in one column, a predicted number."""

import math

import numpy as np

from eegframe.numerics.metrics import auroc
from eegframe.numerics.regression import r2


def validation_score(labels: np.ndarray, outputs: np.ndarray) -> float:
    """Return the score that settings and weights are chosen by: AUROC, or R². It is NaN if the labels are all equal."""
    score = r2(labels, outputs[:, 0]) if outputs.shape[1] == 1 else auroc(labels, outputs)
    return math.nan if score is None else score
