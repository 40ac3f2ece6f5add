"""Advice where a model is tested on another dataset."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score

from eegframe.statistics.advise import narrowed
from tests.support.studies import finish

CAP = ["C3", "C4", "P3", "P4", "O1"]
SIZES = {"a": 10, "b": 6, "c": 5}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def dataset(name, split=None, **simulate):
        cohort = {"n_participants": SIZES[name], "n_trials": 12, "trial_length": 1, "channels": CAP, "seed": ord(name)}
        return {"source": "simulated", "simulate": cohort | simulate, "segments": {"length": 1}, "split": split or {}}

    classes = ["rest", "task", "more"]
    spec = {
        "datasets": {
            "a": dataset("a", classes=classes, effect=0.8),
            "b": dataset("b", classes=classes, effect=0.6, channels=CAP[:4]),
            "c": dataset("c", {"by": "trial"}, classes=classes[:2], effect=0.8),
        },
        "models": {"bandpower": {}, "tangent_space": {}},
        "grids": {
            "within": {"dataset": ["a", "b"], "model": ["bandpower", "tangent_space"], "training": {"max_batches": 9}},
            "across": {"dataset": "a", "test_dataset": ["b", "c"], "model": ["bandpower", "tangent_space"]},
        },
    }
    return finish(spec, tmp_path_factory.mktemp("transfers"))


@pytest.fixture(scope="module")
def intervals(results):
    return results.sql("FROM intervals WHERE level = 'segment'")


def left_out(results, where):
    """Return the balanced accuracy without each test participant."""
    rows = results.sql(f"FROM predictions WHERE model = 'bandpower' AND {where}")
    rests = (rows.filter(pl.col("participant") != name) for name in sorted(set(rows["participant"])))
    labels = sorted(set(rows["label"]))
    return np.array([recall_score(each["label"], each["predicted"], labels=labels, average="macro") for each in rests])


@pytest.mark.parametrize(("name", "chance"), [("b", 1 / 3), ("c", 1 / 2)])
def test_the_tested_people_are_the_other_datasets_and_the_pool_is_the_training_ones(results, intervals, name, chance):
    row = intervals.filter(grid="across", test_dataset=name, model="bandpower", metric="balanced_accuracy")
    n, without = SIZES[name], left_out(results, f"grid = 'across' AND test_dataset = '{name}'")
    assert row.select("n_test_participants", "chance").row(0) == (n, chance)
    expected = np.sqrt((n - 1) * without.var() * (1 + n / SIZES["a"]))
    assert row["standard_error"].item() == pytest.approx(expected, rel=1e-5)


def test_a_transfer_stands_beside_the_scores_within_each_dataset(results, intervals):
    rows = results.sql("transfers")
    assert rows.select("test_dataset", "test_channels").rows() == [("b", 4), ("b", 4), ("c", 5), ("c", 5)]
    for row in rows.iter_rows(named=True):
        test = row["test_dataset"]
        for column, datasets in {"score": ("a", test), "within_train": "aa", "within_test": 2 * test}.items():
            own = intervals.filter(model=row["model"], metric="auroc", dataset=datasets[0], test_dataset=datasets[1])
            expected = own.select("mean", "low", "high").rows() or [(None,) * 3]
            assert [tuple(row[column + end] for end in ("", "_low", "_high"))] == expected
        assert row["loss"] == (pytest.approx(row["within_test"] - row["score"]) if test == "b" else None)


def test_the_luck_of_two_training_sets_does_not_cancel_in_the_loss(results):
    row = results.advise(metric="balanced_accuracy").table("transfers").row(0, named=True)
    across, within = (left_out(results, f"dataset = '{name}' AND test_dataset = 'b'") for name in "ab")
    error = np.sqrt(5 * ((across - within).var() + across.var() * 6 / 10 + within.var()))
    assert row["loss_high"] - row["loss"] >= 1.96 * error


def test_findings_keep_transfers_apart_from_scores_within_a_dataset(results):
    found = results.sql("findings")
    scores, transfers = found.filter(topic="score"), found.filter(topic="transfer").sort("subject")
    assert len(scores) == len(transfers) == 2
    assert not any("tested on" in text for text in scores["subject"])
    [text] = [text for text in transfers["finding"] if text.startswith("Trained on a and tested on b")]
    assert all(words in text for words in ("within a and", "Against training within b", "share 4 channels"))
    assert all(len(results.sql(query)) == 1 for query in transfers["sql"])


def test_comparing_datasets_pairs_the_scores_within_each(results):
    compared = results.compare("dataset=a", "dataset=b")
    assert compared.select("grid", "test_dataset").rows() == [("within", "a")] * 2
    loss = results.compare("dataset=a,test_dataset=b", "dataset=b")["difference"]
    assert (-loss).to_list() == pytest.approx(results.sql("transfers")["loss"][:2].to_list())
    models = results.compare("grid=within,model=tangent_space", "model=bandpower")
    assert "test_dataset" not in narrowed(models).columns


def test_scores_on_two_datasets_are_of_different_people(results):
    compared = results.compare("grid=across,test_dataset=b,model=bandpower", "test_dataset=a")
    assert compared["n_test_participants"].item() == SIZES["a"] + SIZES["b"]


def test_a_pipeline_and_a_probe_are_compared_on_each_dataset(results):
    rows = results.sql("FROM comparisons WHERE contrast = 'model' AND difference IS NOT NULL")
    assert sorted(rows["dataset"] + rows["test_dataset"]) == ["aa", "ab", "ac", "bb"]
