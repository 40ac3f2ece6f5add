"""Probes as a loop over scikit-learn."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

C_VALUES = (0.001, 0.01, 0.1, 1, 10, 100)


def best_probe(
    features: np.ndarray, labels: np.ndarray, train: np.ndarray, validation: np.ndarray
) -> LogisticRegression:
    """Fit each C in float32 at scikit-learn's default tolerance, and return the fit with the best validation AUROC."""
    training, held_out = features[train], features[validation]
    probes = [
        LogisticRegression(C=c, class_weight="balanced", max_iter=1000).fit(training, labels[train]) for c in C_VALUES
    ]
    return max(probes, key=lambda probe: roc_auc_score(labels[validation], probe.decision_function(held_out)))
