"""What can be scored on a dataset without reading its EEG."""

import numpy as np
import polars as pl

from eegframe.spec.targets import LEVELS, METRICS


def chance_levels(segments: pl.DataFrame, within_participant: bool) -> np.ndarray:
    """Return what guessing scores on these numbered segments, for each level and metric: (n_scores,)."""
    chances = []
    for units in map(segments.unique, ("segment_id", *LEVELS[1:])):
        counts = units["label"].unique_counts().to_numpy()
        # A model of one participant can learn that person's own median.
        errors = units.group_by("person" if within_participant else "dataset").agg(
            error=(pl.col("label") - pl.col("label").median()).abs().mean()
        )
        rules = {
            "1 / n_classes": 1 / len(counts),
            "majority": counts.max() / counts.sum(),
            "median": errors["error"].mean(),
        }
        chances += [rules[each.chance] if isinstance(each.chance, str) else each.chance for each in METRICS.values()]
    return np.array(chances)
