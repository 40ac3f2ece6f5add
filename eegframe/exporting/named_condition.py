"""Find the one condition that a user means by naming some of its axes."""

from collections.abc import Sequence

from eegframe.errors import InputError, listing
from eegframe.spec.axes import AXES, CONDITION_AXES, SIZES, Cell
from eegframe.statistics.comparisons import Side, resolve_side, side_text
from eegframe.statistics.conditions import Condition
from eegframe.statistics.pairing import matching, unlike_settings


def named_condition(conditions: Sequence[Condition], side: Side) -> Condition:
    """Return the finished condition with these values. Axes that are not named take their plainest value."""
    found = matching(conditions, resolve_side(side, conditions))
    found = matching(found, {"control": "none", "evaluation": "held_out"})
    if not found:
        raise InputError(
            f"No finished condition has {side_text(side)}, true labels and a held-out score. "
            "`eegframe sql mean_scores` lists the conditions."
        )
    settled = {*SIZES, "grid"}
    for tested, fitted in (("test_dataset", "dataset"), ("test_montage", "train_montage")):
        if alike := [each for each in found if getattr(each.cell, tested) == getattr(each.cell, fitted)]:
            found, settled = alike, settled | {tested}
    for name in CONDITION_AXES:
        if name not in SIZES and (neutral := AXES[name].neutral):
            found = [each for each in found if getattr(each.cell, name) in (neutral, None)] or found

    def values(name: str) -> set[object]:
        return {getattr(each.cell, name) for each in found} - {None}

    open_axes = [name for name in Cell._fields if name not in settled and len(values(name)) > 1]
    if len({each.study for each in found}) > 1:
        raise InputError(f"Several studies have {side_text(side)}. Choose one with --study.")
    if not open_axes and any(unlike_settings(found[0], each) for each in found):
        open_axes = ["grid"]
    if open_axes:
        first = "model" if "model" in open_axes else open_axes[0]  # the other axes may follow from it
        choices = sorted(f"{first}={value}" for value in values(first))
        raise InputError(f"{side_text(side)} fits several conditions. Add one of: {listing(choices, 12)}.")
    return max(found, key=lambda each: (each.n * each.m, each.n_distinct))
