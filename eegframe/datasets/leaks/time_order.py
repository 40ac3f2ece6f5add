"""Find labels that follow the time of recording. EEG drifts, so a model may then tell times apart and not labels."""

import re
from collections import defaultdict
from statistics import NormalDist

import polars as pl

from eegframe.datasets.intake.cohort import Cohort
from eegframe.datasets.leaks.doubt import Doubt
from eegframe.errors import counted
from eegframe.spec.datasets import Dataset

_COUNTERS = ("visit", "day", "night", "session", "ses", "block", "run")  # fields that count time, the coarsest first
_LEVEL = 0.005
_MIN_STICKINESS = 0.35  # of the way from a random order to no change of label; alternating blocks of four have 0.5
_MIN_AUROC = 0.85  # two labels that alternate twice have 0.75


def time_confound(cohort: Cohort, dataset: Dataset) -> Doubt | None:
    """Doubt labels that come in blocks under a split by trial, in a fixed order, or from different periods."""
    trials = _timeline(cohort)
    message = (
        (_in_blocks(trials, cohort.is_regression) if dataset.split.by == "trial" else None)
        or _in_fixed_order(trials, cohort.is_regression)
        or _in_different_periods(trials, cohort.is_regression)
    )
    return Doubt("time_confound", message) if message else None


def _timeline(cohort: Cohort) -> pl.DataFrame:
    """Return the trials in order of time, with their `participant`, `recording`, `label` and recording's `start`.

    A `sequence` holds trials whose order is known: all of a participant's, or else one recording's. `place` is a rank.
    """
    by_participant = defaultdict(list)
    for recording in cohort.recordings:
        by_participant[recording.participant].append((recording, cohort.scans[recording.name].start))
    rows: list[tuple[str, float | None, int]] = []
    for own in by_participant.values():
        clocks: list[list] = [[start for _, start in own], [_count(recording.fields) for recording, _ in own]]
        times = next((times for times in clocks if None not in times and len(set(times)) == len(own)), None)
        first = len(rows)
        for number in sorted(range(len(own)), key=times.__getitem__) if times else range(len(own)):
            rows.append((own[number][0].name, own[number][1], first if times else len(rows)))
    schema = pl.Schema({"recording": pl.String, "start": pl.Float64, "sequence": pl.Int64})
    recordings = pl.DataFrame(rows, schema, orient="row").with_row_index("order")
    trials = cohort.segments.unique(["recording", "trial"], keep="first", maintain_order=True)
    return trials.join(recordings, "recording").sort("order", "onset").with_row_index("place")


def _count(fields: dict[str, str]) -> tuple[int, ...] | None:
    """Return a recording's session and run numbers, and the like. Names such as `open` say nothing of order."""
    values = {name.lower(): value for name, value in fields.items()}
    numbers = [re.fullmatch(r"\D*(\d+)", values[name]) for name in _COUNTERS if name in values]
    return tuple(int(number[1]) for number in numbers if number) or None


def _in_blocks(trials: pl.DataFrame, is_regression: bool) -> str | None:
    """Test whether neighbouring trials share a label more often than they would in a shuffled order."""
    n_trials, n_alike = pl.len().over("participant").cast(float), pl.len().over("participant", "label")
    chance = ((n_alike - 1) / (n_trials - 1)).mean().over("participant")
    pairs = trials.select(same=pl.col("label") == pl.col("label").shift().over("sequence"), chance=chance).drop_nulls()
    n_same, expected = int(pairs["same"].sum()), float(pairs["chance"].sum())
    spread = float((pairs["chance"] * (1 - pairs["chance"])).sum()) ** 0.5
    least = max(_MIN_STICKINESS * (len(pairs) - expected), NormalDist().inv_cdf(1 - _LEVEL / 5) * spread)
    if n_same - expected <= least:
        return None
    if is_regression:
        return (
            f"The target changes slowly: {n_same:,} of {len(pairs):,} neighbouring trials lie on the same side of its "
            f"median, where a random order gives {expected:,.0f}. A split by trial then tests on the neighbours of "
            "training trials, so slow drift in the signal can pass for the target. Hold out whole runs or sessions."
        )
    return (
        f"Labels come in blocks: {n_same:,} of {len(pairs):,} neighbouring trials share one, where a random order "
        f"gives {expected:,.0f}. A split by trial then tests on the neighbours of training trials, so slow drift in "
        "the signal can pass for the label. Hold out whole runs or sessions that hold every label, or record the "
        "labels in random order."
    )


def _in_fixed_order(trials: pl.DataFrame, is_regression: bool) -> str | None:
    """Test whether one label comes first, or last, again and again. Drift that people share survives any split."""
    for within, where in (("recording", "within each recording"), ("sequence", "over each participant's recordings")):
        if (found := _separation(trials, "place", within)) and is_regression:
            return (
                f"The target rises or falls {where}: time alone tells high values from low ones with AUROC "
                f"{found[0]:.2f}, in {counted(found[1], 'participant')}. Drowsiness or drying electrodes would then "
                "look like the target, and no split can tell them apart. Report the trend as a limit of the study."
            )
        if found:
            return (
                f"Labels come in a fixed order {where}: time alone tells one from the rest with AUROC {found[0]:.2f}, "
                f"in {counted(found[1], 'participant')}. Drowsiness or drying electrodes would then look like the "
                "label, and no split can tell them apart. Report the order as a limit of the study, and "
                "counterbalance it in the next."
            )
    return None


def _in_different_periods(trials: pl.DataFrame, is_regression: bool) -> str | None:
    """Test whether the participants of one label were recorded before the others."""
    people = trials.filter(pl.col("label").n_unique().over("participant") == 1).drop_nulls("start")
    people = people.group_by("participant").agg(pl.col("label").first(), pl.col("start").min(), everyone=0)
    if not (found := _separation(people, "start", "everyone")):
        return None
    if is_regression:
        return (
            f"The target follows the date of recording: the date alone tells high values from low ones with AUROC "
            f"{found[0]:.2f}, in {counted(found[1], 'participant')}. Any change of equipment, room or staff in that "
            "time would look like the target. Test on participants from one period."
        )
    return (
        f"The groups were recorded in different periods: the date alone tells one label from the rest with AUROC "
        f"{found[0]:.2f}, in {counted(found[1], 'participant')}. Any change of equipment, room or staff in that time "
        "would look like the label. Test on participants of both labels from one period."
    )


def _separation(rows: pl.DataFrame, time: str, within: str) -> tuple[float, int] | None:
    """Return the AUROC of the label that `time` separates best, and on how many participants, if it is high and sure.

    This is van Elteren's test: Mann and Whitney's, of each label against the rest, summed over the groups `within`.
    """
    rows = rows.with_columns(rank=pl.col(time).rank().over(within) / (pl.len().over(within) + 1) - 0.5)
    rows = rows.with_columns(n=pl.len().over(within).cast(float), scatter=pl.col("rank").var().over(within))
    groups = rows.group_by(within, "label").agg(
        pl.col("rank").sum(), pl.col("n", "scatter").first(), pl.col("participant").unique(), own=pl.len()
    )
    n, pairs = pl.col("n"), pl.col("own") * (pl.col("n") - pl.col("own"))
    labels = (
        groups.filter(pairs > 0)
        .group_by("label")
        .agg(
            auroc=0.5 + pl.col("rank").sum().abs() / (pairs / (n + 1)).sum(),
            z=pl.col("rank").sum().abs() / (pl.col("scatter") * pairs / n + 1e-12).sum().sqrt(),
            people=pl.col("participant").list.explode().n_unique(),
        )
    )
    n_tests = len(labels) if len(labels) > 2 else 1
    sure = labels.filter(pl.col("auroc") >= _MIN_AUROC, pl.col("z") >= NormalDist().inv_cdf(1 - _LEVEL / 2 / n_tests))
    return max(sure.select("auroc", "people").rows(), default=None)
