"""The `advise` and `compare` commands."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from eegframe.errors import InputError
from eegframe.spec.axes import CONDITION_AXES, SIZES
from eegframe.statistics.analysis import Analysis
from eegframe.statistics.comparisons import Comparison, Side, named_comparisons, named_pairs, side_text
from eegframe.statistics.findings import findings, subject
from eegframe.statistics.querying import AnalysedSnapshot
from eegframe.statistics.rows import frame
from eegframe.statistics.scaling import Scaling
from eegframe.statistics.sentences import ranged
from eegframe.statistics.topics.sizes import leading_grids

WIDTH = 100
_HELD_OUT = {"participants": "largest n", "segments": "largest m"}


@dataclass(frozen=True, repr=False)
class Advice:
    """The answers for each study of a snapshot. Print it to read them."""

    snapshot: AnalysedSnapshot
    analyses: list[Analysis]

    def table(self, name: str) -> pl.DataFrame:
        """Return an advice table, under the settings that this advice was asked with."""
        return self.snapshot.table(name)

    def __repr__(self) -> str:
        return "\n\n".join(paragraph for study in self.analyses for paragraph in _paragraphs(study))


def compare(snapshot: AnalysedSnapshot, first: Side, second: Side) -> pl.DataFrame:
    """Return `first` minus `second`, paired, with the columns of `comparisons`.

    Each side is a mapping of axes to values, or text such as "model=cbramod,pooling=roi". Every condition that
    matches `first` is paired with the one that has the values of `second` and is otherwise the same.
    """
    studies = snapshot.analyses
    found = named_pairs([study.planned for study in studies], first, second)
    if not any(found):
        raise InputError(
            f"No condition with {side_text(first)} has a partner with {side_text(second)} that shares a split seed and "
            "a seed with it and equals it in every other axis. Name each axis that differs on the second side."
        )
    tables = (
        named_comparisons(own, first, second, s.settings.confidence) for own, s in zip(found, studies, strict=True)
    )
    return frame(Comparison, [row for rows in tables for row in rows])


def narrowed(compared: pl.DataFrame) -> pl.DataFrame:
    """Select the columns to print in a terminal: the axes that vary, the caveats that apply, and the results."""
    varying = [name for name in ("study", "grid", *CONDITION_AXES) if compared[name].n_unique() > 1]
    if (compared["test_dataset"] == compared["dataset"]).all():
        varying = [name for name in varying if name != "test_dataset"]
    marks = [name for name in ("simulated", "seen_in_pretraining", "partial") if compared[name].any()]
    marks += ["weights"] if compared["weights"].is_in(["random", "file"]).any() else []
    results = "score", "baseline_score", "difference", "low", "high", "p_holm", "significant"
    return compared.select(*varying, *marks, "metric", "level", *results)


def _paragraphs(study: Analysis) -> Iterator[str]:
    settings, found = study.settings, findings(study)
    yield f"Study {study.study}. Ranges are {100 * settings.confidence:g}% intervals."
    if not found:
        yield "There is nothing to advise on: that needs a grid whose measure is probe or train."
        return
    # A caveat that applies to every finding is printed once, at the top.
    own = [row.caveats for row in found if row.subject]
    common = [caveat for caveat in own[0] if all(caveat in other for other in own)] if own else []
    if common:
        yield _wrapped(" ".join(common))
    for settled, rows in groupby(found, lambda row: row.settled):
        if not settled:
            yield "Not settled by this run:"
        for row in rows:
            rest = [caveat for caveat in row.caveats if caveat not in common]
            below = [_wrapped(" ".join([f"[{row.subject}]", *rest]), "    ")] if row.subject else []
            yield "\n".join([_wrapped(row.finding, f"{row.rank:>2}. "), *below])

    leading = leading_grids(study)
    for grid in leading:
        yield _back_test(grid.scaling, subject(study, grid.first, SIZES))
    if hint := _next_step(study):
        yield _wrapped(hint)
    if len(study.size_grids) > len(leading):
        yield _wrapped("The tables recruitment, recommendations and forecasts hold the other models and conditions.")
    yield _wrapped('The query behind each finding: eegframe sql "SELECT rank, sql FROM findings"')


def _next_step(study: Analysis) -> str | None:
    settings = study.settings
    if not study.size_grids:
        hint = "To learn whom to recruit, give a grid several n_participants, such as [4, 8, 16, all]."
        return None if study.progress[0] else hint
    if not (settings.budget or settings.target):
        return "For the number to recruit, give a score to reach with --target, or costs and a --budget."
    if study.recommendations and all(row.status == "too_small" for row in study.recommendations):
        return "No design is recommended, since no grid gives a verdict."
    return None


def _back_test(scaling: Scaling, subject: str) -> str:
    if not scaling.back_test:
        return _wrapped(f"No back-test: without its largest cells the grid is too small to fit. [{subject}]")
    lines = [
        _wrapped(f"Back-test: the curve fitted without its largest cells, against those cells. [{subject}]"),
        f"    {'held out':<12}{'n':>6}{'m':>6}  {'predicted':>9}  {'error':>6}  measured",
    ]
    lines += [
        f"    {_HELD_OUT[row.held_out]:<12}{row.n:>6.0f}{row.m:>6.0f}  {row.predicted:>9.3f}  "
        f"{row.error:>+z6.3f}  {ranged(row.measured, row.low, row.high)}"
        for row in scaling.back_test
    ]
    return "\n".join(lines)


def _wrapped(text: str, prefix: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix), break_on_hyphens=False
    )
