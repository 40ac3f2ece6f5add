"""Split a figure's rows into views: one for each combination of the axes that the figure does not draw."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

from eegframe.reporting.study_results import RowDict, StudyResults, other_dataset
from eegframe.reporting.style import FLOOR, PALETTE, Arrangement, Chart
from eegframe.spec.axes import AXES, SIZES
from eegframe.spec.targets import METRICS
from eegframe.statistics.sentences import TITLES, describe

# A figure either draws each of these columns, or has a view for each of its values.
_FIRST = ("study", "origin", "dataset", "test_dataset", "grid", "model", "baseline_model", "pooling", "family")
KEYS = tuple(dict.fromkeys([*_FIRST, "montage_family", "mode", *AXES, "similarity_metric", "metric", "level"]))
_LINE_WIDTH = 100
_SCORES = ("mean", "score", "measured", "fitted", "predicted")
_CUT_OFF = f"R² below {FLOOR} is drawn at the end of the axis.".replace("-", "−")
Drawing = Callable[[Arrangement], Chart]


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
    annotate: Callable[[list[RowDict]], list[RowDict]] | None = None
    """Adds what only the drawing needs, such as a tile's text."""
    square: bool = False
    """Whether its panels must stay square, as a head must stay round."""


@dataclass(frozen=True)
class View:
    """The rows of a figure under one condition, with all that is needed to draw them."""

    condition: dict[str, Any]
    rows: list[RowDict]
    layout: Arrangement
    score: str
    title: dict[str, Any]


def views(figure: Figure, results: StudyResults, filters: dict[str, list[Any]] | None = None) -> list[View]:
    """Return a figure's views, the default first. `filters` keeps the rows with given values in given columns."""
    rows = results.rows(figure.name)
    if not rows:
        return []
    fixed = [axis for axis in KEYS if axis in rows[0] and axis not in figure.shows]
    if "learning_rate" not in figure.shows:
        rows = results.without_unswept_rates(rows)
    if "model" in figure.shows:
        rows = _beside_networks(rows, fixed)
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(other_dataset(row) if axis == "test_dataset" else row[axis] for axis in fixed)].append(row)

    found = []
    for values, group in groups.items():
        if all(len({row[column] for row in group}) > 1 for column in figure.varies):
            kept = [row for row in group if all(row[column] in wanted for column, wanted in (filters or {}).items())]
            kept = _of_one_participant(kept)
            if any(row[figure.details[0]] is not None for row in kept):
                found.append((dict(zip(fixed, values, strict=True)), kept))
    several_marks = {condition.get("grid") for condition, rows in found if len(rows) > 1}
    found.sort(key=lambda view: [_rank(view[0], axis, results, several_marks) for axis in fixed])
    return [_view(figure, results, condition, group) for condition, group in found]


def _beside_networks(rows: list[RowDict], fixed: list[str]) -> list[RowDict]:
    """Put a model that lacks an axis into its grid's views: a probe is not augmented, and stands beside every rate."""
    for axis in (axis for axis in fixed if axis in ("augmentation", "learning_rate")):
        values = defaultdict(set)
        for row in (row for row in rows if row[axis] is not None):
            values[row["grid"]].add(AXES[axis].neutral or row[axis])
        rows = [
            row | {axis: value} for row in rows for value in (row[axis] is None and values[row["grid"]]) or [row[axis]]
        ]
    return rows


def _of_one_participant(rows: list[RowDict]) -> list[RowDict]:
    """Keep the first participant's rows, where each has a model. A menu of participants would name them."""
    first = min((row["participant"] for row in rows if row.get("participant")), default=None)
    return [row for row in rows if row.get("participant") == first]


def varying(some: Sequence[View]) -> list[str]:
    """Return the axes that tell these views apart."""
    return [axis for axis in KEYS if len({view.condition.get(axis) for view in some}) > 1]


def _rank(condition: RowDict, axis: str, results: StudyResults, several_marks: set[Any]) -> tuple[Any, ...]:
    """Order views along an axis: largest training set and preferred score first, grids with one point last."""
    value = condition[axis]
    if preferred := results.preferences(condition.get("grid"), condition.get("dataset")).get(axis):
        return [*preferred, value].index(value), value
    if axis in SIZES:
        return value != 0, -value
    return axis == "grid" and value not in several_marks, results.rank(axis, value)


def _view(figure: Figure, results: StudyResults, condition: RowDict, rows: list[RowDict]) -> View:
    whose = ["one participant's model"] if rows[0].get("participant") else []
    intervals = [f"{results.confidence} intervals"] if "low" in figure.details else []
    scores = [row[column] for row in rows for column in _SCORES if column in figure.details and row[column] is not None]
    ends = [*scores, *(row["low"] for row in rows if row.get("low") is not None)]
    # One diverged fit can score −1,000, which would flatten all the others. Losses and tiles have no such axis.
    is_score = condition.get("metric") == "r2" and not {"loss", "status"} & {*figure.details}
    floored = is_score and bool(scores) and min(ends) < FLOOR < max(scores)
    lines = [*_packed([*describe(condition), *whose, *intervals]), *results.caveats(rows), *[_CUT_OFF] * floored]
    title = {"text": figure.title, "subtitle": [part for line in lines for part in textwrap.wrap(line, _LINE_WIDTH)]}
    columns = (*figure.shows, *figure.details)
    rows = sorted(rows, key=lambda row: [results.rank(column, row[column]) for column in figure.shows])
    rows = [{column: row[column] for column in columns} for row in rows]
    categories = {
        column: sorted({row[column] for row in rows}, key=partial(results.rank, column)) for column in figure.shows
    }
    if "model" in figure.shows:
        for row in rows:  # a series is a model under a pooling
            row["series"] = f"{row['model']} ({row['pooling']})" if row.get("pooling") else row["model"]
        categories["series"] = list(dict.fromkeys(row["series"] for row in rows))
    if len(categories.get("pooling", ())) > 1:  # beside probes, a pipeline or a network needs a place too
        rows = [row | {"pooling": row["pooling"] or "no pooling"} for row in rows]
        categories["pooling"] = [pooling or "no pooling" for pooling in categories["pooling"]]
    metric = METRICS.get(condition.get("metric", ""))
    drawn = figure.annotate(rows) if figure.annotate else rows
    layout = Arrangement(
        similarity=condition.get("similarity_metric"),
        is_error=metric is not None and metric.direction < 0,
        floored=floored,
        loss=results.target(condition.get("dataset")).loss,
        categories=tuple((column, tuple(values)) for column, values in categories.items()),
        colours=tuple(zip((model["model"] for model in results.models), cycle(PALETTE))),
        columns=tuple(column for column in columns if column in drawn[0]),
        reals=frozenset(column for column in columns if any(isinstance(row.get(column), float) for row in drawn)),
    )
    return View(condition, drawn, layout, TITLES.get(condition.get("metric", ""), ""), title)


def _packed(phrases: list[str]) -> list[str]:
    """Join phrases into lines without breaking one."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + len(phrase) + 3 <= _LINE_WIDTH:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return lines
