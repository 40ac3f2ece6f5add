"""The advice on simulated cohorts whose answers are known, through the public interface."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import eegframe
from eegframe.errors import InputError
from eegframe.statistics.advise import narrowed
from eegframe.statistics.estimation import predictions as reading
from eegframe.statistics.querying import TABLES, AnalysedSnapshot
from eegframe.store.store import Store
from tests.support.studies import finish, simulated_spec

AWKWARD = 'it\'s "small"'
ALIKE = ("alike", "second", "third")


def cohort(n_participants=48, n_trials=32, split=None, **simulate):
    sizes = {"n_participants": n_participants, "n_trials": n_trials, "trial_length": 2}
    return {"source": "simulated", "simulate": sizes | simulate, "segments": {"length": 2}, "split": split}


def probe(dataset, **axes):
    return {"measure": "probe", "dataset": dataset, "model": "bandpower", **axes}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    spec = {
        "name": "planted",
        "datasets": {
            "shifted": cohort(effect=1, shift=0.35),
            **{name: cohort(effect=0.3, shift=0, site="O2", seed=seed) for seed, name in enumerate(ALIKE)},
        },
        "models": {"bandpower": {}},
        "montages": {
            "without": {"drop_regions": "each"},
            "back": {"channels": ["P3", "Pz", "P4", "O1", "O2", "P8", "T8", "C4"]},
            "front": {"channels": ["Fp1", "Fp2", "F3", "F4"]},
        },
        "grids": {
            "scaling": probe(
                ["shifted", *ALIKE], n_participants=[3, 6, 12, "all"], n_segments=[8, 16, "all"], seed="0..1"
            ),
            "regions": probe("alike", train_montage=["full", "without", "back", "front"]),
            "control": probe("alike", control="shuffled_labels", seed="0..4"),
        },
    }
    return finish(spec, tmp_path_factory.mktemp("planted")).advise(
        cost_per_participant=40, cost_per_segment=1, budget=5000
    )


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    spec = {
        "name": AWKWARD,
        "datasets": {
            "people": cohort(32, 6, label_per="participant", effect=0.3),
            "trials": cohort(5, 40, split={"by": "trial"}, effect=0.2),
        },
        "models": {"bandpower": {}},
        "montages": {"even": {"sample": [6]}},
        "grids": {
            AWKWARD: probe(["people", "trials"], train_montage="full", test_montage=["full", "even"]),
            "geometry": {"measure": "similarity", "dataset": "people", "model": "bandpower", "montage": "even"},
        },
        "advice": {"level": "participant"},
    }
    return finish(spec, tmp_path_factory.mktemp("varied"))


def by_dataset(table):
    return {row["dataset"]: row for row in table.to_dicts()}


def test_a_large_shift_asks_for_participants_and_none_for_what_is_cheaper(planted):
    def verdicts(**costs):
        return dict(eegframe.open(root).advise(**costs).table("recruitment").select("dataset", "verdict").rows())

    root = planted.snapshot.store.root
    plain, dear_people, dear_segments = verdicts(), verdicts(cost_per_participant=40), verdicts(cost_per_segment=1)
    assert plain["shifted"] == dear_segments["shifted"] == "participants"
    assert {(dear_people[name], dear_segments[name]) for name in ALIKE} == {("segments", "participants")}
    designs = planted.table("recommendations")
    shifted, alike = designs.filter(dataset="shifted"), designs.filter(pl.col("dataset") != "shifted")
    assert shifted["n"].item() > alike["n"].median()
    assert shifted["m"].item() < alike["m"].median()
    assert (designs["n_total"] == (designs["n"] * 5 / 4).ceil()).all()


def test_forecasts_hold_the_cells_the_designs_and_what_is_recommended(planted):
    advice = eegframe.open(planted.snapshot.store.root).advise(target=0.7, designs=[{"n": 100, "m": 60}])
    forecasts = advice.table("forecasts").filter(dataset="shifted")
    assert set(forecasts["kind"]) == {"measured", "curve", "design", "recommended"}
    assert forecasts.filter(kind="design").select("n", "m", "n_total").rows() == [(100, 60, 125)]
    assert forecasts.filter(kind="recommended")["chance_of_target"].item() >= 0.8
    assert forecasts.filter(kind="curve")["score"].is_sorted()
    cells = advice.table("recruitment_fit").filter(dataset="shifted")
    assert forecasts.filter(kind="measured")["score"].is_between(cells["low"], cells["high"]).all()


def test_the_mean_over_participants_stands_beside_the_score(planted):
    where = "WHERE grid = 'regions' AND train_montage = 'full'"
    predictions = planted.snapshot.sql(f"SELECT participant, label, probabilities[2] AS p FROM predictions {where}")
    own = [roc_auc_score(each["label"], each["p"]) for each in predictions.partition_by("participant")]
    row = planted.snapshot.sql(f"FROM intervals {where} AND metric = 'auroc'").row(named=True)
    assert row["participant_mean"] == pytest.approx(np.mean(own))
    assert row["participant_mean_low"] < row["participant_mean"] < row["participant_mean_high"]


def test_seeds_that_share_their_task_count_once(planted):
    where = "WHERE grid = 'scaling' AND n_participants = 0 AND n_segments = 0 AND metric = 'auroc'"
    assert planted.snapshot.rows(f"SELECT DISTINCT n_seeds, standard_error FROM mean_scores {where}") == [(1, None)]
    assert planted.snapshot.sql(f"SELECT DISTINCT n_seeds FROM intervals {where}").rows() == [(1,)]


def test_all_stands_for_the_real_counts(planted):
    cells = planted.table("recruitment_fit").filter(n_participants=0, n_segments=0)
    assert cells.select("n", "m").rows() == [(38, 32)] * 4


def test_the_planted_region_costs_most_and_a_montage_over_it_is_enough(planted):
    costliest = planted.table("region_costs").filter(rank=1)
    assert costliest.select("region", "significant").rows() == [("right_occipital", True)]
    assert planted.table("smallest_montage")["montage"].to_list() == ["back"]


def test_real_labels_beat_shuffled_ones(planted):
    assert planted.table("comparisons").filter(contrast="control", grid="scaling")["significant"].to_list() == [True]
    topics = planted.table("findings")["topic"]
    assert "shuffled" in topics and "leak" not in topics


def test_the_printed_advice_holds_the_design_the_back_test_and_the_caveat(planted):
    text = " ".join(str(planted).split())
    for words in ("Recruit more participants", "For a budget of 5,000", "Back-test", "right_occipital"):
        assert words in text
    assert text.count("The data is simulated") == 1


def test_every_finding_has_a_query_that_shows_it(planted, varied):
    for advice in (planted, varied.advise()):
        for finding, sql in advice.table("findings").select("finding", "sql").rows():
            shown = advice.snapshot.sql(sql).select(pl.col(pl.Float64))
            assert any(f"{value:.3f}" in finding for value in shown.to_numpy().ravel()), finding


def test_intervals_follow_from_the_stored_predictions(varied, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 1)
    where = "WHERE dataset = 'people' AND test_montage = 'even_6'"
    predictions = varied.sql(
        f"SELECT participant, fold, label = 'task' AS y, probabilities[2] AS p FROM predictions {where}"
    )

    def over_folds(rows):
        folds = rows.partition_by("fold")
        weights = [fold["y"].sum() * (1 - fold["y"].mean()) for fold in folds]
        return np.average([roc_auc_score(fold["y"], fold["p"]) for fold in folds], weights=weights)

    people = predictions["participant"].unique()
    without = [over_folds(predictions.filter(pl.col("participant") != one)) for one in people]
    row = varied.sql(f"FROM intervals {where} AND level = 'segment' AND metric = 'auroc'").row(named=True)
    assert (row["mean"], row["n_test_participants"]) == (pytest.approx(over_folds(predictions)), 32)
    assert row["standard_error"] == pytest.approx(np.sqrt(2 * (len(without) - 1) * np.var(without)))
    assert row["participant_mean"] is None


def test_within_participants_a_difference_is_the_paired_t_test(varied):
    scores = varied.sql(
        "FROM scores WHERE dataset = 'trials' AND metric = 'auroc' AND level = 'segment' ORDER BY participant"
    )
    oracle = stats.ttest_rel(*(scores.filter(test_montage=name)["value"] for name in ("even_6", "full")))
    rows = by_dataset(varied.compare("test_montage=even_6", {"test_montage": "full"}))
    assert rows["trials"]["p_value"] == pytest.approx(oracle.pvalue)
    assert (rows["trials"]["level"], rows["people"]["level"]) == ("segment", "participant")


def test_a_narrowed_comparison_keeps_what_tells_its_rows_apart(varied):
    columns = narrowed(varied.compare("test_montage=even_6", "test_montage=full")).columns
    assert columns[:2] == ["dataset", "simulated"]
    assert "difference" in columns and "model" not in columns


def test_a_table_is_found_among_quotes_and_comments(varied):
    assert varied.sql("""SELECT count(*) AS "it's" FROM "Intervals" /* ' */ WHERE metric = 'auroc'""").item() > 0


def test_stability_joins_similarity_to_loss(varied):
    (cosine,) = varied.sql("SELECT avg(value) FROM similarities WHERE metric = 'cosine'").row()
    found = varied.sql("SELECT montage, similarity FROM stability WHERE similarity_metric = 'cosine'")
    assert found.rows() == [("even_6", pytest.approx(cosine))]


def test_a_partial_run_on_random_weights_says_both(tmp_path):
    spec = {
        "name": "random",
        "datasets": {"few": cohort(8, 4)},
        "models": {"cbramod": {"weights": "random"}},
        "grids": {"g": probe("few", model="cbramod", split_seed="0..1")},
    }
    eegframe.plan(spec, tmp_path, progress=False)
    results = eegframe.open(tmp_path)
    assert all(results.sql(name).is_empty() for name in TABLES if name != "findings")
    assert results.sql("findings")["topic"].to_list() == ["partial"]

    eegframe.execute(tmp_path, workers=1, progress=False, where="split_seed = 0")
    partial, score = results.sql("findings").to_dicts()
    assert "1 of 2 cells are done" in partial["finding"]
    assert "cbramod with random weights" in score["finding"]
    assert "nothing about the pretrained cbramod" in score["caveat"] and "partial" in score["caveat"]
    assert results.sql("intervals")["partial"].all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"budget": 100}, "needs costs"), ({"margin": "-1"}, "margin = -1"), ({"budgte": 1}, "Did you mean 'budget'")],
)
def test_bad_settings_are_explained(varied, settings, message):
    with pytest.raises(InputError, match=message):
        varied.advise(**settings)


def test_sides_without_a_pair_are_explained(varied):
    with pytest.raises(InputError, match="Name each axis that differs"):
        varied.compare("test_montage=full", "test_montage=full")


def test_tables_are_computed_once_and_go_with_their_snapshot(varied):
    snapshot = AnalysedSnapshot(Store(varied.path))
    snapshot.sql("FROM intervals")
    analysis = weakref.ref(snapshot.analyses[0])
    assert "intervals" in vars(analysis())
    del snapshot
    gc.collect()
    assert analysis() is None


def test_a_query_that_names_no_advice_table_imports_no_statistics(varied):
    code = (
        "import sys, eegframe; eegframe.open(sys.argv[1]).sql(\"SELECT 'findings' FROM scores -- not intervals\");"
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, varied.path]).returncode == 0


def test_tuned_rates_leave_one_condition_and_pair_with_a_declared_rate(tmp_path):
    train = {"measure": "train", "split_seed": "0..1", "training": {"max_batches": 2, "batch_size": 4}}
    grids = {
        "tuned": train | {"learning_rate": {"tune": [1e-3, 1e-2]}},
        "declared": train | {"learning_rate": 3e-3, "augmentation": "amplitude_scaling"},
        "unweighted": train | {"augmentation": "frequency_shift", "class_weight": "none"},
    }
    results = finish(simulated_spec(grids, models={"tcn": {}}, n_trials=4), tmp_path)
    assert results.sql("SELECT DISTINCT grid, n_seeds FROM intervals ORDER BY grid").rows() == [
        ("declared", 2),
        ("tuned", 2),
        ("unweighted", 2),
    ]
    assert results.sql("SELECT grid, n_seeds, problem FROM comparisons ORDER BY grid").rows() == [
        ("declared", 2, None),
        ("unweighted", None, "the baseline's grid differs in class_weight: grid=tuned"),
    ]
    assert results.sql("augmentation_effect").select("grid", "n_pairs").unique().rows() == [("declared", 2)]


def test_real_rest_and_arithmetic_differ_and_shuffled_labels_do_not(real_data, tmp_path):
    arithmetic = {
        "root": str(real_data / "eegmat"),
        "pattern": "{participant}_{block}.edf",
        "layout": "standard_1005",
        "labels": {"field": "block", "map": {"1": "rest", "2": "arithmetic"}},
        "segments": {"length": 4},
    }
    grid = probe("arithmetic", control=["none", "shuffled_labels"], seed="0..1")
    spec = {"datasets": {"arithmetic": arithmetic}, "models": {"bandpower": {}}, "grids": {"g": grid}}
    results = finish(spec, tmp_path)
    found = results.sql("FROM intervals WHERE metric = 'auroc' AND level = 'segment' ORDER BY control")
    real, shuffled = found.to_dicts()
    assert shuffled["low"] < 0.5 < min(shuffled["high"], real["low"])
    assert not any("simulated" in caveat for caveat in results.sql("findings")["caveat"].drop_nulls())
