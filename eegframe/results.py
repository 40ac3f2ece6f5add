"""A store opened for reading: SQL, charts and advice."""

from __future__ import annotations

import html
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eegframe.errors import InputError, counted, listing, suggest
from eegframe.sql.queries import QUERY_NAMES, query_text

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

    from eegframe.reporting.appearance import Colors
    from eegframe.statistics.advise import Advice
    from eegframe.statistics.comparisons import Side
    from eegframe.statistics.querying import AnalysedSnapshot
    from eegframe.store.store import Store

_SUMMARY = """
    SELECT
        study, grid, list_sort(list_distinct(list(dataset) || list(test_dataset))), list(DISTINCT model ORDER BY model),
        sum(done), sum(pending), sum(failed), sum(skipped)
    FROM ({}) GROUP BY ALL ORDER BY ALL
"""
_HEADINGS = ("Study", "Grid", "Datasets", "Models", "Cells done", "Pending", "Failed", "Skipped")
_MAX_GRIDS = 12


class Results:
    """Every call sees the store as it is at that moment, so it can follow a run in progress."""

    def __init__(self, store: Store, study: str | None = None) -> None:
        self._store, self.study = store, study
        self.path = store.root
        self.studies = [plan.study for plan in store.plans(study)]

    def __repr__(self) -> str:
        return f"<eegframe results of {', '.join(self.studies)} in {self.path}>"

    def _repr_html_(self) -> str:
        """For Jupyter: how far each grid is, and what to call next."""
        grids = self._snapshot().rows(_SUMMARY.format(query_text("progress").rstrip().rstrip(";")))
        rows = [_html_row("th", _HEADINGS)] + [
            _html_row("td", [study, grid, listing(datasets, 6), listing(models, 6), *(f"{n:,}" for n in counts)])
            for study, grid, datasets, models, *counts in grids[:_MAX_GRIDS]
        ]
        more = f"<p>And {counted(len(grids) - _MAX_GRIDS, 'more grid')}.</p>" * (len(grids) > _MAX_GRIDS)
        calls = (".advise()", '.sql("scores")', '.chart("within_montage")', ".compare(first, second)")
        return (  # the classes keep MathJax from reading a name with dollar signs as a formula
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>eegframe results</b> in <code>{html.escape(str(self.path))}</code></p>"
            f"<table>{''.join(rows)}</table>{more}"
            f"<p>{' · '.join(f'<code>{call}</code>' for call in calls)}</p></div>"
        )

    def _snapshot(self, settings: Mapping[str, object] | None = None) -> AnalysedSnapshot:
        from eegframe.statistics.querying import AnalysedSnapshot

        return AnalysedSnapshot(self._store, self.study, settings)

    def sql(self, query: str | Path, **frames: Any) -> pl.DataFrame:
        """Run SQL text, a `.sql` file or a bundled query; the name of a view gives all of it.

        `frames` are Polars or pandas data frames, which this query can read as tables under the names given.
        """
        from polars.exceptions import ComputeError

        snapshot, text = self._snapshot(), str(query)
        for name, frame in frames.items():
            if name.lower() in map(str.lower, _table_names(snapshot)):  # SQL ignores case
                raise InputError(f"There is already a table named {name!r}. Pass the frame under another name.")
            snapshot.register(name, _as_polars(name, frame))
        if text in QUERY_NAMES:
            text = query_text(text)
        elif isinstance(query, Path) or (text.endswith(".sql") and "\n" not in text):
            text = _read_query(Path(text).expanduser())
        elif text.replace("-", "_").isidentifier():
            if text not in (names := _table_names(snapshot)):
                raise InputError(f"There is no bundled query or view {text!r}. {suggest(text, [*QUERY_NAMES, *names])}")
            text = f"SELECT * FROM {text}"
        try:
            return snapshot.sql(text)
        except ComputeError as error:
            cause = str(error).split(". ")[0]
            raise InputError(
                f"The result cannot be read: {cause}. Cast an interval with epoch() or `::VARCHAR`."
            ) from None

    def chart(
        self,
        name: str,
        *,
        width: float | None = None,
        height: float | None = None,
        title: str | None = None,
        colors: Colors | None = None,
        **filters: Any,
    ) -> alt.TopLevelMixin:
        """One of the report's figures, as an Altair chart.

        Parameters
        ----------
        width, height
            Of each panel, in pixels, without its axes and legend.
        title
            Replaces the first line. The conditions and caveats below it stay.
        colors
            A list of CSS colours in the legend's order (for a heatmap, from low to high), a dictionary from the
            legend's entries to colours, or the name of a Vega scheme.
        **filters
            A value, or a list of values, for any column of the figure's query: `evaluation="matched"`.
        """
        from eegframe.reporting.figures import chart

        return chart(self._snapshot(), name, filters, width=width, height=height, title=title, colors=colors)

    def advise(self, **settings: Any) -> Advice:
        """Whom to recruit and which electrodes to keep. `settings` override the spec's `advice` section."""
        from eegframe.statistics.advise import Advice

        snapshot = self._snapshot(settings)
        return Advice(snapshot, snapshot.analyses)

    def compare(self, first: Side, second: Side, **settings: Any) -> pl.DataFrame:
        """Paired differences between two conditions, such as `"model=cbramod"` and `"model=bandpower"`."""
        from eegframe.statistics.advise import compare

        return compare(self._snapshot(settings), first, second)


def _table_names(snapshot: AnalysedSnapshot) -> list[str]:
    from eegframe.statistics.querying import TABLES

    views = snapshot.rows("SELECT view_name FROM duckdb_views() WHERE schema_name = 'main' AND NOT internal")
    return [*TABLES, *(name for (name,) in views)]


def _as_polars(name: str, frame: Any) -> pl.DataFrame:
    """Return a user's data frame in Polars. A pandas index that has a name becomes a column."""
    import polars as pl

    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        try:
            frame = pl.from_pandas(frame.reset_index() if any(frame.index.names) else frame)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The frame {name!r} cannot be read: {error}. Give each column one type and its own name."
            ) from None
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"{name!r} is of type {type(frame).__name__}. Pass a Polars or pandas data frame.")
    if not frame.collect_schema():
        raise InputError(f"The frame {name!r} has no columns.")
    return frame.lazy().collect()


def _html_row(tag: str, texts: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"


def _read_query(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
