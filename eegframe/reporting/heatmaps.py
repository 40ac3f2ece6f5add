"""Heatmaps: train against test montage, participants against segments or channels, and paired differences."""

from collections.abc import Callable
from functools import partial
from typing import Any

import altair as alt

from eegframe.reporting.study_results import RowDict
from eegframe.reporting.style import ALL_FOR_ZERO, FAINT, FLOOR, INK, SCORE, Arrangement, Chart

LEAST_REACH = 0.02  # of a colour scale from its middle, so that noise does not get the strongest colours
_TILE_COLOUR = "datum.side == 'difference' ? scale('fill', datum.mean) : scale('color', datum.mean)"
_WIDTH, _HEIGHT = 78, 52  # of a tile with three lines of text
_bare_axis = partial(alt.Axis, domain=False, ticks=False, labelPadding=5)


def contrasting(background: str) -> alt.ColorValue:
    """The colour of text on a background, which is given as a Vega expression."""
    return alt.ColorValue(alt.ExprRef(f"luminance({background}) < 0.24 ? 'white' : '{INK}'"))


def difference_fill(field: str, title: str, reverse: bool = False) -> alt.Fill:
    """Blue above zero and red below, equally strong at equal distances. The column `reach` sets the ends."""
    ends = alt.ExprRef("[-data('rows')[0].reach, data('rows')[0].reach]")
    scale = alt.Scale(scheme="redblue", domain=ends, nice=False, reverse=reverse, clamp=True)
    return alt.Fill(f"{field}:Q", title=title, scale=scale, legend=alt.Legend(gradientLength=90, tickCount=4))


def _with_colours(rows: list[RowDict]) -> list[RowDict]:
    """Add the ends of the colour scales."""
    scores = [row["mean"] for row in rows if row["mean"] is not None and row.get("side") != "difference"] or [0]
    if max(scores) > FLOOR:
        scores = [max(FLOOR, score) for score in scores]
    middle, spread = (min(scores) + max(scores)) / 2, max(LEAST_REACH, (max(scores) - min(scores)) / 2)
    high = min(max(1, *scores), middle + spread)  # only an error can be above 1
    low = high - 2 * spread
    reach = max([LEAST_REACH, *(abs(row["mean"] or 0) for row in rows if row.get("side") == "difference")])
    return [{**row, "reach": reach, "lowest": low, "highest": high} for row in rows]


def short(value: float, decimals: int, sign: str = "") -> str:
    """Return a number that fits a tile: it loses a decimal for each further digit before the point."""
    further = len(f"{abs(value):.0f}") - 1
    return f"{value:{sign}z.{max(0, decimals - further)}f}".replace("-", "−")


def _number(row: RowDict, decimals: int, sign: str = "") -> str:
    return short(row["mean"], decimals, sign) + "†" * bool(row.get("n_skipped"))


def label_briefly(rows: list[RowDict]) -> list[RowDict]:
    signs = {"pending": "…", "failed": "×"}
    return [
        row | {"label": signs.get(row["status"], "–") if row["mean"] is None else _number(row, 2)}
        for row in _with_colours(rows)
    ]


def label_fully(rows: list[RowDict]) -> list[RowDict]:
    def text(row: RowDict) -> RowDict:
        if row["mean"] is None:
            return {"why": row["status"]}
        sign = "+" if row.get("side") == "difference" else ""
        interval = "no interval" if row["low"] is None else f"{short(row['low'], 2)} to {short(row['high'], 2)}"
        seeds = f"{row['n_seeds']} seed{'s' * (row['n_seeds'] != 1)}"
        return {"label": _number(row, 3, sign), "spread": [interval, seeds]}

    return [row | text(row) for row in _with_colours(rows)]


def _tiles(layout: Arrangement, x: alt.X, y: alt.Y, font_size: int | None = None) -> list[Chart]:
    """Return the layers of tiles that carry a full label or, given `font_size`, a brief one."""
    placed = alt.Chart().encode(x=x, y=y, tooltip=layout.tooltips())
    ends = alt.ExprRef("[data('rows')[0].lowest, data('rows')[0].highest]")
    scale = alt.Scale(scheme="viridis", domain=ends, clamp=True, reverse=layout.is_error)  # bright is good
    colour = alt.Color("mean:Q", title=SCORE, scale=scale, legend=alt.Legend(gradientLength=90, tickCount=4))
    scores = placed.transform_filter("isValid(datum.mean) && datum.side != 'difference'")
    tiles = [placed.mark_rect(color=FAINT, stroke="white"), scores.mark_rect(stroke="white").encode(color=colour)]

    def writing(field: str, **style: Any) -> Chart:
        lettered = placed.transform_filter(f"isValid(datum.{field})").mark_text(aria=False, **style)
        return lettered.encode(
            text=f"{field}:N", color=contrasting(f"isValid(datum.mean) ? ({_TILE_COLOUR}) : 'white'")
        )

    if font_size:
        return [*tiles, writing("label", fontSize=font_size)]
    return [
        *tiles,
        writing("label", fontSize=12, fontWeight="bold", dy=-11),
        writing("spread", fontSize=9, dy=3, lineHeight=11),
        writing("why", fontSize=9),
    ]


def _participants(layout: Arrangement) -> alt.Y:
    scale = alt.Scale(domain=layout.values("n_participants")[::-1])
    return alt.Y("n_participants:O", title="Participants (n)", scale=scale, axis=_bare_axis(labelExpr=ALL_FOR_ZERO))


def _segments(layout: Arrangement) -> alt.X:
    axis = _bare_axis(labelExpr=ALL_FOR_ZERO, labelAngle=0)
    return alt.X("n_segments:O", title="Segments each (m)", scale=layout.scale("n_segments"), axis=axis)


def _named(layout: Arrangement, column: str, title: str, step: float) -> alt.X:
    axis = _bare_axis(labelAngle=layout.label_angle(column, step))
    return alt.X(f"{column}:N", title=title, scale=layout.scale(column), axis=axis)


def montage_transfer(layout: Arrangement) -> Chart:
    n_trained, n_tested = len(layout.values("train_montage")), len(layout.values("test_montage"))
    step = 50 if n_tested <= 5 else 34 if n_tested <= 9 else 26
    y = alt.Y("train_montage:N", title="Training montage", scale=layout.scale("train_montage"), axis=_bare_axis())
    tiles = _tiles(layout, _named(layout, "test_montage", "Test montage", step), y, font_size=11 if step > 26 else 9)
    return layout.panels(alt.layer(*tiles, width=step * n_tested, height=min(step, 32) * n_trained), "series")


def label_shares(rows: list[RowDict]) -> list[RowDict]:
    return [
        row | {"label": "–" if share is None else [f"{share:.0%}", f"{row['count']:,.0f}"]}
        for row in rows
        for share in [row["share"]]
    ]


def confusion_matrix(layout: Arrangement) -> Chart:
    n_classes = len(layout.values("true_class"))
    step = 70 if n_classes <= 3 else 46 if n_classes <= 10 else 36
    y = alt.Y("true_class:N", title="True class", scale=layout.scale("true_class"), axis=_bare_axis())
    placed = alt.Chart().encode(x=_named(layout, "predicted_class", "Predicted class", step), y=y)
    scale = alt.Scale(scheme="blues", domain=[0, 1], clamp=True)
    legend = alt.Legend(gradientLength=90, tickCount=3, format=".0%")
    colour = alt.Fill("share:Q", title="Of the true class", scale=scale, legend=legend)
    tiles = placed.mark_rect(stroke="white").encode(fill=colour, tooltip=layout.tooltips())
    ink = contrasting("scale('fill', datum.share)")
    text = placed.mark_text(fontSize=11, dy=-6, aria=False).encode(text="label:N", color=ink)
    return layout.panels(alt.layer(tiles, text, width=step * n_classes, height=step * n_classes), "series")


def _by_participants(layout: Arrangement, x: alt.X, column: str) -> Chart:
    width, height = _WIDTH * len(layout.values(column)), _HEIGHT * len(layout.values("n_participants"))
    return layout.panels(alt.layer(*_tiles(layout, x, _participants(layout)), width=width, height=height), "series")


def scaling_heatmap(layout: Arrangement) -> Chart:
    return _by_participants(layout, _segments(layout), "n_segments")


def participants_by_channels(layout: Arrangement) -> Chart:
    return _by_participants(layout, _named(layout, "montage", "Montage", _WIDTH), "montage")


def label_sides(baseline: str, contrasted: str) -> Callable[[list[RowDict]], list[RowDict]]:
    """Return a function that labels the tiles and titles each side. Titles may name columns: `{model}`."""
    titles = {"baseline": baseline, "contrasted": contrasted, "difference": "Paired difference"}
    return lambda rows: [{**row, "panel": titles[row["side"]].format_map(row)} for row in label_fully(rows)]


def paired(layout: Arrangement) -> Chart:
    """Draw both sides of a contrast on one colour scale, and their difference on another."""
    x, y = _segments(layout), _participants(layout)
    grey, coloured, *text = _tiles(layout, x, y)
    differing = grey.transform_filter("isValid(datum.mean) && datum.side == 'difference'")
    difference = differing.mark_rect(stroke="white").encode(fill=difference_fill("mean", "Difference", layout.is_error))
    width, height = max(110, _WIDTH * len(layout.values("n_segments"))), _HEIGHT * len(layout.values("n_participants"))
    chart = alt.layer(grey, coloured, difference, *text, width=width, height=height)
    return layout.panels(chart, "side", titles="panel")
