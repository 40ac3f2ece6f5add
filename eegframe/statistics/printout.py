"""A study's advice as a list of blocks, which are written as text for a terminal or as HTML for a notebook."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from eegframe.spec.axes import SIZES
from eegframe.statistics.analysis import Analysis
from eegframe.statistics.findings import findings, subject
from eegframe.statistics.scaling import BackTest
from eegframe.statistics.sentences import ranged
from eegframe.statistics.topics.sizes import leading_grids

WIDTH = 100
_HELD_OUT = {"participants": "largest n", "segments": "largest m"}


@dataclass(frozen=True)
class Paragraph:
    words: str
    is_heading: bool = False

    def text(self) -> str:
        return _wrapped(self.words)

    def html(self) -> str:
        return _element("p", _element("b" if self.is_heading else "span", html.escape(self.words)))


@dataclass(frozen=True)
class Item:
    """A numbered finding, with a `note` of its subject and caveats below it."""

    rank: int
    finding: str
    note: str

    def text(self) -> str:
        return "\n".join(filter(None, [_wrapped(self.finding, f"{self.rank:>2}. "), _wrapped(self.note, "    ")]))

    def html(self) -> str:
        note = f"<br><small>{html.escape(self.note)}</small>" if self.note else ""
        return f'<ol start="{self.rank}"><li>{html.escape(self.finding)}{note}</li></ol>'


@dataclass(frozen=True)
class BackTestTable:
    caption: str
    rows: Sequence[BackTest]

    def _cells(self) -> Iterator[Sequence[str]]:
        yield "held out", "n", "m", "predicted", "error", "measured"
        for row in self.rows:
            numbers = f"{row.n:.0f}", f"{row.m:.0f}", f"{row.predicted:.3f}", f"{row.error:+z.3f}"
            yield _HELD_OUT[row.held_out], *numbers, ranged(row.measured, row.low, row.high)

    def text(self) -> str:
        lines = ("    {:<12}{:>6}{:>6}  {:>9}  {:>6}  {}".format(*cells) for cells in self._cells())
        return "\n".join([_wrapped(self.caption), *lines])

    def html(self) -> str:
        rows = (
            _element("tr", "".join(_element("td" if number else "th", html.escape(cell)) for cell in cells))
            for number, cells in enumerate(self._cells())
        )
        return Paragraph(self.caption).html() + _element("table", "".join(rows))


def blocks(study: Analysis) -> Iterator[Paragraph | Item | BackTestTable]:
    settings, found = study.settings, findings(study)
    yield Paragraph(f"Study {study.study}. Ranges are {100 * settings.confidence:g}% intervals.", is_heading=True)
    if not found:
        yield Paragraph("There is nothing to advise on: that needs a grid whose measure is probe or train.")
        return
    # A caveat that applies to every finding is printed once, at the top.
    own = [row.caveats for row in found if row.subject]
    common = [caveat for caveat in own[0] if all(caveat in other for other in own)] if own else []
    if common:
        yield Paragraph(" ".join(common))
    for settled, rows in groupby(found, lambda row: row.settled):
        if not settled:
            yield Paragraph("Not settled by this run:", is_heading=True)
        for row in rows:
            rest = [caveat for caveat in row.caveats if caveat not in common]
            yield Item(row.rank, row.finding, " ".join([f"[{row.subject}]", *rest]) if row.subject else "")

    leading = leading_grids(study)
    for grid in leading:
        about, tested = subject(study, grid.first, SIZES), grid.scaling.back_test
        yield (
            BackTestTable(
                f"Back-test: the curve fitted without its largest cells, against those cells. [{about}]", tested
            )
            if tested
            else Paragraph(f"No back-test: without its largest cells the grid is too small to fit. [{about}]")
        )
    if hint := _next_step(study):
        yield Paragraph(hint)
    if len(study.size_grids) > len(leading):
        yield Paragraph("The tables recruitment, recommendations and forecasts hold the other models and conditions.")
    yield Paragraph('The query behind each finding: eegframe sql "SELECT rank, sql FROM findings"')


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


def _wrapped(text: str, prefix: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix), break_on_hyphens=False
    )


def _element(tag: str, content: str) -> str:
    return f"<{tag}>{content}</{tag}>"
