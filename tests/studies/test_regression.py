"""Numeric targets through probes, pipelines and networks."""

import numpy as np
import polars as pl
import pytest
from pyriemann.estimation import Covariances
from pyriemann.spatialfilters import SPoC
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.pipeline import make_pipeline

import eegframe
from tests.support.arrays import UNFILTERED, by_folds, cohort, own, script
from tests.support.studies import finish

DATA = {
    "trials": cohort(None),
    "people": cohort(None, n_people=20, n_trials=4, seed=1, per_person=True),
    "wide": cohort(None, n_people=5, n_trials=5, seed=2),  # fewer segments than features
    "random": cohort(None, n_people=20, n_trials=4, seed=3, per_person=True, effect=0),
}
NETWORK = """
import torch

class Power(torch.nn.Module):
    def __init__(self, n_channels, n_classes):
        super().__init__()
        self.final_layer = torch.nn.Linear(n_channels, n_classes)

    def forward(self, x):
        return self.final_layer((x.var(-1) / 100).log())
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression")
    (folder / "power.py").write_text(NETWORK)
    models = {"bandpower": {}, "tangent_space": UNFILTERED, "csp": UNFILTERED, "mine": own(folder, "ridge")}
    models["network"] = {"architecture": "classifier:Power", "code": str(folder / "power.py")} | UNFILTERED
    splits = {"one_out": {"folds": "leave_one_out"}, "held_out": {"ratios": [2, 1, 1]}, "within": {"by": "trial"}}
    datasets = {name: arrays.dataset() for name, arrays in DATA.items()}
    datasets |= {name: DATA["random" if name == "one_out" else "trials"].dataset(split=splits[name]) for name in splits}
    training = {"training": {"max_batches": 60}, "learning_rate": 0.1}
    grids = {
        "all": {"dataset": ["trials", "random"], "model": list(models)} | training,
        "probes": {"dataset": ["people", "wide"], "model": "bandpower"},
        "splits": {"dataset": ["held_out", "within"], "model": ["bandpower", "tangent_space"]},
        "shrunk": {"dataset": "one_out", "model": "bandpower", "probe": {"c": 1e-4}},
        "shuffled": {"dataset": "trials", "model": "bandpower", "control": "shuffled_labels", "n_participants": 6},
    }
    return finish({"datasets": datasets, "models": models, "grids": grids}, folder / "store")


def scores(results, where):
    return dict(results.sql(f"SELECT metric, value FROM scores WHERE level = 'segment' AND {where}").rows())


@pytest.mark.parametrize(
    ("model", "dataset"),
    [*(("bandpower", name) for name in ("trials", "people", "wide")), ("tangent_space", "trials"), ("csp", "trials")],
)
def test_a_ridge_predicts_as_scikit_learns_does(results, model, dataset):
    arrays, where = DATA[dataset], f"(model, dataset, control) = {model, dataset, 'none'}"
    found, x, steps = arrays.tested(results, where), arrays.referenced(), []
    if model == "bandpower":
        query = (
            f"SELECT vector FROM embeddings JOIN segments AS s USING (dataset, segment_id) WHERE dataset = '{dataset}'"
        )
        x = np.array(results.sql(f"{query} ORDER BY s.participant, onset")["vector"].to_list())
    else:
        steps = [Covariances("oas"), TangentSpace() if model == "tangent_space" else SPoC(6)]
    for fold, c in results.sql(f"SELECT fold, chosen_c FROM fits WHERE {where}").rows():
        tested = found["fold"].to_numpy() == fold
        expected = make_pipeline(*steps, Ridge(1 / c)).fit(x[~tested], arrays.y[~tested]).predict(x[tested])
        assert found["predicted_value"].to_numpy()[tested] == pytest.approx(expected, abs=0.01)


def test_a_users_regressor_and_its_scores_are_those_of_a_plain_script(results):
    arrays, where = DATA["trials"], "(model, dataset) = ('mine', 'trials')"
    found = arrays.tested(results, where)
    expected = by_folds(script("ridge"), arrays.referenced(), arrays.y, found["fold"], "predict")
    assert found["true_value"].to_list() == found["label"].cast(float).to_list() == arrays.y.tolist()
    assert found["predicted_value"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert scores(results, where) == {
        "r2": pytest.approx(r2_score(arrays.y, expected), abs=1e-4),
        "mae": pytest.approx(mean_absolute_error(arrays.y, expected), abs=1e-4),
        "pearson": pytest.approx(np.corrcoef(arrays.y, expected)[0, 1], abs=0.005),
    }


@pytest.mark.parametrize("model", ["bandpower", "tangent_space", "csp", "mine", "network"])
def test_a_planted_target_is_recovered_and_a_random_one_is_not(results, model):
    planted, random = (
        scores(results, f"(grid, model, dataset) = {'all', model, name}") for name in ("trials", "random")
    )
    assert planted["r2"] > 0.4
    assert random["r2"] < 0.05


def test_shuffled_numbers_teach_nothing(results):
    assert scores(results, "grid = 'shuffled'")["r2"] < 0.1


def test_hold_outs_and_models_of_single_participants_learn_too(results):
    found = results.sql("SELECT mean FROM mean_scores WHERE (grid, level, metric) = ('splits', 'segment', 'pearson')")
    assert found.height == 4
    assert found["mean"].min() > 0.2


def test_leaving_one_out_does_not_turn_no_correlation_into_a_negative_one(results):
    found = DATA["random"].tested(results, "grid = 'shrunk'")
    assert np.corrcoef(found["true_value"], found["predicted_value"])[0, 1] < -0.9
    assert abs(scores(results, "grid = 'shrunk'")["pearson"]) < 0.4


def test_each_fold_gets_one_of_every_five_neighbours_in_value(results):
    people = DATA["people"].tested(results, "dataset = 'people'").unique("participant").sort("true_value")
    assert np.sort(people["fold"].to_numpy().reshape(4, 5)).tolist() == [list(range(5))] * 4
    levels = results.sql("SELECT DISTINCT dataset, level FROM scores WHERE level = 'participant' ORDER BY ALL")
    assert levels["dataset"].to_list() == ["one_out", "people", "random"]


@pytest.mark.parametrize("split", [{}, {"ratios": [2, 1, 1]}])
def test_a_few_ages_that_are_taken_for_classes_lead_to_regression(tmp_path, split):
    arrays = DATA["people"]._replace(y=np.repeat([17] * 10 + [18] * 9 + [22], 4))
    spec = {"datasets": {"a": arrays.dataset(split=split)}, "models": {"bandpower": {}}}
    with pytest.raises(eegframe.InputError, match="add `kind: regression`"):
        eegframe.plan(spec | {"grids": {"g": {"dataset": "a", "model": "bandpower"}}}, tmp_path, progress=False)


def test_an_edited_number_is_fitted_again(tmp_path):
    arrays = DATA["wide"]

    def fits(y):
        spec = {"datasets": {"a": arrays._replace(y=y).dataset()}, "models": {"bandpower": {}}}
        eegframe.plan(spec | {"grids": {"g": {"dataset": "a", "model": "bandpower"}}}, tmp_path, progress=False)
        return set(eegframe.sql("FROM tasks", tmp_path).filter(pl.col("stage") == "fit")["task_id"])

    assert not fits(arrays.y) & fits(arrays.y + 0.01)
