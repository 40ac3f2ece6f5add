"""The rows of the advice tables are frozen dataclasses, whose fields are the columns. docs/advice.md explains them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, dataclass_transform, get_args, get_type_hints

import polars as pl

from eegframe.spec.axes import AXES, CONDITION_AXES, Cell
from eegframe.statistics.conditions import Condition

_TYPES: dict[Any, Any] = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
_TYPES[list[float]] = pl.List(pl.Float64)
_FACTS = ("architecture", "weights", "simulated", "seen_in_pretraining", "metric", "level")


class Estimate(NamedTuple):
    """A number with its interval. As a field `x` it gives the columns `x`, `x_low` and `x_high`."""

    value: float
    low: float
    high: float


NO_ESTIMATE = Estimate(math.nan, math.nan, math.nan)


@dataclass_transform(frozen_default=True)
class _Frozen:
    def __init_subclass__(cls, kw_only: bool = False) -> None:
        dataclass(cls, frozen=True, kw_only=kw_only)


class Row(_Frozen):
    """A result for one condition. Its columns are that condition's axes and attributes, and then its own fields."""

    FACTS: ClassVar[tuple[str, ...]] = ()
    """More attributes of the condition that are columns."""
    LACKS: ClassVar[tuple[str, ...]] = ()
    """Names to leave out of the columns: axes that the row summarises over, and inherited fields."""

    condition: Condition

    @property
    def cell(self) -> Cell:
        return self.condition.cell

    def column(self, name: str) -> Any:
        kind: type = type(self)
        return attrgetter(_columns(kind)[name][0])(self)


@cache
def _columns(kind: type) -> dict[str, tuple[str, Any]]:
    """Return each column's attribute path in a row, and its type."""
    columns: dict[str, tuple[str, Any]] = {}
    if issubclass(kind, Row):
        facts = get_type_hints(Condition)
        columns["study"] = "condition.study", str
        columns |= {name: (f"cell.{name}", str) for name in ("grid", "measure")}
        columns |= {name: (f"cell.{name}", AXES[name].type) for name in CONDITION_AXES}
        columns |= {name: (f"condition.{name}", facts[name]) for name in (*_FACTS, *kind.FACTS)}
    for name, hint in get_type_hints(kind).items():
        if hint is Estimate:
            columns |= {name + end: (f"{name}.{end[1:] or 'value'}", float) for end in ("", "_low", "_high")}
        elif (plain := get_args(hint)[0] if type(None) in get_args(hint) else hint) in _TYPES:
            columns[name] = name, plain
    return {name: column for name, column in columns.items() if name not in getattr(kind, "LACKS", ())}


def frame(kind: type, rows: Sequence[object]) -> pl.DataFrame:
    """Return rows of one kind as a table. NaN becomes null."""
    columns = _columns(kind).items()
    values = {name: list(map(attrgetter(path), rows)) for name, (path, _) in columns}
    return pl.DataFrame(values, {name: _TYPES[plain] for name, (_, plain) in columns}).fill_nan(None)


def grouped[AnyRow: Row](rows: Iterable[AnyRow], spanned: Sequence[str], *more: str) -> list[list[AnyRow]]:
    """Group rows that agree in their grid, in every axis but the `spanned` ones, and in the fields `more`."""
    groups: dict[object, list[AnyRow]] = {}
    for row in rows:
        groups.setdefault((row.condition.without(spanned), *(getattr(row, name) for name in more)), []).append(row)
    return list(groups.values())
