"""Findings on how many participants, and how many segments of each."""

import math
from collections.abc import Iterator

from eegframe.spec.axes import SIZES
from eegframe.statistics.analysis import Analysis
from eegframe.statistics.recruitment import UNDECIDED, Recruitment
from eegframe.statistics.sentences import amount, percent, ranged, score_name, select
from eegframe.statistics.topics.choosing import (
    Statement,
    held_out,
    highest,
    input_size,
    is_trained,
)


def recruitment(study: Analysis) -> Iterator[Statement]:
    for grid in leading_grids(study):
        row, design = grid.summary, grid.leading
        gains = ", ".join(f"{g}, {g}_low, {g}_high" for g in ("participants_gain", "segments_gain"))
        sql = select("recruitment", f"verdict, {gains}, n_test", row, SIZES)
        yield Statement(row, row.answer, sql, SIZES, row.verdict not in UNDECIDED)
        if design and design.status != "too_small":
            sql = select("forecasts", "kind, n, m, n_total, score, low, high, chance_of_target, cost", row, SIZES)
            yield Statement(row, grid.answer, sql, SIZES, design.status not in UNDECIDED)


def forecast(study: Analysis) -> Iterator[Statement]:
    for grid in leading_grids(study):
        rows = [row for row in grid.forecasts if row.kind == "design" and grid.summary.verdict != "too_small"]
        if rows:
            designs = [
                f"{ranged(row.score, row.low, row.high)} from {row.n:,.0f} × {row.m:,.0f} "
                f"(recruit {row.n_total:,.0f}{f' for {amount(row.cost)}' if study.settings.has_costs else ''})"
                + (f", with a {percent(row.chance_of_target)} chance of the target" if grid.settings.target else "")
                for row in rows
            ]
            text = f"By training participants × segments, expect {score_name(grid.first)} {'; '.join(designs)}."
            sql = select("forecasts", "n, m, n_total, score, low, high, chance_of_target", rows[0], SIZES, ["kind"])
            yield Statement(rows[0], text, sql, SIZES)


def leading_grids(study: Analysis) -> list[Recruitment]:
    """Return each dataset's grid of sizes to report: a conclusive one, under the largest montage, with a back-test."""
    verdicts = study.recruitment
    answered = {
        row.condition.datasets for row in held_out(verdicts) if row.verdict not in UNDECIDED and is_trained(row)
    }
    rows = (row for row in verdicts if row.verdict not in UNDECIDED or row.condition.datasets not in answered)
    chosen = highest(
        rows, lambda row: (*input_size(row)[:2], not math.isnan(row.backtest_error), row.condition.lead(row.best_score))
    )
    return [grid for row in chosen for grid in study.size_grids if grid.summary is row]
