"""A grid without `measure`, in which each model goes its usual way."""

from eegframe.measures.probe import ProbeGrid, Probing
from eegframe.measures.train import Training
from eegframe.measures.train_grid import TrainGrid
from eegframe.models.model import Model


class UsualGrid(ProbeGrid, TrainGrid):
    """Without `measure`, a model with features (band power, or an encoder with weights) is probed, and any other is
    trained. The grid takes the keys of both measures, and each model gets those of its own."""

    measure: None = None  # type: ignore[assignment]
    """What to measure."""


def usual_measure(model: Model) -> type[Probing | Training]:
    is_encoder = model.traits.tokens is not None and not model.traits.fixed_channels
    return Probing if is_encoder and (model.path or not model.traits.trainable) else Training
