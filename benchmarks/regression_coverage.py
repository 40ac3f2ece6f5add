"""How often a regression's intervals cover a known truth: `python -m benchmarks.regression_coverage [STUDIES [SEED]]`.

The truth and the ideal width are as in `coverage`. Each row also gives the mean of each score less its truth, and how
often each was said to beat chance.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.coverage import CONFIDENCE, Coverage
from benchmarks.known_regressions import NAMES, KnownRegression
from eegframe.spec.advice import AdviceSettings
from eegframe.statistics.estimation.jackknife import SCORES
from eegframe.statistics.pairing import Pair, bounds
from eegframe.statistics.scaling import Scaling

EFFECT = 1.0
DESIGNS = [
    *(
        KnownRegression(n_people, per_person, effect, leave_one_out)
        for leave_one_out, per_person, effect, n_people in product([False, True], [True, False], [0, EFFECT], [20, 60])
    ),
    *(KnownRegression(20, per_person, EFFECT, skewed=True) for per_person in (True, False)),
]
PILOTS = [KnownRegression(20, per_person, effect) for per_person in (True, False) for effect in (0.4, EFFECT)]
TRANSFERS = [
    (KnownRegression(n_tested, per_person, effect), n_other)
    for per_person, effect, (n_other, n_tested) in product([True, False], [0, EFFECT], [(20, 60), (60, 20)])
]
INDICES = [SCORES.index(("segment", name)) for name in NAMES]


def name_of(study: KnownRegression) -> str:
    target = ("per person" if study.per_person else "per trial") + ", skewed" * study.skewed
    return f"{target} | {study.effect:g} | {study.n_people} | {'each' if study.leave_one_out else 5}"


def cover_scores(study: KnownRegression, count: int, seed: int, n_other: int = 0) -> str:
    """Judge each score's interval, and that of the R² which is lost without half of the features.

    With `n_other`, the model is trained on so many other people, and the difference is from the score over folds.
    """
    estimates, truths, beats = [], [], []
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        cohort = study.draw(rng, study.n_people, study.n_segments)
        other = study.draw(rng, n_other, study.n_segments)
        full, first = study.transfer(other, cohort) if n_other else study.cross_validate(cohort)
        reduced, second = study.cross_validate(cohort, n_dropped=0 if n_other else 8)
        spreads = [Pair(full, [reduced]).spread(score) for score in INDICES]
        found = [np.vstack([own.mean, bounds(own, name, CONFIDENCE)]) for own, name in zip(spreads, NAMES, strict=True)]
        estimates.append([*(own[:, 0] for own in found), found[0][:, 2]])
        beats.append([full.at(score).beats_chance(*own[1:, 0]) for score, own in zip(INDICES, found, strict=True)])
        truth = study.true_scores(first, rng)
        truths.append([*truth, truth[0] - study.true_scores(second, rng)[0]])
    by_score, truth = np.swapaxes(estimates, 0, 1), np.mean(truths, axis=0)
    covered = " | ".join(str(Coverage.of(*each)).replace(" |", ",") for each in zip(by_score, truth, strict=True))
    errors = zip(by_score[:3, :, 0], truth, strict=False)
    biases = ", ".join(f"{own.mean() - true:+.3f} ± {own.std() / np.sqrt(count):.3f}" for own, true in errors)
    return f"{truth[0]:.2f} | {covered} | {biases} | {', '.join(f'{rate:.1%}' for rate in np.mean(beats, axis=0))}"


def cover_forecasts(study: KnownRegression, count: int, seed: int) -> str:
    """Judge the forecasts of each score for four times a pilot."""
    n_trained, m, rng = 4 * study.n_people // 5, study.n_segments, np.random.default_rng(seed)
    larger = (study.draw(rng, 4 * n_trained, m).fit(np.arange(4 * n_trained), m) for _ in range(200))
    truth = np.mean([study.true_scores([fit], rng) for fit in larger], axis=0)
    sizes, forecasts = list(product([n_trained // 4, n_trained // 2, n_trained], [m // 4, m])), []
    for index in range(count):
        cohort = study.draw(np.random.default_rng([seed, index]), study.n_people, m)
        cells = [study.cross_validate(cohort, 0, *size)[0] for size in sizes]
        grids = (Scaling([cell.at(score) for cell in cells], AdviceSettings()) for score in INDICES)
        forecasts.append(
            [(row.score, row.low, row.high) for row in (grid.forecast(4 * n_trained, m) for grid in grids)]
        )
    by_score = np.swapaxes(forecasts, 0, 1)
    covered = " | ".join(str(Coverage.of(*each)).replace(" |", ",") for each in zip(by_score, truth, strict=True))
    return f"{truth[0]:.2f} | {covered} | {', '.join(f'{bias:+.3f}' for bias in by_score[..., 0].mean(axis=1) - truth)}"


def lines(count: int, seed: int) -> Iterator[str]:
    for study in DESIGNS:
        yield f"| {name_of(study)} | {cover_scores(study, count, seed)} |"
    for study, n_other in TRANSFERS:
        yield f"| From {n_other} others: {name_of(study)} | {cover_scores(study, count, seed, n_other)} |"
    for study in PILOTS:
        yield f"| Forecasts: {name_of(study)} | {cover_forecasts(study, count, seed)} |"


if __name__ == "__main__":
    count, seed = (*map(int, sys.argv[1:]), *(400, 2027)[len(sys.argv) - 1 :])
    for text in lines(count, seed):
        print(text, flush=True)
