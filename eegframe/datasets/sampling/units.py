"""What a split keeps whole: participants with their strata, and a participant's sessions or blocks of trials."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import polars as pl

from eegframe.datasets.intake.numeric_targets import as_number
from eegframe.datasets.sampling.stratifying import LabelSet
from eegframe.errors import InputError, counted, listing, suggest
from eegframe.spec.splits import Split

OVERLAP_TOLERANCE = 1e-3  # seconds: windows that overlap by less are neighbours whose onsets were rounded

Fields = Mapping[str, Mapping[str, str]]


def owners_of(segments: pl.DataFrame) -> dict[str, str]:
    """Map each recording to its participant."""
    return dict(segments.select("recording", "participant").unique(maintain_order=True).iter_rows())


def field_values(owners: Mapping[str, str], fields: Fields, name: str, key: str) -> dict[str, str | None]:
    """Map each recording to its value of the field `name`. Raise an error if none has that field."""
    values = {recording: fields[recording].get(name) for recording in owners}
    if not any(values.values()):
        known = {field for recording in owners for field in fields[recording]} - {name}
        choices = sorted(known | {"participant", "trial"} if key == "by" else known)
        raise InputError(f"split.{key}: no recording has a field {name!r}. {suggest(name, choices)}")
    return values


def participant_strata(segments: pl.DataFrame, fields: Fields, split: Split) -> dict[str, LabelSet]:
    """Return each participant's stratum. Missing values form a stratum; someone with several values gets the lowest."""
    owners = owners_of(segments)
    strata: dict[str, LabelSet] = defaultdict(tuple)
    for name, width in (entry for item in split.stratify for entry in item.items()):
        held: dict[str, list] = {participant: [] for participant in owners.values()}
        for recording, value in field_values(owners, fields, name, "stratify").items():
            if value:
                held[owners[recording]].append(_bin(value, width, name, recording) if width else value)
        for participant, values in held.items():
            strata[participant] += (str(min(values, default="")),)
    return strata


def _bin(value: str, width: float, name: str, recording: str) -> int:
    try:
        return math.floor(float(value.replace(",", ".")) / width)
    except ValueError, OverflowError:
        raise InputError(
            f"split.stratify: {name} of {recording} is {value!r}, which is no number and so fits no bin. "
            f"Correct it, or stratify by `{name}` without a width."
        ) from None


def trial_blocks(segments: pl.DataFrame, length_s: float) -> pl.Series:
    """Number each participant's trials. Trials whose windows overlap get the same number."""
    trials = (
        segments.group_by("participant", "recording", "trial")
        .agg(start=pl.col("onset").min(), stop=pl.col("onset").max() + length_s)
        .sort("participant", "recording", "start", "trial")
    )
    apart = pl.col("start") >= pl.col("stop").cum_max().shift().over("recording") - OVERLAP_TOLERANCE
    trials = trials.with_columns(apart=apart.fill_null(True))
    trials = trials.with_columns(block=pl.col("apart").cum_sum().over("participant"))
    return segments.join(trials, on=["recording", "trial"], how="left", maintain_order="left")["block"]


def units_within_participants(
    segments: pl.DataFrame, fields: Fields, split: Split, length_s: float
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each participant's segments: their `place` in the cohort, `label`, `block`, and `group` under a field."""
    blocks = trial_blocks(segments, length_s)
    segments = segments.select("participant", "recording", "label", "true_value", block=blocks)
    if split.by != "trial":
        values = field_values(owners_of(segments), fields, split.by, "by")
        if lacking := [recording for recording, value in values.items() if not value]:
            raise InputError(f"split.by: {listing(lacking)} have no {split.by}. Add it, or `select` other recordings.")
        segments = segments.with_columns(group=pl.col("recording").replace_strict(values))
    for (participant,), own in segments.with_row_index("place").group_by("participant", maintain_order=True):
        if own["label"].n_unique() == 1:
            label = own["label"][0] if own["true_value"].has_nulls() else own["true_value"][0]
            raise InputError(
                f"split: participant {participant} has only the label {label!r}, so `by: {split.by}` cannot "
                "fit them a model. Split by participant, or leave them out with `select`."
            )
        yield str(participant), own


def rare_label_remedy(label: str) -> str:
    """Say what to do about a class that too few participants have. Ages, taken for classes, often end this way."""
    remedy = "Add participants, or merge or leave out that label with `labels.map`."
    if as_number(label) is None:
        return remedy
    return f"To predict the number, add `kind: regression` to `labels`. If these are classes: {remedy.lower()}"


def count_units(own: pl.DataFrame, split: Split) -> str:
    """Say how many trials or sessions one participant has to divide."""
    if split.by == "trial":
        return f"{own['block'].n_unique()} separate trials (those whose windows overlap count as one)"
    return f"{counted(own['group'].n_unique(), 'value')} of {split.by}"
