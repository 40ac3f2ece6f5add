"""How columns and the values of axes read on a figure."""

from typing import Any

SCORES = {
    "auroc": "AUROC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "cosine": "Cosine similarity",
    "roi_cosine": "Cosine per region",
    "wasserstein": "Wasserstein distance",
    "cka": "CKA (plain)",
    "cka_debiased": "CKA (debiased)",
}

_COLUMNS = {
    "n_participants": "Participants",
    "n_segments": "Segments",
    "n_recordings": "Recordings",
    "n_train_participants": "Training participants",
    "n_train_segments": "Training segments",
    "n_test_participants": "Test participants",
    "n_channels": "Channels",
    "n_seeds": "Seeds",
    "n_slots": "Slots",
    "n_pairs": "Pairs",
    "n_cells": "Cells",
    "n_skipped": "Skipped cells",
    "series": "Model",
    "n": "n",
    "m": "m",
    "missing": "Missing channels",
    "similarity_metric": "Similarity",
    "segment_length": "Segment (s)",
    "interval": "Interval",
    "low": "Interval from",
    "high": "Interval to",
    "rho": "ρ",
    "p_value": "p",
    "p_holm": "p (Holm)",
    "p_bonferroni": "p (Bonferroni)",
}

_VALUES: dict[str, dict[Any, str]] = {
    "metric": SCORES,
    "similarity_metric": SCORES,
    "evaluation": {"held_out": "held-out"},
    "n_participants": {0: "all"},
    "n_segments": {0: "all"},
}

# An axis at this value goes without saying, and is shown first.
NEUTRAL = {
    "montage": "full",
    "train_montage": "full",
    "test_montage": "full",
    "missing": "omit",
    "evaluation": "held_out",
    "n_participants": 0,
    "n_segments": 0,
    "sampling": "uniform",
    "control": "none",
    "augmentation": "none",
}

_PHRASES = {
    "dataset": "dataset {}",
    "model": "{}",
    "baseline_model": "against {}",
    "pooling": "{} pooling",
    "train_montage": "fitted under {}",
    "test_montage": "tested under {}",
    "missing": "missing channels: {}",
    "evaluation": "{} evaluation",
    "mode": "{}",
    "n_participants": "n = {}",
    "n_segments": "m = {}",
    "sampling": "{} sampling",
    "montage_family": "family {}",
    "learning_rate": "rate {}",
    "level": "scored by {}",
}


def heading(column: str) -> str:
    return _COLUMNS.get(column, column.replace("_", " ").capitalize())


def spell(column: str, value: Any) -> str:
    """Return a column's value as text. Names from the spec stay as they were written."""
    if value is None:
        return "–"
    if column == "learning_rate":
        return f"{value:g}"
    return _VALUES.get(column, {}).get(value, str(value))


def describe(condition: dict[str, Any]) -> list[str]:
    """Return a phrase for each axis that a figure holds fixed, but for those that go without saying."""
    if "train_montage" in condition and condition["train_montage"] == condition.get("test_montage"):
        same = {"train_montage": "montage", "test_montage": "montage"}
        condition = {same.get(axis, axis): value for axis, value in condition.items()}
    return [
        _PHRASES.get(axis, heading(axis).lower() + " {}").format(spell(axis, value))
        for axis, value in condition.items()
        if value is not None
        and axis not in ("study", "metric", "similarity_metric")
        and (axis == "evaluation" or value != NEUTRAL.get(axis))
    ]
