"""Subsample the training part (n participants, m segments each), shuffle labels, and index segments for similarity."""

from functools import cache, lru_cache

import numpy as np
import polars as pl

from eegframe.datasets.sampling.stratifying import interleave, participant_labels, seeded_rng, shuffled_groups
from eegframe.errors import Skipped


class Subsampler:
    """Subsamples a pool of segments. Equal arguments give equal subsamples, so grid cells can be compared in pairs.

    Parameters
    ----------
    proportional
        A nested draw of a participant's segments keeps their class proportions.
    every_label
        Any draw of a participant's segments holds each of their labels, if it can: for a model of that person alone.
    """

    def __init__(
        self, segments: pl.DataFrame, pool_rows: np.ndarray, proportional: bool = False, every_label: bool = False
    ) -> None:
        self._proportional, self._every_label = proportional, every_label
        pool = segments.select("row", "participant", "recording", "label")[np.sort(pool_rows)]
        self._classes = segments["class_index"].to_numpy()
        self._labels = participant_labels(pool)
        self._recordings: dict[str, list[np.ndarray]] = {participant: [] for participant in self._labels}
        grouped = pool.group_by("participant", "recording", maintain_order=True).agg("row")
        for participant, rows in zip(grouped["participant"], grouped["row"], strict=True):
            self._recordings[participant].append(rows.to_numpy().astype(np.int32))
        self._rows = {participant: np.concatenate(own) for participant, own in self._recordings.items()}
        self._order = cache(self._stratified_order)
        self._shuffled = cache(self._shuffle)

    def subsample(self, n_participants: int, n_segments: int, sampling: str, nested: bool, seed: int) -> np.ndarray:
        """Return the sorted rows of a subsample, or raise `Skipped` if it is impossible. A count of 0 means all.

        With `nested`, a smaller subsample of a seed is a subset of the larger ones, and participants are stratified by
        label. Without it, each size is sampled afresh and labels are ignored.
        """
        if n_participants > len(self._rows):
            raise Skipped(f"it asks for {n_participants} participants, and the training part has {len(self._rows)}")
        chosen = self._participants(n_participants, nested, seed)
        self._require_segments(chosen, n_segments, sampling)
        if not n_segments:
            sampled = [self._rows[who] for who in chosen]
        elif nested and sampling == "uniform":
            sampled = [self._shuffled(who, seed)[:n_segments] for who in chosen]
        elif nested:
            sampled = [self._contiguous(who, n_segments, seeded_rng("block", seed, who)) for who in chosen]
        else:
            rng = seeded_rng("segments", seed, len(chosen), n_segments)
            take = self._uniform if sampling == "uniform" else self._contiguous
            sampled = [take(who, n_segments, rng) for who in chosen]
        rows = np.sort(np.concatenate(sampled)).astype(np.int64)
        if np.ptp(self._classes[rows]) == 0:
            raise Skipped("the drawn segments all have one label")
        return rows

    def _participants(self, count: int, nested: bool, seed: int) -> list[str]:
        everyone = list(self._rows)
        if count in (0, len(everyone)):
            return everyone
        if nested:
            return self._order(seed)[:count]
        order = seeded_rng("participants", seed, count).permutation(len(everyone))
        return [everyone[place] for place in order[:count]]

    def _stratified_order(self, seed: int) -> list[str]:
        groups = sorted(shuffled_groups(self._labels, "participants", seed), key=len, reverse=True)
        # One participant of each label comes first, so that even the smallest subsample has every class.
        start = [index for index, group in enumerate(groups) if len(self._labels[group[0]]) == 1]
        if len(self._labels[groups[0][0]]) > 1:
            start = []
        members = [iter(group) for group in groups]
        return [next(members[index]) for index in interleave(list(map(len, groups)), start)]

    def _require_segments(self, chosen: list[str], n_segments: int, sampling: str) -> None:
        """Skip if someone has too few segments. Replacing them would make the participants vary with `n_segments`."""
        for participant in chosen:
            total = len(self._rows[participant])
            most = total if sampling == "uniform" else max(map(len, self._recordings[participant]))
            if most < n_segments:
                where = "" if most == total else " in one recording"
                raise Skipped(
                    f"participant {participant} has {most} training segments{where}, fewer than {n_segments}; "
                    "the dataset's `min_segments` leaves such participants out of every cell"
                )

    def _shuffle(self, participant: str, seed: int) -> np.ndarray:
        rows = self._rows[participant]
        if self._proportional:
            return self._mix_labels(rows, seeded_rng("segments", seed, participant))
        return rows[_permutation(participant, seed, len(rows))]

    def _mix_labels(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shuffle rows so that every prefix has about the class proportions of them all."""
        shuffled = rng.permutation(rows)
        classes, due = self._classes[shuffled], np.empty(len(shuffled))
        for label in np.unique(classes):
            places = np.flatnonzero(classes == label)
            # Each class is spread evenly from a random start, so that a draw of one is not always the largest class.
            due[places] = (np.arange(len(places)) + rng.random()) / len(places)
            due[places[0]] -= self._every_label
        return shuffled[due.argsort(kind="stable")]

    def _uniform(self, participant: str, count: int, rng: np.random.Generator) -> np.ndarray:
        if self._every_label:
            return self._mix_labels(self._rows[participant], rng)[:count]
        return rng.choice(self._rows[participant], count, replace=False, shuffle=False)

    def _contiguous(self, participant: str, count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample consecutive segments of one recording, from a uniform start. One `rng` state gives nested blocks."""
        recordings = self._recordings[participant]
        position, *priorities = rng.random(1 + len(recordings)).tolist()
        _, index = max((priorities[index], index) for index, rows in enumerate(recordings) if len(rows) >= count)
        rows = recordings[index]
        start = int(position * (len(rows) - count + 1))
        if self._every_label:  # move to the nearest start whose block holds the most labels
            seen = (self._classes[rows, None] == np.unique(self._classes[rows])).cumsum(0)
            seen = np.vstack([np.zeros_like(seen[0]), seen])
            n_labels = (seen[count:] > seen[:-count]).sum(1)
            starts = np.flatnonzero(n_labels == n_labels.max())
            start = int(starts[np.abs(starts - start).argmin()])
        return rows[start : start + count]


@lru_cache(maxsize=4096)  # Seeding a generator is the slow step, and other split seeds ask for the same permutations.
def _permutation(participant: str, seed: int, n_rows: int) -> np.ndarray:
    return seeded_rng("segments", seed, participant).permutation(n_rows)


def label_donors(segments: pl.DataFrame, rows: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle labels among participants if each has one, else among trials. Return whose label each row gets."""
    chosen = segments.select("participant", "recording", "trial", "class_index", "true_value")[rows]
    per_participant = chosen.n_unique(["participant", "class_index", "true_value"]) == chosen["participant"].n_unique()
    unit = pl.struct("participant") if per_participant else pl.struct("recording", "trial")
    first_rows = chosen.with_row_index("place").select(pl.col("place").min().over(unit)).to_series().to_numpy()
    firsts, units = np.unique(first_rows, return_inverse=True)
    return seeded_rng("labels", seed).permutation(rows[firsts])[units]


def first_segments(segments: pl.DataFrame, per_label: int) -> pl.DataFrame:
    """Return each participant's first `per_label` segments of each label: `row`, `slot` and `slot_label`.

    `slot` is the segment's index, from 0. `slot_label` is its label, or null if each participant has only one label, so
    that all participants are then compared at each index.
    """
    varies = segments.n_unique(["participant", "label"]) > segments["participant"].n_unique()
    return segments.select(
        "row",
        slot=pl.int_range(pl.len()).over("participant", "label"),
        slot_label=pl.col("label") if varies else pl.lit(None, pl.String),
    ).filter(pl.col("slot") < per_label)
