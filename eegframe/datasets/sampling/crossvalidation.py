"""Divide participants, sessions or trials into folds, so that each is tested once and trains the other folds."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eegframe.datasets.sampling.stratifying import LabelSet, label_counts, seeded_rng, shuffled_groups, stratified_folds
from eegframe.datasets.sampling.units import (
    Fields,
    count_units,
    field_values,
    owners_of,
    participant_strata,
    rare_label_remedy,
    units_within_participants,
)
from eegframe.errors import InputError, counted, listing
from eegframe.identity import digest
from eegframe.spec.splits import DEFAULT_FOLDS, LEAVE_ONE_OUT, Split


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The folds of a cohort, or of one participant who has their own model."""

    rows: np.ndarray
    """The ascending rows of its segments."""
    tested: np.ndarray
    """The fold that tests each of those."""
    trimmed: list[np.ndarray]
    """For each fold, the places in `rows` that it neither tests nor trains on."""
    lacks_labels: bool
    """Whether some fold tests only some of the labels."""

    @property
    def n_folds(self) -> int:
        return len(self.trimmed)

    def sides(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training rows and test rows."""
        for fold, trimmed in enumerate(self.trimmed):
            trains = self.tested != fold
            trains[trimmed] = False
            yield self.rows[trains], self.rows[self.tested == fold]


def assign_folds(
    segments: pl.DataFrame, fields: Fields, split: Split, split_seed: int, length_s: float
) -> dict[str | None, CrossValidation]:
    """Return the folds of each participant under a split within participants, or else the cohort's under None.

    Parameters
    ----------
    segments
        A cohort's segments, grouped by recording and sorted by onset within each.
    fields
        The fields of each recording, by its name.
    """
    if not split.within_participant:
        return {None: _across_participants(segments, fields, split, split_seed)}
    return {
        participant: _within_participant(own, participant, split, split_seed)
        for participant, own in units_within_participants(segments, fields, split, length_s)
    }


def _across_participants(segments: pl.DataFrame, fields: Fields, split: Split, split_seed: int) -> CrossValidation:
    labels, key = _unit_labels(segments, "participant"), ("folds", split_seed)
    if len(labels) < 2:
        raise InputError(
            "split: a split by participant needs at least 2 participants, and there is 1. "
            "Add some, or use `split: {by: trial}`."
        )
    label, count = label_counts(labels).most_common()[-1]
    if count == 1 and all(len(held) == 1 for held in labels.values()):
        raise InputError(
            f"split: only 1 of the participants has the label {label!r}, and training and test each need one. "
            + rare_label_remedy(label)
        )
    if split.fold_field:
        folds = _folds_by_field(segments, fields, split.fold_field)
    else:
        held = f"there are {counted(len(labels), 'participant')}"
        strata = participant_strata(segments, fields, split)
        folds = _folds(labels, _unit_values(segments, "participant"), split, key, held, strata)
    if (fold := _untrainable_fold(labels, folds)) is not None:
        tested = listing(sorted(participant for participant in folds if folds[participant] == fold))
        raise InputError(
            f"split: without the participants of one fold ({tested}), only one label is left to train on. "
            + (f"Use a number of `folds`, or add a {split.fold_field}." if split.fold_field else "Add participants.")
        )
    return _cross_validation(np.arange(segments.height), segments["participant"].to_list(), labels, folds, key)


def _within_participant(own: pl.DataFrame, participant: str, split: Split, split_seed: int) -> CrossValidation:
    column, key = "block" if split.by == "trial" else "group", ("folds", split_seed, participant)
    labels, held = _unit_labels(own, column), f"participant {participant} has {count_units(own, split)}"
    folds = _folds(labels, _unit_values(own, column), split, key, held)
    if _untrainable_fold(labels, folds) is not None:
        raise InputError(
            f"split: {held}, too few to leave two labels to train on in every fold. "
            "Split by participant, shorten overlapping segments, or leave them out with `select`."
        )
    return _cross_validation(own["place"].to_numpy().astype(np.int64), own[column].to_list(), labels, folds, key)


def _unit_labels(segments: pl.DataFrame, column: str) -> dict:
    """Return the labels that each unit holds. Under regression all hold both halves, so that none is ever lacking."""
    if not segments["true_value"].has_nulls():
        return dict.fromkeys(sorted(set(segments[column])), ("lower", "upper"))
    held = defaultdict(list)
    for unit, label in sorted(segments.select(column, "label").unique().iter_rows()):
        held[unit].append(label)
    return {unit: tuple(labels) for unit, labels in held.items()}


def _unit_values(segments: pl.DataFrame, column: str) -> dict:
    """Return each unit's mean target under regression, and else nothing."""
    return dict(segments.drop_nulls("true_value").group_by(column).agg(pl.col("true_value").mean()).iter_rows())


def _folds[Unit: Hashable](
    labels: Mapping[Unit, LabelSet],
    values: Mapping[Unit, float],
    split: Split,
    key: tuple,
    held: str,
    strata: Mapping[Unit, LabelSet] | None = None,
) -> dict[Unit, int]:
    """Give each unit its fold. `held` says how many units there are, for an error."""
    if split.folds == LEAVE_ONE_OUT:
        return {unit: fold for fold, unit in enumerate(labels)}
    if isinstance(n_folds := split.folds, int):
        if n_folds > len(labels):
            raise InputError(
                f"split.folds: {held}, too few for {n_folds} folds. "
                "Lower `folds`, or remove it to get as many as the data allows."
            )
    else:
        # No number of folds can put a label that one unit has into all of them, so that label sets no limit.
        n_folds = min(DEFAULT_FOLDS, len(labels), *(count for count in label_counts(labels).values() if count > 1))
    order = [unit for group in shuffled_groups(labels, *key) for unit in group]
    if values:
        order.sort(key=values.__getitem__)
    if strata:
        order.sort(key=lambda unit: [digest(*key, value) for value in strata[unit]])
    if values:  # each run of `n_folds` neighbours in value goes to the folds in a random order
        turns = np.tile(np.arange(n_folds), (-(-len(order) // n_folds), 1))
        return dict(zip(order, seeded_rng(*key, "values").permuted(turns, axis=1).ravel().tolist(), strict=False))
    return stratified_folds({unit: labels[unit] for unit in order}, n_folds)


def _folds_by_field(segments: pl.DataFrame, fields: Fields, name: str) -> dict[str, int]:
    owners = owners_of(segments)
    sites: dict[str, str] = {}
    for recording, value in field_values(owners, fields, name, "folds.field").items():
        if not value:
            raise InputError(f"split.folds: {recording} has no {name}. Add it, or `select` other recordings.")
        if sites.setdefault(participant := owners[recording], value) != value:
            raise InputError(
                f"split.folds: participant {participant} has {name} {sites[participant]!r} and {value!r} "
                f"({recording}), so they would be in both training and test. Correct {name} or leave them out with "
                f"`select`; or use `by: {name}` to fit each participant their own model."
            )
    numbers = {value: number for number, value in enumerate(sorted(set(sites.values())))}
    if len(numbers) < 2:
        raise InputError(
            f"split.folds: everyone has {name} {min(numbers)!r}, so leaving it out leaves nobody to train on. "
            "Name another field, or use a number of `folds`."
        )
    return {participant: numbers[value] for participant, value in sites.items()}


def _by_fold[Unit: Hashable](labels: Mapping[Unit, LabelSet], folds: Mapping[Unit, int]) -> list[Counter[LabelSet]]:
    """Count the units that each fold tests, by their labels."""
    counts: list[Counter[LabelSet]] = [Counter() for _ in range(max(folds.values()) + 1)]
    for unit, fold in folds.items():
        counts[fold][labels[unit]] += 1
    return counts


def _untrainable_fold[Unit: Hashable](labels: Mapping[Unit, LabelSet], folds: Mapping[Unit, int]) -> int | None:
    """Return the first fold whose training units hold fewer than two labels."""
    everyone = Counter(labels.values())
    pools = (set().union(*(everyone - tested)) for tested in _by_fold(labels, folds))
    return next((fold for fold, pool in enumerate(pools) if len(pool) < 2), None)


def _cross_validation[Unit: Hashable](
    rows: np.ndarray, units: Sequence[Unit], labels: Mapping[Unit, LabelSet], folds: Mapping[Unit, int], key: tuple
) -> CrossValidation:
    places = defaultdict(list)
    for place, unit in enumerate(units):
        places[unit].append(place)
    trimmed = [
        np.array([place for unit in left_out for place in places[unit]], np.int64)
        for left_out in _rebalance(labels, folds, key)
    ]
    n_labels = len(label_counts(labels))
    lacks_labels = any(len(set().union(*tested)) < n_labels for tested in _by_fold(labels, folds))
    return CrossValidation(rows, np.array([folds[unit] for unit in units]), trimmed, lacks_labels)


def _rebalance[Unit: Hashable](
    labels: Mapping[Unit, LabelSet], folds: Mapping[Unit, int], key: tuple
) -> list[list[Unit]]:
    """Return the units that each fold leaves out of training, so that folds that test one label train on equal counts.

    Otherwise a fold's training pool is short of just the label that it tests, and ranking such folds together scores
    below chance. This is rebalanced leave-one-out (Austin, Pe'er and Korem 2025), for folds of any size.
    """
    tested = _by_fold(labels, folds)
    trimmed: list[list[Unit]] = [[] for _ in tested]
    one_label = {fold: counts for fold, counts in enumerate(tested) if len(set().union(*counts)) == 1}
    for held in sorted(tested_labels := set().union(*one_label.values())):
        members = [unit for unit in labels if labels[unit] == held]
        most = max(counts[held] for counts in one_label.values())
        if len(tested_labels) == 1 or most == len(members):  # nothing to rank against, or no unit would be left
            continue
        for fold, counts in one_label.items():
            if n_spare := most - counts[held]:
                pool = [unit for unit in members if folds[unit] != fold]
                chosen = seeded_rng(*key, "trim", fold, held).choice(len(pool), n_spare, replace=False)
                trimmed[fold] += [pool[place] for place in chosen]
    return trimmed
