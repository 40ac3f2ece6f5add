from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import cover_forecasts, cover_scores
from benchmarks.known_studies import KnownStudy
from eegframe.statistics.estimation.jackknife import SCORES
from eegframe.statistics.estimation.uncertainty import Spread, holm
from tests.support.conditions import condition, repeat


def spread_of(*repeats):
    return Spread.of([repeats], [0])


def test_one_seed_gives_students_interval_over_participants():
    scores = np.random.default_rng(0).uniform(0.5, 0.9, 7)
    np.testing.assert_allclose(
        np.ravel(spread_of(repeat(scores)).interval(0.9)), stats.ttest_1samp(scores, 0).confidence_interval(0.9)
    )


def test_seeds_that_share_a_test_set_do_not_narrow_the_interval():
    scores = np.random.default_rng(0).uniform(0.5, 0.9, 7)
    many = spread_of(*(repeat(scores, seed) for seed in range(25)))
    np.testing.assert_allclose(many.interval(0.95), spread_of(repeat(scores)).interval(0.95))


def test_the_variance_is_that_of_two_way_analysis_of_variance():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1, (6, 1)) + rng.normal(0, 1, 9) + rng.normal(0, 0.5, (6, 9))
    residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    mean_squares = 9 * scores.mean(1).var(ddof=1) + 6 * scores.mean(0).var(ddof=1) - (residuals**2).sum() / (5 * 8)
    assert spread_of(*condition(scores).repeats).standard_error()[0] ** 2 == pytest.approx(mean_squares / 54)


def test_splits_narrow_the_interval_only_as_far_as_they_test_other_people():
    scores = np.random.default_rng(0).uniform(0.5, 0.9, 8)
    alone = spread_of(repeat(scores)).standard_error()[0]
    same = spread_of(*(repeat(scores, split_seed=split) for split in range(4)))
    others = spread_of(*(repeat(scores, 0, split, 8 * split + np.arange(8)) for split in range(4)))
    assert same.standard_error()[0] == pytest.approx(alone)
    assert others.standard_error()[0] == pytest.approx(alone / 2)


def test_a_perfect_score_on_six_people_is_not_certain():
    perfect = spread_of(replace(repeat(np.ones(6)), n_units=np.full(len(SCORES), 6)))
    low, high = perfect.score_interval(0.95)
    assert high == 1
    assert low == pytest.approx(stats.binomtest(6, 6).proportion_ci().low, abs=0.07)


def test_draws_agree_with_the_interval():
    rng = np.random.default_rng(0)
    spread = spread_of(*condition(rng.normal(0, 1, (12, 1)) + rng.normal(0, 1, 15)).repeats)
    drawn = np.quantile(spread.draw(20_000, rng), [0.025, 0.975])
    np.testing.assert_allclose(drawn, np.ravel(spread.interval(0.95)), atol=0.06)


def test_holm_steps_down_and_ignores_what_was_not_tested():
    np.testing.assert_allclose(holm([0.01, 0.04, np.nan, 0.03, 0.005]), [0.03, 0.06, np.nan, 0.06, 0.02])
    np.testing.assert_allclose(holm([0.7, 0.6]), [1, 1])


@pytest.mark.parametrize(("n_pool", "factor"), [(12, 2), (24, 1.5)])
def test_the_training_pool_adds_as_much_variance_per_person_as_those_tested(n_pool, factor):
    scores = np.random.default_rng(0).uniform(0.5, 0.9, 12)
    error, _ = spread_of(replace(repeat(scores), pool=np.arange(n_pool))).standard_error()
    assert error**2 == pytest.approx(factor * stats.sem(scores) ** 2)


def test_folds_whose_fits_differ_widen_the_interval_to_that_over_folds():
    folds = np.arange(40) % 5
    scores = 0.5 + 0.1 * folds
    spread = spread_of(replace(repeat(scores), folds=folds, pool=np.arange(40)))
    assert spread.standard_error()[0] == pytest.approx(stats.sem(scores[:5]), rel=0.02)


def test_a_negative_kappa_has_an_interval_below_zero():
    kappa = Spread.of([[repeat(np.linspace(-0.5, 0.1, 20))]], [SCORES.index(("segment", "kappa"))])
    np.testing.assert_allclose(kappa.score_interval(0.95), kappa.interval(0.95), atol=0.01)


@pytest.mark.parametrize(
    "study",
    [KnownStudy(20, effect=0), KnownStudy(20, fit_noise=0.3), KnownStudy(8, "hold-out", n_splits=2)],
    ids=["no effect", "noisy fits", "hold-outs"],
)
def test_intervals_cover_the_truth_without_being_much_wider_than_need_be(study):
    for found in cover_scores(study, 150, seed=7):
        assert found.rate >= 0.9  # 0.95, less three standard errors
        assert found.width < 1.7 * found.ideal_width


def test_forecasts_cover_the_truth_and_few_designs_fall_short():
    found, advice = cover_forecasts(KnownStudy(20, effect=0.8), 40, seed=7)
    assert found.rate >= 0.85
    assert advice["falls short"] <= 0.2 * 40 + 2 * np.sqrt(0.16 * 40)
