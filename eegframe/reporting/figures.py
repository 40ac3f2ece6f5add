"""The report's figures as Altair charts."""

import json
from functools import lru_cache
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from eegframe.errors import InputError, listing, suggest
from eegframe.reporting.appearance import Colors, recolour, resize
from eegframe.reporting.catalog import FIGURES
from eegframe.reporting.study_results import StudyResults
from eegframe.reporting.style import CONFIG, ROWS, SCORE, Arrangement
from eegframe.reporting.views import Figure, View, views
from eegframe.spec.axes import SIZES
from eegframe.spec.fields import as_list
from eegframe.statistics.querying import AnalysedSnapshot

FIGURE_NAMES = tuple(FIGURES)


def chart(
    snapshot: AnalysedSnapshot,
    name: str,
    filters: dict[str, Any],
    *,
    width: float | None = None,
    height: float | None = None,
    title: str | None = None,
    colors: Colors | None = None,
) -> alt.TopLevelMixin:
    """Return a figure as the report first shows it. `Results.chart` describes the arguments."""
    if name not in FIGURES:
        raise InputError(f"There is no figure named {name!r}. {suggest(name, FIGURE_NAMES)}")
    studies = [results for study in snapshot.studies if (results := StudyResults(snapshot, study)).rows(name)]
    wanted = {column: _accepted(column, value, name, studies) for column, value in filters.items() if studies}
    found = {results.study: some for results in studies if (some := views(FIGURES[name], results, wanted))}
    if not found:
        condition = " under these filters" if studies and filters else ""
        raise InputError(f"The figure {name!r} has no data{condition}. `eegframe sql {name}` shows what it draws.")
    if len(found) > 1:
        raise InputError(f"Several studies have the figure {name!r}: {listing(found)}. Choose one with `study=`.")
    [[view, *_]] = found.values()
    spec = vega_lite(FIGURES[name], view)
    resize(spec, width, height, FIGURES[name].square)
    if colors is not None:
        recolour(spec, colors)
    if title is not None:
        spec["title"] = view.title | {"text": str(title)}
    return alt.Chart.from_dict(spec)


def _accepted(column: str, value: Any, name: str, studies: list[StudyResults]) -> list[Any]:
    rows = [row for results in studies for row in results.rows(name)]
    if column not in rows[0]:
        raise InputError(f"The figure {name!r} has no column {column!r}. {suggest(column, rows[0])}")
    values = [0 if column in SIZES and item == "all" else item for item in as_list(value)]
    known = list(dict.fromkeys(row[column] for row in rows))
    for item in values:
        if item not in known:
            raise InputError(f"The figure {name!r} has no {column} {item!r}. It has {listing(map(repr, known), 24)}.")
    return values


@lru_cache(maxsize=256)
def _drawing(figure: Figure, layout: Arrangement) -> str:
    with debug_mode(False):  # Altair's validation would take longer than the rest of the report
        spec = figure.draw(layout).properties(data=ROWS).to_dict(validate=False)
    return json.dumps({key: value for key, value in spec.items() if key != "config"}, ensure_ascii=False)


def drawing(figure: Figure, view: View) -> dict[str, Any]:
    """Return a view's Vega-Lite spec without its rows, title and config."""
    return dict(json.loads(_drawing(figure, view.layout).replace(SCORE, view.score)))


def vega_lite(figure: Figure, view: View) -> dict[str, Any]:
    """Return the whole Vega-Lite spec of a view."""
    return drawing(figure, view) | {"config": CONFIG, "title": view.title, "datasets": {"rows": view.rows}}
