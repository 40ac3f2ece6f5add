"""Figures with a category on one axis: bars, boxes and points with intervals."""

from typing import Any

import altair as alt

from eegframe.reporting.study_results import RowDict
from eegframe.reporting.style import GREY, INK, PAGE_WIDTH, PALETTE, SCORE, Arrangement, Chart, across, reference_line

_ROW_HEIGHT = 22


def _bars(layout: Arrangement, group: str, member: str, colour: alt.Color) -> Chart:
    n_groups = len(layout.values(group))
    step = min(max(56, 24 * len(layout.values(member)) + 18), (PAGE_WIDTH - 220) / n_groups)
    scale = layout.scale(group, paddingInner=0.22, paddingOuter=0.15)
    axis = alt.Axis(labelAngle=layout.label_angle(group, step), ticks=False, labelPadding=5)
    placed = alt.Chart().encode(
        x=alt.X(f"{group}:N", title=group.capitalize(), scale=scale, axis=axis),
        xOffset=alt.XOffset(f"{member}:N", scale=layout.scale(member, paddingInner=0.08)),
    )
    ceiling: dict[str, Any] = {} if layout.is_error else {"domainMax": 1}
    scores = alt.Scale(zero=True, **ceiling, **layout.floor())  # kappa and R² may be negative
    y = alt.Y("mean:Q", title=SCORE, scale=scores, axis=alt.Axis(tickCount=5))
    return alt.layer(
        placed.mark_bar().encode(y=y.stack(None), color=colour, tooltip=layout.tooltips()),
        placed.mark_rule(color=INK).encode(y="low:Q", y2="high:Q"),
        *layout.chance(),
        width=max(90, step * n_groups),
        height=190,
    )


def within_montage(layout: Arrangement) -> Chart:
    if layout.has_several_poolings():
        return layout.panels(_bars(layout, "montage", "model", layout.by_model()), "pooling")
    return _bars(layout, "montage", "series", layout.by_model("series"))


def score_by_pooling(layout: Arrangement) -> Chart:
    return _bars(layout, "model", "pooling", layout.by("pooling"))


def _rows(layout: Arrangement, column: str) -> alt.Y:
    axis = alt.Axis(ticks=False, domain=False, grid=True, labelPadding=6)
    return alt.Y(f"{column}:N", title=None, scale=layout.scale(column), axis=axis)


def _intervals(layout: Arrangement, x: alt.X, group: str, member: str, size: int) -> list[Chart]:
    """Return the layers of points with intervals: a row for each group, in which its members lie side by side."""
    beside = alt.YOffset(f"{member}:N", scale=layout.scale(member))
    placed = alt.Chart().encode(y=_rows(layout, group), yOffset=beside, color=layout.by(member))
    points = layout.points(placed, size, x=x, shape=layout.shape(member))
    return [placed.mark_rule().encode(x="low:Q", x2="high:Q"), points]


def _key(field: str, kinds: list[str], colours: list[str], shapes: list[str]) -> dict[str, Any]:
    """Return the encodings that give each kind of point its colour and shape."""
    return {
        "color": alt.Color(f"{field}:N", title=None, scale=alt.Scale(domain=kinds, range=colours)),
        "shape": alt.Shape(f"{field}:N", title=None, scale=alt.Scale(domain=kinds, range=shapes)),
    }


def published(layout: Arrangement) -> Chart:
    y = _rows(layout, "series")
    both = alt.Chart().transform_fold(["mean", "published"], as_=["source", "auroc"])
    named = both.transform_calculate(source="datum.source == 'mean' ? 'this run' : 'published'")
    key = _key("source", ["this run", "published"], [PALETTE[0], GREY], ["circle", "diamond"])
    points = layout.points(named, 60, x=across("auroc", SCORE), y=y, **key)
    errors = alt.Chart().mark_rule(color=PALETTE[0]).encode(x="low:Q", x2="high:Q", y=y)
    return alt.layer(errors, points, width=340, height=_ROW_HEIGHT * len(layout.values("series")))


def _scores_in_rows(layout: Arrangement, group: str, member: str) -> Chart:
    marks = _intervals(layout, across("mean", SCORE, **layout.floor()), group, member, size=52)
    height = max(44, (12 + 11 * len(layout.values(member))) * len(layout.values(group)))
    return alt.layer(*layout.chance("x"), *marks, width=340, height=height)


def controls(layout: Arrangement) -> Chart:
    return _scores_in_rows(layout, "series", "control")


def dataset_transfer(layout: Arrangement) -> Chart:
    return _scores_in_rows(layout, "series", "scored")


def subgroups(layout: Arrangement) -> Chart:
    return _scores_in_rows(layout, "subgroup", "series")


def montage_loss(layout: Arrangement) -> Chart:
    zero = alt.Chart().transform_aggregate(n="count()").mark_rule(color=GREY).encode(x=alt.XDatum(0))
    marks = _intervals(layout, across("loss", layout.lost()), "montage", "mode", size=42)
    height = (10 + 8 * len(layout.values("mode"))) * max(2, len(layout.values("montage")))
    return layout.panels(alt.layer(zero, reference_line("x", "margin"), *marks, width=170, height=height), "series")


def name_sizes(rows: list[RowDict]) -> list[RowDict]:
    return [
        {**row, "size": f"n = {row['n']:.0f}, m = {row['m']:.0f}", "place": place} for place, row in enumerate(rows)
    ]


def scaling_backtest(layout: Arrangement) -> Chart:
    axis = alt.Axis(ticks=False, domain=False, grid=True)
    y = alt.Y("size:N", title=None, sort=alt.EncodingSortField("place", op="min"), axis=axis)
    kinds = ["measured", "predicted without the largest n", "predicted without the largest m"]
    key = _key("kind", kinds, [INK, *PALETTE[:2]], ["circle", "diamond", "square"])
    point = layout.points(alt.Chart(), 55, opacity=0.9, y=y, **key)
    prediction = f"datum.held_out == 'participants' ? '{kinds[1]}' : '{kinds[2]}'"
    chart = alt.layer(
        alt.Chart().mark_rule(color=GREY).encode(x="low:Q", x2="high:Q", y=y),
        point.transform_calculate(kind=f"'{kinds[0]}'").encode(x=across("measured", SCORE, **layout.floor())),
        point.transform_calculate(kind=prediction).encode(x="predicted:Q"),
        width=220,
        height=alt.Step(_ROW_HEIGHT),
    )
    return layout.panels(chart, "series", margin=40)


def augmentation_effect(layout: Arrangement) -> Chart:
    scale = layout.scale("augmentation", paddingInner=0.3, paddingOuter=0.2)
    axis = alt.Axis(labelAngle=0, ticks=False, labelPadding=5, labelExpr="split(datum.label, '_')")
    placed = alt.Chart().encode(
        x=alt.X("augmentation:N", title=None, scale=scale, axis=axis),
        xOffset=alt.XOffset("model:N", scale=layout.scale("model", paddingInner=0.2)),
    )
    y = alt.Y("minimum:Q", title=f"{SCORE}, augmented − plain", axis=alt.Axis(tickCount=6))
    return alt.layer(
        reference_line("y"),
        placed.mark_rule(color=INK).encode(y=y, y2="maximum:Q"),
        placed.mark_bar(stroke=INK, strokeWidth=0.8).encode(
            y="lower_quartile:Q", y2="upper_quartile:Q", color=layout.by_model(), tooltip=layout.tooltips()
        ),
        placed.mark_bar(stroke=INK, strokeWidth=2).encode(y="median:Q", y2="median:Q", tooltip=layout.tooltips()),
        width=len(layout.values("augmentation")) * max(90, 34 * len(layout.values("model")) + 24),
        height=220,
    )
