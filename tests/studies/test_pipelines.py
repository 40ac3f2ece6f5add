"""Classical pipelines against plain scripts on pyRiemann and scikit-learn, on the same folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.estimation import Covariances
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from sklearn.covariance import oas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import eegframe
from eegframe.models.pipelines.covariance_models import shrunk_covariances
from tests.support.arrays import UNFILTERED, by_folds, cohort, own, script
from tests.support.studies import finish, simulated_spec

BUILT_IN = {"tangent_space": UNFILTERED, "csp": UNFILTERED}
DATA = {"two": cohort(), "three": cohort(3, seed=1)}


def plain(name):
    if name == "tangent_space":
        return make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(tol=1e-8, max_iter=1000))
    if name == "csp":
        return make_pipeline(Covariances("oas"), CSP(6), LinearDiscriminantAnalysis())
    return script("logistic", scaled=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    own_models = {"mine": own(folder, "logistic", options={"scaled": True})}
    own_models |= {name: own(folder, name) for name in ("margins", "forest")}
    compared = [*BUILT_IN, "mine"]
    spec = {
        "datasets": {name: arrays.dataset() for name, arrays in DATA.items()},
        "models": BUILT_IN | own_models | {"bandpower": {}},
        "montages": {"pair": {"channels": ["C3", "C4"]}},
        "grids": {
            "plain": {"dataset": list(DATA), "model": [*compared, "bandpower"], "train_montage": ["full", "pair"]},
            "transfer": {
                "dataset": "two",
                "model": compared,
                "test_montage": "pair",
                "missing": ["omit", "zero", "interpolate"],
            },
            "others": {"dataset": "two", "model": ["margins", "forest"], "seed": [0, 1]},
            "axes": {
                "measure": "train",
                "dataset": "two",
                "model": "tangent_space",
                "n_participants": 4,
                "n_segments": 6,
                "augmentation": ["none", "amplitude_scaling"],
                "control": ["none", "shuffled_labels"],
            },
        },
    }
    return finish(spec, folder / "store")


@pytest.mark.parametrize("montage", ["full", "pair"])
@pytest.mark.parametrize("dataset", DATA)
@pytest.mark.parametrize("model", ["tangent_space", "csp", "mine"])
def test_a_pipeline_predicts_as_a_plain_script_does(results, model, dataset, montage):
    arrays = DATA[dataset]
    found = arrays.tested(results, f"(grid, model, dataset, train_montage) = {'plain', model, dataset, montage}")
    x = arrays.referenced(["C3", "C4"] if montage == "pair" else None)
    expected = by_folds(plain(model), x, arrays.y, found["fold"])
    # Training folds are balanced, so class weights change nothing.
    assert np.abs(np.array(found["probabilities"].to_list()) - expected).max() < 2e-3


@given(st.integers(1, 8), st.integers(2, 40), st.sampled_from([0, 1, 1e4]), st.integers(0, 2**16))
def test_covariances_are_scikit_learns_and_always_have_a_logarithm(n_channels, n_times, scale, seed):
    x = scale * np.random.default_rng(seed).normal(size=(3, n_channels, n_times))
    x -= x.mean(1, keepdims=True) * (seed % 2)
    found = shrunk_covariances(x)
    assert np.allclose(found, [oas(segment.T)[0] for segment in x], atol=1e-9 * (1 + scale**2))
    assert np.linalg.eigvalsh(found).min() > 0


def test_zeros_stand_in_for_missing_channels_at_test_alone(results):
    arrays = DATA["two"]
    found = arrays.tested(results, "(grid, model, missing) = ('transfer', 'tangent_space', 'zero')")
    x, padded, tested = arrays.referenced(), np.zeros(arrays.x.shape), found["fold"].to_numpy() == 0
    padded[:, [2, 4]] = arrays.referenced(["C3", "C4"])
    expected = plain("tangent_space").fit(x[~tested], arrays.y[~tested]).predict_proba(padded[tested])
    assert np.abs(np.array(found["probabilities"].to_list())[tested] - expected).max() < 2e-3
    statuses = results.sql("SELECT DISTINCT missing, status, reason FROM cells WHERE grid = 'transfer' ORDER BY ALL")
    assert statuses["status"].to_list() == ["done", "skipped", "skipped", "skipped", "done"]
    assert "missing: zero" in statuses["reason"][1]


def test_an_estimator_with_a_lambda_and_no_probabilities_is_ranked_by_its_margins(results):
    arrays = DATA["two"]
    found = arrays.tested(results, "model = 'margins' AND seed = 0")
    estimator = script("margins", sfreq=100, ch_names=["C3"])
    margins = by_folds(estimator, arrays.referenced(), arrays.y, found["fold"], "decision_function")
    first, second = np.array(found["probabilities"].to_list()).T
    assert np.log(second / first) == pytest.approx(margins, abs=1e-3)


def test_the_seed_reaches_an_unseeded_estimator(results):
    folds = DATA["two"].tested(results, "model = 'forest' AND seed = 1")["fold"].to_numpy()
    x, y = DATA["two"].referenced(), DATA["two"].y
    seeded = script("forest").set_params(randomforestclassifier__random_state=1)
    expected = seeded.fit(x[folds > 0], y[folds > 0]).predict_proba(x[folds == 0])
    for seed in (0, 1):
        found = np.array(DATA["two"].tested(results, f"model = 'forest' AND seed = {seed}")["probabilities"].to_list())
        assert np.allclose(found[folds == 0], expected) == (seed == 1)


def test_sizes_augmentation_and_shuffling_each_change_the_fit(results):
    found = results.sql(
        "SELECT n_train_segments, list(probabilities ORDER BY segment_id)::TEXT FROM predictions WHERE grid = 'axes' "
        "GROUP BY n_train_segments, control, augmentation"
    )
    assert found["n_train_segments"].to_list() == [24] * 4
    assert found[:, 1].n_unique() == 4


def test_without_a_measure_each_model_goes_its_usual_way(tmp_path, results):
    assert results.compare("model=tangent_space", "model=bandpower").height == 4
    models = {name: {} for name in ("bandpower", "csp", "tcn")} | {"labram": {"weights": "random"}}
    spec = simulated_spec({"all": {"pooling": "roi", "learning_rate": 0.01}}, models)
    eegframe.plan(spec, tmp_path, progress=False)
    assert eegframe.sql("SELECT model, measure, pooling, learning_rate FROM cells ORDER BY ALL", tmp_path).rows() == [
        ("bandpower", "probe", "roi", None),
        ("csp", "train", None, None),
        ("labram", "train", None, 0.01),
        ("tcn", "train", None, 0.01),
    ]


@pytest.mark.parametrize(
    ("models", "grid", "message"),
    [
        ({"eegnet": {}}, {}, "write `architecture: braindecode:EEGNet`"),
        ({"tangent": {}}, {}, "Did you mean 'tangent_space'"),
        ({"csp": {"weights": "random"}}, {}, "csp has no weights"),
        ({"csp": {}}, {"measure": "probe"}, "use it under `measure: train`"),
        ({"mine": {"architecture": "sklearn:make"}}, {}, "needs `code`"),
        ({"csp": {}}, {"poling": "roi"}, "Did you mean 'pooling'"),
    ],
)
def test_mistakes_are_named_at_the_plan(tmp_path, models, grid, message):
    with pytest.raises(eegframe.InputError, match=message):
        eegframe.plan(simulated_spec({"all": grid}, models), tmp_path, progress=False)


def test_a_regressor_on_classes_fails_with_the_cause(tmp_path):
    eegframe.plan(simulated_spec({"all": {}}, {"mine": own(tmp_path, "ridge")}), tmp_path / "store", progress=False)
    summary = eegframe.execute(tmp_path / "store", workers=1, progress=False)
    assert "returned a regressor, but the labels are classes" in str(summary)
