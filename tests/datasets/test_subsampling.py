from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eegframe.datasets.sampling.subsampling import Subsampler, first_segments, label_donors
from eegframe.errors import Skipped
from tests.support.segments import diagnoses, segment_table, tasks

SEEDS = st.integers(0, 1000)
SAMPLINGS = ["uniform", "contiguous"]
PATIENTS = diagnoses({"a": 18, "b": 9, "c": 3}, n_trials=10, sessions="12")


def reason(pool, *request):
    try:
        pool.subsample(*request)
    except Skipped as skipped:
        return skipped.reason
    return ""


def subsampler(segments):
    return Subsampler(segments, segments["row"].to_numpy())


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_draw_is_exact_and_no_prefix(sampling, nested):
    segments = tasks(5, "ab" * 20, per_trial=1)
    pool = subsampler(segments)
    requests = [(2, 4, sampling, nested, seed) for seed in range(400)]
    draws = np.array([pool.subsample(*request) for request in requests if not reason(pool, *request)])
    assert len(draws) > 390 and len({tuple(rows) for rows in draws}) > 370
    assert all(list(Counter(rows // 40).values()) == [4, 4] for rows in draws) and (np.diff(draws) > 0).all()
    assert abs(np.bincount(draws.ravel() // 40) / draws.size - 0.2).max() < 0.04
    assert set(draws.ravel() % 40) == set(range(40)) and abs((draws % 40).mean() - 19.5) < 1.2
    # Each participant has a draw of their own.
    assert np.mean([np.array_equal(rows[:4] % 40, rows[4:] % 40) for rows in draws]) < 0.1


@given(SEEDS, st.sampled_from(SAMPLINGS))
def test_smaller_draws_are_nested_in_larger_ones(seed, sampling):
    pool = subsampler(PATIENTS)
    sizes = [(3, 1), (3, 4), (7, 4), (7, 5), (20, 19), (0, 20), (0, 0)]
    drawn = [set(pool.subsample(n, m, sampling, True, seed)) for n, m in sizes]
    assert all(smaller < larger for smaller, larger in pairwise(drawn))
    assert [len(rows) for rows in drawn] == [(n or 30) * (m or 40) for n, m in sizes]


@given(SEEDS)
def test_every_prefix_keeps_the_class_proportions(seed):
    pool = subsampler(PATIENTS)
    for n in range(3, 31):
        found = np.bincount(PATIENTS["class_index"].gather(pool.subsample(n, 1, "uniform", True, seed)))
        assert len(found) == 3 and found.min() > 0 and abs(found - n * np.array([0.6, 0.3, 0.1])).max() < 1


def test_independent_draws_are_neither_nested_nor_stratified():
    pool = subsampler(PATIENTS)
    small, large = ([pool.subsample(n, 1, "uniform", False, seed) for seed in range(40)] for n in (10, 15))
    shared = [len(set(first // 40) & set(second // 40)) for first, second in zip(small, large, strict=True)]
    assert 4.3 < np.mean(shared) < 5.7
    assert len({int((rows < 18 * 40).sum()) for rows in small}) > 3


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_draws_are_paired(sampling, nested):
    used = subsampler(PATIENTS)
    used.subsample(20, 9, sampling, nested, 5)
    rows = used.subsample(8, 3, sampling, nested, 5)
    np.testing.assert_array_equal(rows, subsampler(PATIENTS).subsample(8, 3, sampling, nested, 5))
    finer = diagnoses({"a": 18, "b": 9, "c": 3}, n_trials=7, per_trial=3, sessions="12")
    assert set(finer[subsampler(finer).subsample(8, 6, sampling, nested, 5)]["participant"]) == set(
        PATIENTS[rows]["participant"]
    )


@given(SEEDS, st.booleans())
def test_a_contiguous_block_lies_within_one_recording(seed, nested):
    segments = segment_table({("p1", "1"): "ab", ("p1", "2"): "ab" * 4, ("p2", "1"): "ab" * 3, ("p2", "2"): "ab" * 3})
    for _, own in segments[subsampler(segments).subsample(0, 6, "contiguous", nested, seed)].group_by("participant"):
        assert own["recording"].n_unique() == 1 and np.diff(own["row"]).tolist() == [1] * 5


def test_only_the_pool_is_drawn_from():
    pool = np.flatnonzero(PATIENTS["row"].to_numpy() // 40 % 2)
    assert set(Subsampler(PATIENTS, pool).subsample(5, 30, "uniform", True, 0)) < set(pool)
    np.testing.assert_array_equal(Subsampler(PATIENTS, pool).subsample(0, 0, "contiguous", False, 0), pool)


def test_draws_that_cannot_exist_say_why():
    pool = subsampler(PATIENTS)
    assert "31 participants" in reason(pool, 31, 1, "uniform", True, 0)
    assert "one label" in reason(pool, 1, 5, "uniform", True, 0)
    assert "min_segments" in reason(pool, 4, 41, "uniform", True, 0)
    assert "20 training segments in one recording" in reason(pool, 4, 21, "contiguous", True, 0)


def test_someone_with_too_few_segments_is_never_replaced():
    segments = segment_table({(f"p{number}", "1"): "ab" * (9 if number else 1) for number in range(4)})
    pool = subsampler(segments)
    skipped = [bool(reason(pool, 2, 12, "uniform", True, seed)) for seed in range(20)]
    assert skipped == [pool.subsample(2, 4, "uniform", True, seed)[0] == 0 for seed in range(20)]
    assert any(skipped) and not all(skipped)


@pytest.mark.parametrize(("segments", "unit"), [(PATIENTS, ["participant"]), (tasks(6), ["recording", "trial"])])
def test_labels_are_shuffled_among_what_they_belong_to(segments, unit):
    rows = np.arange(3, segments.height)
    shuffled = segments[rows].with_columns(new=segments["class_index"][label_donors(segments, rows, 0)])
    units = shuffled.select(*unit, "class_index", "new").unique()
    assert units.height == shuffled.n_unique(unit)
    assert sorted(units["new"]) == sorted(units["class_index"])
    assert (units["new"] != units["class_index"]).mean() > 0.25
    assert shuffled["new"].to_list() != segments["class_index"][label_donors(segments, rows, 1)].to_list()


def test_slots():
    assert first_segments(tasks(2, "baba"), 3).filter(pl.col("row") < 8).rows() == [
        *((0, 0, "b"), (1, 1, "b"), (2, 0, "a"), (3, 1, "a"), (4, 2, "b"), (6, 2, "a"))
    ]
    assert first_segments(diagnoses({"a": 1, "b": 1}), 2).rows() == [
        (0, 0, None),
        (1, 1, None),
        (4, 0, None),
        (5, 1, None),
    ]
