"""Read the numbers that a regression predicts, and divide them into a lower and an upper half."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from eegframe.errors import InputError, listing

STRATA = ["lower", "upper"]
_MAX_CODES = 10
_MIN_MEASUREMENTS = 5
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def as_number(text: str) -> float | None:
    """Parse a number with a decimal point or comma. Return None for any other text."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) + 0.0 if _NUMBER.fullmatch(text) else None


def are_measurements(values: Collection[str]) -> bool:
    """Whether some participants' or trials' values look like ages or scores, rather than a few codes of classes.

    They do if nearly all are numbers, and there are over ten different ones, or at least five that seldom repeat.
    """
    numbers = [number for number in map(as_number, values) if number is not None]
    n_different = len(set(numbers))
    seldom_repeat = n_different >= _MIN_MEASUREMENTS and 2 * n_different > len(numbers)
    return len(numbers) >= 0.8 * len(values) and (n_different > _MAX_CODES or seldom_repeat)


def check_codes(values: Collection[str], name: str) -> None:
    """Raise an error if a field or column that would be taken for classes seems to hold measurements."""
    if are_measurements(values):
        different = dict.fromkeys(values)
        raise InputError(
            f"{name} holds {len(different):,} different values, such as {listing(list(different)[:3])}, and each would "
            "be a class. To predict the number, add `kind: regression` to `labels`. If they are classes, add "
            "`kind: classes`."
        )


def read_numbers(places: Mapping[str, str], what: str, remedy: str) -> dict[str, str]:
    """Map each text to the one spelling of its number, so that `7,50` and `7.5` are the same label.

    `places` gives a recording that has each text, and `what` says where it stands there, as in "its age".
    """
    for text, recording in places.items():
        if as_number(text) is None:
            raise InputError(f"{recording}: {what} is {text!r}, but a regression needs a number. {remedy}")
    commas = [text for text in places if "," in text]
    if 0 < len(commas) < len(places) and all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"{places[commas[0]]}: {what} is {commas[0]!r}, where the comma could mark decimals or thousands. "
            f"Write {commas[0].replace(',', '.')} or {commas[0].replace(',', '')}."
        )
    return {text: repr(as_number(text)) for text in places}


def with_strata(segments: pl.DataFrame, within_participant: bool) -> pl.DataFrame:
    """Move each segment's number from `label` to `true_value`, and label it with its half, `lower` or `upper`.

    The halves stand in for classes wherever segments are balanced or compared. They hold equally many participants if
    each has one value, and else equally many trials: of each participant, under a split within participants.
    """
    segments = segments.with_columns(true_value=pl.col("label").cast(pl.Float64))
    value = pl.col("true_value")
    if segments["true_value"].n_unique() == 1:
        raise InputError(
            f"every segment has the value {segments['true_value'][0]:g}, so a regression has nothing to predict. "
            "Check `labels` and `select`."
        )
    units = segments.select("participant", value).unique()
    if len(units) > units["participant"].n_unique():
        units = segments.unique(["recording", "trial"])
    elif within_participant:
        raise InputError(
            "each participant has one value, so a split within participants has nothing to predict. "
            "Set `split.by: participant`."
        )
    cut = pl.lit(_median_cut(units["true_value"]))
    if within_participant:
        cuts = {part["participant"][0]: _median_cut(part["true_value"]) for part in units.partition_by("participant")}
        cut = pl.col("participant").replace_strict(cuts, return_dtype=pl.Float64)
    return segments.with_columns(label=pl.when(value > cut).then(pl.lit(STRATA[1])).otherwise(pl.lit(STRATA[0])))


def _median_cut(values: pl.Series) -> float:
    """Return the top of the lower half. Equal values stay together, and the largest is above the cut if any differ."""
    distinct, counts = np.unique(values.to_numpy(), return_counts=True)
    below = counts.cumsum()[:-1]
    return float(distinct[np.abs(2 * below - len(values)).argmin() if len(below) else 0])
