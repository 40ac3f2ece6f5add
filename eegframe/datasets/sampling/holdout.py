"""Split segments into train, validation and test, keeping each participant or trial within one part."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from eegframe.datasets.sampling.stratifying import LabelSet, participant_labels, stratified_split
from eegframe.datasets.sampling.units import (
    Fields,
    count_units,
    field_values,
    owners_of,
    participant_strata,
    rare_label_remedy,
    units_within_participants,
)
from eegframe.errors import InputError
from eegframe.spec.splits import DEFAULT_RATIOS, DEFAULT_VALIDATION, Split

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
UNUSED = -1


def assign_parts(segments: pl.DataFrame, fields: Fields, split: Split, split_seed: int, length_s: float) -> np.ndarray:
    """Return (n_segments,) int8: each segment's index into PARTS, or -1 where it is unused.

    Parameters
    ----------
    segments
        A cohort's segments, grouped by recording and sorted by onset within each.
    fields
        The fields of each recording, by its name.
    """
    if split.within_participant:
        return _within_participants(segments, fields, split, split_seed, length_s)
    if split.field:
        return _official_split(segments, fields, split.field, split, split_seed)
    labels = participant_labels(segments)
    _require_participants(labels)
    strata = participant_strata(segments, fields, split)
    parts = stratified_split(labels, split.ratios or DEFAULT_RATIOS, "split", split_seed, strata=strata)
    return _check_parts(_look_up(segments["participant"], parts), "Add participants.")


def _look_up(keys: pl.Series, parts: Mapping[str, int]) -> np.ndarray:
    return keys.replace_strict(parts, default=UNUSED, return_dtype=pl.Int8).to_numpy()


def _check_parts(parts: np.ndarray, hint: str) -> np.ndarray:
    for index, name in enumerate(PARTS):
        if not (parts == index).any():
            raise InputError(f"split: nobody is left for the {name} part. {hint}")
    return parts


def _require_participants(labels: Mapping[str, LabelSet]) -> None:
    if len(labels) < len(PARTS):
        raise InputError(
            f"split: a split by participant needs at least 3 participants, and there are {len(labels)}. "
            "Add some, or use `split: {by: trial}`."
        )
    if all(len(held) == 1 for held in labels.values()):
        (label,), count = Counter(labels.values()).most_common()[-1]
        if count < len(PARTS):
            raise InputError(
                f"split: only {count} of the participants have the label {label!r}, and train, validation and test "
                f"each need one. {rare_label_remedy(label)}"
            )


def _official_split(segments: pl.DataFrame, fields: Fields, field: str, split: Split, split_seed: int) -> np.ndarray:
    owners = owners_of(segments)
    names: Mapping[str, str] = split.map or {name: name for name in PARTS}
    parts: dict[str, int] = {}
    used = []
    for recording, value in field_values(owners, fields, field, "field").items():
        if value is None or value not in names:
            found = f"is {value!r}, which `map` does not name" if value else "is missing"
            raise InputError(
                f"split: {field} of {recording} {found}. Map each value to train, validation, test or unused, "
                "or leave such recordings out with `select`."
            )
        if names[value] == "unused":
            continue
        used.append(recording)
        participant, part = owners[recording], PARTS.index(names[value])
        if parts.setdefault(participant, part) != part:
            raise InputError(
                f"split: participant {participant} is in both {PARTS[parts[participant]]} and {PARTS[part]} "
                f"({recording}), so scores would be too high. Correct {field}, or leave them out with `select`."
            )
    if VALIDATION not in parts.values():
        labels = {who: held for who, held in participant_labels(segments).items() if parts.get(who) == TRAIN}
        share, strata = split.validation or DEFAULT_VALIDATION, participant_strata(segments, fields, split)
        parts |= stratified_split(labels, (1 - share, share), "split", split_seed, strata=strata)
    elif split.validation is not None:
        raise InputError(f"split.validation: {field} already names a validation part. Remove `validation`.")
    by_recording = {recording: parts[owners[recording]] for recording in used}
    return _check_parts(_look_up(segments["recording"], by_recording), f"Check `map` against the values of {field}.")


def _within_participants(
    segments: pl.DataFrame, fields: Fields, split: Split, split_seed: int, length_s: float
) -> np.ndarray:
    parts = np.full(segments.height, UNUSED, np.int8)
    for participant, own in units_within_participants(segments, fields, split, length_s):
        parts[own["place"].to_numpy()] = _split_one_participant(own, participant, split, split_seed)
    return parts


def _split_one_participant(own: pl.DataFrame, participant: str, split: Split, split_seed: int) -> np.ndarray:
    key, ratios = ("split", split_seed, participant), split.ratios or DEFAULT_RATIOS
    if split.by == "trial":
        parts = _split_by_column(own, "block", ratios, key)
    elif own["group"].n_unique() == 2:
        # One whole session is the test part, so validation takes trials from the training session.
        parts = _split_by_column(own, "group", (1, 1), key) * np.int8(TEST)
        parts[parts == TRAIN] = _split_by_column(own.filter(parts == TRAIN), "block", ratios[:2], key)
    else:
        parts = _split_by_column(own, "group", ratios, key)
    for index, name in enumerate(PARTS):
        if own["label"].filter(parts == index).n_unique() < 2:
            raise InputError(
                f"split: participant {participant} has {count_units(own, split)}, too few to put two labels into the "
                f"{name} part. Split by participant, shorten overlapping segments, or leave them out with `select`."
            )
    return parts


def _split_by_column(own: pl.DataFrame, column: str, ratios: tuple[float, ...], key: tuple) -> np.ndarray:
    units = own[column].to_list()
    held = defaultdict(set)
    for unit, label in zip(units, own["label"].to_list(), strict=True):
        held[unit].add(label)
    parts = stratified_split({unit: tuple(sorted(labels)) for unit, labels in held.items()}, ratios, *key)
    return np.array([parts[unit] for unit in units], np.int8)
