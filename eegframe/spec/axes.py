"""The axes of a grid, each declared once. The plan's tables, the views, the statistics and the figures follow them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, get_args

FULL = "full"
ALL = 0


@dataclass(frozen=True)
class Axis:
    """What is known of one axis. `name`, `type` and `neutral` are filled in from its field of `Cell`."""

    phrase: str
    """How it reads in a finding or on a figure. `words` stand in for some of its values."""
    changes: Literal["sample", "fit", "test"] = "fit"
    """What it changes: the `sample` of training segments, the `fit` made on them, or only the `test` of that fit."""
    words: Mapping[Any, str] = field(default_factory=dict)
    sentence: str = ""
    """What the report's methods say of its values, unless all are neutral. Without it, its measure must say that."""
    repeats: bool = False
    """Its values are repeats of one condition, and scores are averaged over them."""
    compare: Literal["each pair", "with the baseline"] | None = None
    """Which of its values the advice compares unasked: `each pair`, or each `with the baseline`."""
    baseline: str | None = None
    """The second side of those comparisons, if it is not the neutral value."""
    always_named: bool = False
    name: str = ""
    type: Any = str
    neutral: Any = None
    """The value that goes without saying, unless `always_named`. A plan that is older than the axis has this value."""


_MATCHED = "Matched evaluation scored the training segments under the test montage."
_SHUFFLED = "A control was fitted to shuffled labels."
_AUGMENTED = "Augmentation of the training batches was {}."
_EVALUATION = Axis("{} evaluation", "test", {"held_out": "held-out"}, sentence=_MATCHED, always_named=True)
_CONTROL = Axis("control {}", "sample", sentence=_SHUFFLED, compare="each pair", baseline="shuffled_labels")


class Cell(NamedTuple):
    """One combination of a grid's axes. An axis that the cell's measure lacks is None; see `cell_with`."""

    grid: str = ""
    measure: str = ""
    dataset: Annotated[str, Axis("dataset {}")] = ""
    test_dataset: Annotated[str, Axis("tested on {}", "test")] = ""  # in a scored cell, `dataset` if no other
    model: Annotated[str, Axis("{}")] = ""
    pooling: Annotated[str, Axis("{} pooling", compare="each pair")] = ""
    montage: Annotated[str, Axis("montage {}")] = FULL
    train_montage: Annotated[str, Axis("fitted under {}")] = FULL
    test_montage: Annotated[str, Axis("tested under {}", "test")] = FULL
    missing: Annotated[str, Axis("missing channels: {}", compare="each pair")] = "omit"
    evaluation: Annotated[str, _EVALUATION] = "held_out"
    n_participants: Annotated[int, Axis("n = {}", "sample", {ALL: "all"})] = ALL
    n_segments: Annotated[int, Axis("m = {}", "sample", {ALL: "all"})] = ALL
    sampling: Annotated[str, Axis("{} sampling", "sample", compare="each pair")] = "uniform"
    control: Annotated[str, _CONTROL] = "none"
    augmentation: Annotated[str, Axis("augmentation {}", sentence=_AUGMENTED, compare="with the baseline")] = "none"
    learning_rate: Annotated[float | None, Axis("rate {}")] = None  # None where tuning chooses it
    split_seed: Annotated[int, Axis("split seed {}", "sample", repeats=True, always_named=True)] = 0
    seed: Annotated[int, Axis("seed {}", "sample", repeats=True, always_named=True)] = 0


_BLANK: dict[str, Any] = dict.fromkeys(Cell._fields)


def cell_with(**values: Any) -> Cell:
    """Return the cell that has these values, and lacks every other axis."""
    return Cell._make((_BLANK | values).values())


def _declared(name: str, hint: Any, axis: Axis) -> Axis:
    return replace(axis, name=name, type=(get_args(hint) or [hint])[0], neutral=Cell._field_defaults[name])


AXES = {name: _declared(name, *get_args(hint)) for name, hint in Cell.__annotations__.items() if get_args(hint)}

CONDITION_AXES = tuple(name for name, axis in AXES.items() if not axis.repeats and name != "montage")
"""Scored cells of one grid that agree in all of these are repeats of one condition."""

SUBSAMPLING = tuple(name for name in CONDITION_AXES if AXES[name].changes == "sample")
SIZES = ("n_participants", "n_segments")
MONTAGES = ("train_montage", "test_montage")
