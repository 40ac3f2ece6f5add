"""Intervals and advice for a regression, against scikit-learn and against planted effects."""

import html
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score

from benchmarks.known_regressions import KnownRegression
from eegframe.errors import InputError
from eegframe.statistics.advise import narrowed
from eegframe.statistics.estimation.jackknife import SCORES, jackknife
from eegframe.statistics.estimation.unit_scores import Predicted
from eegframe.statistics.findings import findings
from tests.support.conditions import Planted, around, condition
from tests.support.studies import finish

METRICS = ("r2", "mae", "pearson")
NAME = "<i>$age$</i>"
CAP = ["C3", "C4", "P3", "P4", "O1", "O2"]


def oracle(true, predicted, adjusted):
    return r2_score(true, predicted), mean_absolute_error(true, predicted), stats.pearsonr(true, adjusted).statistic


@pytest.mark.parametrize("level", ["segment", "participant"])
@pytest.mark.parametrize("n_folds", [1, 3, 7])
def test_the_jackknife_matches_scikit_learn_without_each_participant_and_for_each(level, n_folds):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(7), rng.integers(3, 9, 7))
    true = 1000 + (rng.normal(size=len(people)) if level == "segment" else rng.normal(size=7)[people])
    predicted, folds = true + rng.normal(size=len(true)), people % n_folds
    found = jackknife(Predicted(true, predicted[:, None], people, people, folds))

    adjusted = predicted - [true[folds != fold].mean() if n_folds > 1 else 0 for fold in folds]
    units = np.array([people, true, predicted, adjusted])
    if level == "participant":
        units = np.transpose([units[:, people == person].mean(axis=1) for person in range(7)])
    at = [SCORES.index((level, name)) for name in METRICS]
    without = np.array([oracle(*units[1:, units[0] != person]) for person in range(7)])
    np.testing.assert_allclose(found.deviations[at].T, np.sqrt(6 / 7) * (without.mean(axis=0) - without), atol=1e-6)
    if level == "segment":
        np.testing.assert_allclose(found.own[at].T, [oracle(*units[1:, people == each]) for each in range(7)], 1e-5)
    else:
        assert np.isnan(found.own).all()


@pytest.mark.parametrize("per_person", [True, False])
@pytest.mark.parametrize("effect", [0, 1])
def test_the_interval_of_r2_covers_the_score_on_new_people(per_person, effect):
    study, rows, truths = KnownRegression(20, per_person, effect), [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        tested, fits = study.cross_validate(study.draw(rng, 20, 20))
        rows.append(Planted([tested]).intervals[0])
        truths.append(study.true_scores(fits, rng)[0])
    assert sum(row.low <= np.mean(truths) <= row.high for row in rows) >= 35
    assert effect or not any(row.beats_chance for row in rows)


def test_a_lower_error_is_better_in_every_finding():
    rng, facts = np.random.default_rng(0), {"metric": "mae", "chances": np.full(len(SCORES), 8.0)}
    cells = [(5, {}), (4, {"augmentation": "noise"}), (6, {"control": "shuffled_labels"})]
    study = Planted([condition(around(mean, rng), **axes, **facts) for mean, axes in cells], metric="mae")
    found = {row.topic: row.finding for row in findings(study)}
    assert re.search("reaches mean absolute error (3.99|4.00)", found["score"])
    assert "Augmentation helps" in found["augmentation"] and "leak" in found


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def dataset(split=None, **simulate):
        cohort = {"n_participants": 15, "n_trials": 12, "trial_length": 1, "channels": CAP, "effect": 0.6} | simulate
        return {"source": "simulated", "simulate": cohort, "segments": {"length": 1}, "split": split or {}}

    spec = {
        "datasets": {
            NAME: dataset(target="continuous", n_sessions=2),
            "random": dataset(target="continuous", effect=0),
            "own": dataset({"by": "trial", "folds": 2}, target="continuous", n_participants=3),
            "classes": dataset(n_participants=5),
        },
        "models": {"bandpower": {}},
        "montages": {"with": {"channels": CAP[:4]}, "without": {"channels": CAP[3:]}},
        "grids": {
            "all": {"dataset": ["random", "own", "classes"], "model": "bandpower"},
            "sizes": {"dataset": NAME, "model": "bandpower", "n_participants": [2, 4, "all"]},
            "caps": {"dataset": NAME, "model": "bandpower", "train_montage": ["full", "with", "without"]},
        },
    }
    return finish(spec, tmp_path_factory.mktemp("numbers"))


def test_a_planted_target_is_recovered_and_a_random_one_is_not(results):
    rows = results.sql("FROM intervals WHERE level = 'segment' AND n_participants = 0 AND train_montage = 'full'")
    assert rows.filter(metric="r2", dataset=NAME)["low"].min() > 0.3
    assert rows.filter(metric="r2", dataset="random")["mean"].item() < 0.02
    assert rows.select(pl.col("mean").is_between("low", "high").all()).item()
    scores = results.advise().table("findings").filter(topic="score")
    assert {re.search("R²|AUROC", text)[0] for text in scores["finding"]} == {"R²", "AUROC"}
    assert not any("has no" in text for text in scores["caveat"])


def test_the_chance_level_of_an_error_is_that_of_guessing_the_median(results):
    chances = dict(results.sql("SELECT dataset, chance FROM intervals WHERE metric = 'mae'").iter_rows())
    segments, error = results.sql("segments"), (pl.col("true_value") - pl.col("true_value").median()).abs().mean()
    assert chances["random"] == pytest.approx(segments.filter(dataset="random").select(error).item())
    each = segments.filter(dataset="own").group_by("participant").agg(error)
    assert chances["own"] == pytest.approx(each["true_value"].mean())


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_gives_the_same_advice(results, metric):
    advice, better = results.advise(metric=metric, margin=0.2), -1 if metric == "mae" else 1
    costs = advice.table("montage_costs")
    assert costs.filter(montage="without")["low"].item() > 0
    smallest = advice.table("smallest_montage").row(0, named=True)
    chance = advice.table("intervals").filter(dataset=NAME, metric="mae")["chance"][0]
    assert (smallest["montage"], smallest["margin"]) == ("with", pytest.approx(0.2 * (chance if better < 0 else 1)))
    assert advice.table("recruitment")["participants_gain"].item() > 0
    assert (better * advice.table("forecasts").filter(kind="curve")["score"].diff()[1:] > 0).all()
    other = advice.table("findings").filter(pl.col("subject").str.contains("on classes"))
    assert f"classes has no `{metric}`, so this uses `auroc`" in other["caveat"].item()


@pytest.mark.parametrize(("target", "status"), [(7.5, "met"), (0.1, "beyond")])
def test_a_target_for_the_error_is_in_the_labels_unit(results, target, status):
    assert results.advise(metric="mae", target=target).table("recommendations")["status"].item() == status
    with pytest.raises(InputError, match="must be less than 1"):
        results.advise(target=7.5)


def test_a_subgroup_has_the_scores_of_its_own_predictions(results):
    rows = results.advise(subgroups=["session"]).table("subgroups")
    rows = rows.filter(grid="caps", train_montage="full", value="2")
    own = results.sql(
        "FROM predictions JOIN recordings USING (dataset, recording) "
        "WHERE grid = 'caps' AND train_montage = 'full' AND fields['session'] = '2'"
    )
    expected = oracle(own["true_value"], own["predicted_value"], own["predicted_value"])
    assert rows["metric"].to_list() == list(METRICS)
    assert rows["mean"][:2].to_list() == pytest.approx(expected[:2])


def test_a_notebook_shows_the_findings_and_keeps_names_as_text(results):
    advice = results.advise()
    shown = advice._repr_html_()
    assert "<i>" not in shown and "<table>" in shown and "mathjax_ignore" in shown
    assert all(text in html.unescape(shown) for text in [NAME, *advice.table("findings")["finding"]])


def test_the_terminal_shows_both_scores_beside_their_difference(results):
    row = narrowed(results.compare("train_montage=with", "train_montage=without,test_montage=without")).row(
        0, named=True
    )
    assert row["score"] - row["baseline_score"] == pytest.approx(row["difference"])
