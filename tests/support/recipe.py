"""The training recipe that a spec gives by default."""

from typing import Any

from eegframe.measures.train_grid import TrainingSettings
from eegframe.numerics.training.runs import Recipe


def default_recipe(**changes: Any) -> Recipe:
    grid = {"learning_rate": 1e-3, "augmentation": "none", "balanced": True}
    return Recipe(**TrainingSettings().model_dump() | grid | changes)
