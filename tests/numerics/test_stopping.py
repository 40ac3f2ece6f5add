"""The adaptive stopping rule, on planted learning curves."""

import math

import numpy as np
import pytest

from eegframe.numerics.training.stopping import Check, Problem, Stopping

GUESSING = math.log(2)
PILOT = Problem(batches_per_pass=5, n_validation=360, guessing_loss=GUESSING)


def follow(score, train_loss=lambda batch: 0.4, problem=PILOT, **settings):
    """Return the checks of a run whose curves are these functions of the batch, and its warning."""
    rule = Stopping(**{"select": "score", "max_batches": 50_000, "evaluate_every": None, "patience": None} | settings)
    history = []
    while not history or not rule.is_done(history, problem):
        batch = rule.check_after(history[-1].batch if history else 0)
        history.append(Check(batch, train_loss(batch), 1.0, score(batch)))
    return history, rule.warning(history, problem)


def rising(middle):
    """From chance to 0.85, halfway at the batch `middle`."""
    return lambda batch: 0.5 + 0.35 / (1 + (middle / batch) ** 3)


def test_checks_come_often_at_first_and_then_more_rarely():
    history, _ = follow(rising(100), patience=1000, max_batches=5000)
    gaps = np.diff([0, *(check.batch for check in history)])
    assert (gaps[0], gaps[-2], gaps.sum()) == (10, 500, 5000)
    assert (np.diff(gaps[:-1]) >= 0).all()
    assert len(gaps) < 35


@pytest.mark.parametrize("evaluate_every", [None, 25])
@pytest.mark.parametrize("middle", [50, 150, 1000, 2500])
def test_it_stops_near_the_top_however_late_learning_starts(middle, evaluate_every):
    score = rising(middle)
    history, warning = follow(score, lambda batch: GUESSING * (1.5 - score(batch)), evaluate_every=evaluate_every)
    assert history[-1].validation_score > 0.84
    assert history[-1].batch < max(500, 7 * middle)
    assert warning is None


def test_a_network_that_learns_nothing_stops_too():
    assert 3000 <= follow(lambda batch: 0.5, lambda batch: GUESSING)[0][-1].batch < 3500


def test_a_large_training_set_is_passed_over_many_times_before_a_shelf_counts():
    history, _ = follow(lambda batch: 0.6 if batch < 1500 else 0.8, problem=PILOT._replace(batches_per_pass=100))
    assert history[-1].validation_score == 0.8


def test_one_lucky_early_check_does_not_end_a_run_that_improves():
    history, _ = follow(lambda batch: 0.95 if batch == 30 else rising(400)(batch))
    assert history[-1].validation_score > 0.84


def test_noisy_checks_seldom_pass_for_a_plateau_and_do_not_prolong_one_for_ever():
    rng, score, problem = np.random.default_rng(0), rising(300), PILOT._replace(n_validation=30)
    ends = [follow(lambda batch: score(batch) + rng.normal(0, 0.04), problem=problem)[0][-1].batch for _ in range(200)]
    assert np.mean([score(batch) for batch in ends]) > 0.83
    assert max(ends) < 10_000


def test_a_large_validation_set_makes_a_slow_gain_worth_having():
    def creeping(batch):
        return 0.6 + 0.01 * math.log2(min(batch, 10_000))

    assert follow(creeping)[0][-1].batch < 500
    assert follow(creeping, problem=PILOT._replace(n_validation=20_000))[0][-1].batch > 10_000


@pytest.mark.parametrize(
    ("score", "max_batches", "expected"),
    [
        (lambda batch: 0.5 + 1 / batch, 50_000, "first_check"),
        (rising(100), 150, "still_improving"),
        (lambda batch: rising(100)(min(batch, 130)) - 0.01 * (batch == 130), 130, "still_improving"),
        (rising(20), 200, None),
        (rising(100), 10, None),
    ],
)
def test_warnings(score, max_batches, expected):
    assert follow(score, max_batches=max_batches)[1] == expected
