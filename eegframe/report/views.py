"""A figure shows some axes and holds the others fixed. Each combination of those is one view of it."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from eegframe.report.results import Row, StudyResults
from eegframe.report.style import Drawing, Layout, model_colours
from eegframe.report.wording import NEUTRAL, SCORES, describe

# Rows that differ in one of these never share a mark: a figure shows the axis, or has a view for each value.
AXES = (
    *("study", "dataset", "grid", "model", "baseline_model", "pooling", "family", "montage_family", "mode", "montage"),
    *("train_montage", "test_montage", "missing", "evaluation", "n_participants", "n_segments", "sampling"),
    *("control", "augmentation", "learning_rate", "split_seed", "seed", "participant", "similarity_metric"),
    *("metric", "level"),
)
_CHANNEL_COUNTS = {"montage": "n_channels", "train_montage": "train_channels", "test_montage": "test_channels"}
_SUBTITLE_WIDTH = 100


@dataclass(frozen=True)
class Figure:
    """How the rows of the bundled query of the same name are drawn."""

    name: str
    title: str
    caption: str
    draw: Drawing
    shows: tuple[str, ...]
    """The columns that position or style a mark. Together they tell the rows of a view apart."""
    details: tuple[str, ...]
    """The other columns that are drawn or appear in tooltips. A view with no value in the first is left out."""
    varies: tuple[str, ...] = ()
    """A view in which one of these has a single value is left out."""
    annotate: Callable[[list[Row]], list[Row]] | None = None
    """Adds what only the drawing needs, such as a tile's text."""


@dataclass(frozen=True)
class View:
    """The rows of a figure under one condition, with all that is needed to draw them."""

    condition: dict[str, Any]
    rows: list[Row]
    layout: Layout
    score: str
    title: dict[str, Any]


def views(figure: Figure, results: StudyResults, filters: dict[str, list[Any]] | None = None) -> list[View]:
    """Return a figure's views, the default first. `filters` keeps the rows with given values in given columns."""
    rows = results.rows(figure.name)
    if not rows:
        return []
    fixed = [axis for axis in AXES if axis in rows[0] and axis not in figure.shows]
    if "learning_rate" in fixed:
        rows = _without_lone_rates(rows)
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[axis] for axis in fixed)].append(row)

    found = []
    for values, group in groups.items():
        if all(len({row[column] for row in group}) > 1 for column in figure.varies):
            kept = [row for row in group if all(row[column] in wanted for column, wanted in (filters or {}).items())]
            if any(row[figure.details[0]] is not None for row in kept):
                found.append((dict(zip(fixed, values, strict=True)), kept))
    found.sort(key=_ordering(results, found))
    return [_view(figure, results, condition, group) for condition, group in found]


def varying(some: Sequence[View]) -> list[str]:
    """Return the axes that tell these views apart."""
    return [axis for axis in AXES if len({view.condition.get(axis) for view in some}) > 1]


def _without_lone_rates(rows: list[Row]) -> list[Row]:
    """Models have rates of their own. Only a rate that varies for one model is an axis."""
    rates = defaultdict(set)
    for row in rows:
        rates[row["grid"], row["dataset"], row["model"]].add(row["learning_rate"])
    return [
        row if len(rates[row["grid"], row["dataset"], row["model"]]) > 1 else {**row, "learning_rate": None}
        for row in rows
    ]


def _ordering(results: StudyResults, found: list[tuple[Row, list[Row]]]) -> Callable[[tuple[Row, list[Row]]], Any]:
    """Grids keep the order of the spec, but those with a single mark come last. Then go
    neutral values, the largest training set and the preferred score.
    """
    fullest: Counter[Any] = Counter()
    for condition, rows in found:
        fullest[condition.get("grid")] = max(fullest[condition.get("grid")], len(rows))

    def key(view: tuple[Row, list[Row]]) -> list[tuple[Any, ...]]:
        condition = view[0]
        preferred = results.preferences(condition.get("grid"), condition.get("dataset"))
        ranks: list[tuple[Any, ...]] = []
        for axis, value in condition.items():
            if axis in preferred:
                ranks.append(([*preferred[axis], value].index(value), value))
            elif axis == "grid":
                ranks.append((fullest[value] == 1, list(results.spec["grids"]).index(value)))
            elif axis == "dataset":
                ranks.append((list(results.spec["datasets"]).index(value),))
            elif axis in ("n_participants", "n_segments"):
                ranks.append((value != 0, -value))
            else:
                ranks.append((value != NEUTRAL.get(axis), *_natural(value)))
        return ranks

    return key


def _natural(value: Any) -> tuple[Any, ...]:
    """Sort `even_8` before `even_16`, and a missing value first."""
    if isinstance(value, str):
        return 2, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value)
    return (0, 0) if value is None else (1, value)


def _view(figure: Figure, results: StudyResults, condition: Row, rows: list[Row]) -> View:
    lines = [_packed(describe(condition)), *([mark] for mark in results.marks(rows))]
    subtitle = [part for block in lines for line in block for part in textwrap.wrap(line, _SUBTITLE_WIDTH)]
    models = [model["model"] for model in results.models]
    rows = _sorted(rows, figure.shows, models)
    if "model" in figure.shows:
        _name_series(rows)
    kept = [*figure.shows, *figure.details, "series"]
    rows = [{column: row[column] for column in kept if column in row} for row in rows]
    categories = {
        column: tuple(dict.fromkeys(row[column] for row in _sorted(rows, [column], models))) for column in figure.shows
    }
    layout = Layout(
        fixed=tuple(
            (axis, condition[axis]) for axis in ("model", "baseline_model", "similarity_metric") if axis in condition
        ),
        categories=tuple({**categories, "series": tuple(dict.fromkeys(row.get("series") for row in rows))}.items()),
        colours=tuple(model_colours(models).items()),
        tooltip=tuple(
            (column, isinstance(_sample(rows, column), float)) for column in (*figure.shows, *figure.details)
        ),
    )
    title = {"text": figure.title, "subtitle": subtitle}
    score = SCORES.get(condition.get("metric", ""), "")
    return View(condition, figure.annotate(rows) if figure.annotate else rows, layout, score, title)


def _packed(phrases: list[str]) -> list[str]:
    """Join phrases into lines without breaking one."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + len(phrase) + 3 <= _SUBTITLE_WIDTH:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return lines


def _sample(rows: list[Row], column: str) -> Any:
    return next((row[column] for row in rows if row[column] is not None), None)


def _sorted(rows: list[Row], columns: Sequence[str], models: list[str]) -> list[Row]:
    """Models keep the order of the spec, montages shrink, and counts grow up to "all"."""

    def rank(row: Row, column: str) -> tuple[Any, ...]:
        value = row[column]
        if column == "model":
            return (models.index(value),)
        if column in _CHANNEL_COUNTS:
            return -(row.get(_CHANNEL_COUNTS[column]) or 0), value != "full", *_natural(value)
        if column in ("n_participants", "n_segments"):
            return value == 0, value
        return value != NEUTRAL.get(column), *_natural(value)

    return [dict(row) for row in sorted(rows, key=lambda row: [rank(row, column) for column in columns])]


def _name_series(rows: list[Row]) -> None:
    """A series is a model under a pooling."""
    for row in rows:
        row["series"] = f"{row['model']} ({row['pooling']})" if row.get("pooling") else row["model"]
