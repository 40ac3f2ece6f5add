"""What a measure is. docs/development.md has the steps for adding one."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, ClassVar, cast, get_args

from eegframe.errors import Skipped, quoted, series
from eegframe.measures.inputs.model_inputs import ModelInputs
from eegframe.spec.axes import AXES, Cell, cell_with
from eegframe.spec.grids import Grid
from eegframe.spec.targets import Target
from eegframe.store.schema import Use
from eegframe.tasks.task import Task

PlannedValues = Callable[[str], str]
"""Gives, in words, the values of an axis in a grid's planned cells."""

_IMPUTATIONS = {"omit": "omitted", "zero": "set to zero", "interpolate": "interpolated by spherical splines"}


def combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


class Measure[OwnGrid: Grid]:
    """Plans the cells of one grid, for one of its datasets and one of its models."""

    GRID: ClassVar[type[Grid]]
    """Its section of the spec. A key that is named after an axis is that axis."""
    TASKS: ClassVar[tuple[type[Task], ...]]
    """The kinds of task that it adds to the inputs' own. The last gives a cell's result."""
    TRAINS: ClassVar[bool] = False
    """Whether it changes a model's weights, from a start that the seed decides."""

    def __init__(self, name: str, grid: OwnGrid, inputs: ModelInputs) -> None:
        self.grid, self.inputs, self.table, self.dataset = grid, inputs, inputs.table, inputs.dataset
        self.names: dict[str, Any] = {"grid": name, "measure": grid.measure}
        self.names |= {"dataset": self.dataset.name, "model": inputs.name}
        self.n_possible = 0
        self.reasons: dict[str, None] = {}  # why the other cells are skipped

    @classmethod
    def for_architecture(cls, architecture: str) -> type[Measure[OwnGrid]]:
        """Return the class that plans and describes this measure for one kind of model."""
        return cls

    @classmethod
    def own_keys(cls, grid: Grid, **values: Any) -> OwnGrid:
        """Return this measure's part of a grid, which may have other measures' keys too, with `values` changed."""
        [measure] = get_args(cls.GRID.model_fields["measure"].annotation)
        keys = {key: value for key, value in grid if key in cls.GRID.model_fields} | {"measure": measure} | values
        return cast(OwnGrid, cls.GRID.model_construct(**keys))

    def plan(self) -> None:
        for axes in combinations(self.axes()):
            cell = cell_with(**self.names, **axes)
            try:
                self.table.name(self.plan_cell(cell), cell, Use(), is_result=True)
                self.n_possible += 1
            except Skipped as skipped:
                self.skip(cell, skipped)

    def plan_cell(self, cell: Cell) -> Task:
        """Add a cell's tasks to `self.table` and return the last, or raise `Skipped`."""
        raise NotImplementedError

    @classmethod
    def methods(cls, grid: OwnGrid, planned: PlannedValues, target: type[Target]) -> Iterator[str]:
        """Yield the sentences about a grid in the report's methods. Its datasets all have this kind of target."""
        raise NotImplementedError

    def axes(self) -> dict[str, list[Any]]:
        """Return the values of each of the grid's axes but the dataset and the model."""
        axes = {name: values for name, values in self.grid if name in AXES and name not in self.names}
        if "pooling" in axes:
            axes["pooling"] = axes["pooling"] or [self.inputs.default_pooling]
        return axes | {name: self.dataset.mixer.expand(axes[name] or []) for name in self.grid.MONTAGE_AXES}

    def skip(self, cell: Cell, skipped: Skipped, participant: str | None = None) -> None:
        self.reasons[skipped.reason] = None
        self.table.skip(self.TASKS[-1].STAGE, cell, participant, skipped.reason)


def opening(grid: Grid) -> str:
    return f"For {quoted(grid.model)} on {quoted(grid.dataset)},"


def imputation(grid: Grid, which: str = "outside a montage") -> str:
    return f"Channels {which} were {series((_IMPUTATIONS[how] for how in grid.missing), 'or')}."
