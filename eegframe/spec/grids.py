"""The keys that grids share. A list is an axis, and a cell is one combination of the axes. Measures add their own."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from eegframe.spec.axes import ALL, MONTAGES
from eegframe.spec.fields import Integers, OneOrMore, Section, Seed

Pooling = Literal["concat", "roi", "channel_mean", "attention"]
Amount = Annotated[
    int,
    Field(ge=0, lt=2**31),
    BeforeValidator(lambda value: ALL if value == "all" else value),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"const": "all"}]}),
]


class Grid(Section):
    """The keys of every grid."""

    MONTAGE_AXES: ClassVar[tuple[str, ...]] = ()

    measure: str | None
    """What to measure."""
    dataset: OneOrMore[str]
    """Keys of `datasets`."""
    model: OneOrMore[str]
    """Keys of `models`."""
    missing: OneOrMore[Literal["omit", "zero", "interpolate"]] = ["omit"]
    """What the model gets for the channels outside a montage: nothing, zeros, or spherical splines."""

    @property
    def embedded_per_label(self) -> float:
        """How many of each participant's segments of a label it reads."""
        return float("inf")

    def datasets(self) -> Iterator[tuple[str, tuple[str | int, ...]]]:
        """Yield each dataset that it names, with the keys that lead there."""
        yield from ((name, ("dataset", index)) for index, name in enumerate(self.dataset))

    def montages(self) -> Iterator[tuple[str, tuple[str | int, ...]]]:
        """Yield each montage or family that it names, with the keys that lead there."""
        for axis in self.MONTAGE_AXES:
            yield from ((name, (axis, index)) for index, name in enumerate(getattr(self, axis) or ()))


class ScoredGrid(Grid):
    """The keys of a grid whose models are fitted and scored."""

    MONTAGE_AXES = MONTAGES

    test_dataset: OneOrMore[str] | None = None
    """Datasets to score on; by default `dataset` itself, by its `split`. For any other, a model is fitted once on all
    of `dataset`. Channels are matched by site and labels by name, and `missing` says what happens to absent ones."""
    train_montage: OneOrMore[str] = ["full"]
    """Montages or families to fit under."""
    test_montage: OneOrMore[str] | None = None
    """Montages or families to score under; by default the training montage."""
    evaluation: OneOrMore[Literal["held_out", "matched"]] = ["held_out"]
    """`held_out` scores the test part; `matched` scores the training segments, so that only the montage differs."""
    n_participants: Integers[Amount] = [ALL]
    """Training participants; 0 or `all` for all."""
    n_segments: Integers[Amount] = [ALL]
    """Training segments of each participant; 0 or `all` for all."""
    sampling: OneOrMore[Literal["uniform", "contiguous"]] = ["uniform"]
    """Draw a participant's segments anywhere, or as one block within a recording."""
    control: OneOrMore[Literal["none", "shuffled_labels"]] = ["none"]
    """`shuffled_labels` permutes the labels of training and validation, and scores against the true ones."""
    split_seed: Integers[Seed] = [0]
    """Decides who is in train, validation and test. `0..4` is an inclusive range. A dataset's split seeds times its
    segments may come to 200 million."""
    seed: Integers[Seed] = [0]
    """Decides the subsample, the initial weights, the batch order and the augmentation draws."""
    draw: Literal["nested", "independent"] = "nested"
    """Whether smaller draws lie within larger ones and keep the class proportions."""
    class_weight: Literal["balanced", "none"] = "balanced"
    """Whether the loss weights each class by its inverse frequency."""

    def datasets(self) -> Iterator[tuple[str, tuple[str | int, ...]]]:
        yield from super().datasets()
        yield from ((name, ("test_dataset", index)) for index, name in enumerate(self.test_dataset or ()))
