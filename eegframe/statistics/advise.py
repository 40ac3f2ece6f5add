"""The `advise` and `compare` commands."""

from dataclasses import dataclass

import polars as pl

from eegframe.errors import InputError
from eegframe.spec.axes import CONDITION_AXES
from eegframe.statistics.analysis import Analysis
from eegframe.statistics.comparisons import Comparison, Side, named_comparisons, named_pairs, side_text
from eegframe.statistics.printout import blocks
from eegframe.statistics.querying import AnalysedSnapshot
from eegframe.statistics.rows import frame


@dataclass(frozen=True, repr=False)
class Advice:
    """The answers for each study of a snapshot. Print it to read them."""

    snapshot: AnalysedSnapshot
    analyses: list[Analysis]

    def table(self, name: str) -> pl.DataFrame:
        """Return an advice table, under the settings that this advice was asked with."""
        return self.snapshot.table(name)

    def __repr__(self) -> str:
        return "\n\n".join(block.text() for study in self.analyses for block in blocks(study))

    def _repr_html_(self) -> str:
        shown = "".join(block.html() for study in self.analyses for block in blocks(study))
        # The classes keep MathJax from reading a name with dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width: 50em">{shown}</div>'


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
