from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eegframe.errors import InputError
from eegframe.numerics import gram
from eegframe.numerics.blocks import Blocks
from eegframe.numerics.probe import components, factors, logistic
from eegframe.numerics.probe.probes import Probe, ProbeJob, apply_probes, fit_probes

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ll]ine [Ss]earch")

C_VALUES = (0.001, 0.01, 0.1, 1, 10, 100)
seeds = st.integers(0, 9999)
widths = st.sampled_from([3, 25, 120])  # fewer and more features than the 40 training rows


def cohort(seed, width, n_classes=2, n=80):
    """Features of unequal scale with a class effect, and unequal classes that all occur in any 20 adjacent rows."""
    rng = np.random.default_rng(seed)
    labels = np.resize([*range(n_classes), 0, 0], n)
    features = rng.standard_normal((n, width)) + 0.4 * rng.standard_normal((n_classes, width))[labels]
    return (features * rng.lognormal(0, 0.7, width) + rng.standard_normal(width)).astype(np.float32), labels


def job_of(labels, train=range(40), validation=range(40, 60), c_values=C_VALUES, **settings):
    train, validation = np.array(train, int), np.array(validation, int)
    return ProbeJob(train, labels[train], validation, labels[validation], c_values, **settings)


def fit(features, job, n_classes=2):
    return fit_probes(Blocks.of(features), [job], n_classes)[0]


def decisions(probe, features):
    return features.astype(float) @ probe.weights.T + probe.intercept


def oracle(features, job, c):
    weights = "balanced" if job.balanced else None
    model = LogisticRegression(alpha=1 / c, class_weight=weights, solver="newton-cg", tol=1e-13, max_iter=500)
    scaler = StandardScaler(with_std=job.standardize)
    return make_pipeline(scaler, model).fit(features[job.train].astype(float), job.train_labels)


def assert_matches_oracle(probe, features, job, tolerance=1e-5):
    expected = oracle(features, job, probe.chosen_c).decision_function(features.astype(float))
    # A constant added to every class's intercept changes nothing, and scikit-learn's drifts. Ours sum to zero.
    expected = expected[:, None] if expected.ndim == 1 else expected - expected.mean(1, keepdims=True)
    np.testing.assert_allclose(decisions(probe, features), expected, atol=tolerance * np.abs(expected).max(), rtol=0)


def in_blocks(features, size, reads):
    def load(block, rows):
        reads[block] += 1
        values = features[block * size + rows]
        values.flags.writeable = False
        return values

    return Blocks([size] * (len(features) // size), features.shape[1:], load)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@given(seed=seeds, width=widths, c=st.sampled_from(C_VALUES), balanced=st.booleans(), standardize=st.booleans())
def test_decisions_and_probabilities_match_scikit_learn(n_classes, seed, width, c, balanced, standardize):
    features, labels = cohort(seed, width, n_classes)
    job = job_of(labels, c_values=[c], balanced=balanced, standardize=standardize)
    probe = fit(features, job, n_classes)
    assert_matches_oracle(probe, features, job)
    (probabilities,) = apply_probes(Blocks.of(features), [probe], [np.arange(60, 80)])
    expected = oracle(features, job, c).predict_proba(features[60:].astype(float))
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)


@pytest.fixture(params=["all components", "leading components"])
def either_factor(request, monkeypatch):
    if request.param == "leading components":
        monkeypatch.setattr(factors, "_MOST_ROWS_FOR_ALL_COMPONENTS", 0)
        monkeypatch.setattr(factors, "_LEADING_COMPONENTS", 20)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_thousand_training_rows_match_scikit_learn(n_classes):
    features, labels = cohort(0, 1100, n_classes, n=1100)
    job = job_of(labels, range(1000), range(1000, 1100), c_values=[0.01])
    assert_matches_oracle(fit(features, job, n_classes), features, job)


@pytest.mark.usefixtures("either_factor")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("width", [10, 300])
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda x: x + 10_000, id="large mean"),
        pytest.param(lambda x: x * 1e-5, id="volts"),
        pytest.param(lambda x: x * 30, id="large values"),
        pytest.param(lambda x: np.column_stack([x, x[:, 0] * 1000]), id="one huge feature"),
        pytest.param(lambda x: np.column_stack([x, x, np.full(80, 0.1)]), id="repeated and constant features"),
        pytest.param(lambda x: x[np.arange(80) // 3 * 3], id="repeated rows under different labels"),
    ],
)
def test_awkward_features_match_scikit_learn(spoil, width, standardize):
    features, labels = cohort(0, width)
    features = spoil(features).astype(np.float32)
    job = job_of(labels, c_values=[1], balanced=False, standardize=standardize)
    assert_matches_oracle(fit(features, job), features, job)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("width", [30, 400])
@pytest.mark.usefixtures("either_factor")
def test_the_gradient_vanishes_where_scikit_learn_gives_up(width, n_classes):
    features, labels = cohort(1, width, n_classes)
    features *= 1e4
    probe = fit(features, job_of(labels, c_values=[100], balanced=False), n_classes)
    (residuals,) = apply_probes(Blocks.of(features), [probe], [np.arange(40)])
    own = np.eye(n_classes, dtype=bool)[labels[:40]]
    residuals[own] = -(residuals * ~own).sum(1)
    stationary = (-100 * residuals.T @ features[:40].astype(float))[-len(probe.weights) :]
    np.testing.assert_allclose(probe.weights, stationary, atol=1e-5 * np.abs(probe.weights).max())


@pytest.mark.parametrize("width", [5, 100])
@pytest.mark.usefixtures("either_factor")
def test_features_that_never_vary_give_the_class_proportions(width):
    features, labels = np.full((80, width), 0.3, np.float32), cohort(0, 1)[1]
    probe = fit(features, job_of(labels, balanced=False))
    np.testing.assert_allclose(apply_probes(Blocks.of(features), [probe], [np.arange(3)])[0], [[0.75, 0.25]] * 3)
    assert probe.validation_score == 0.5


@pytest.mark.parametrize(("seed", "n_classes"), [(0, 2), (1, 2), (2, 3), (3, 3)])
def test_c_has_the_best_validation_auroc_and_there_is_no_refit(seed, n_classes):
    features, labels = cohort(seed, 25, n_classes)
    job = job_of(labels, validation=range(40, 80), c_values=C_VALUES[::-1])
    areas = []
    for c in C_VALUES:
        probabilities = oracle(features, job, c).predict_proba(features[40:].astype(float))
        areas.append(
            roc_auc_score(labels[40:], probabilities[:, 1] if n_classes == 2 else probabilities, multi_class="ovr")
        )
    probe = fit(features, job, n_classes)
    assert probe.chosen_c == C_VALUES[np.argmax(np.round(areas, 12))]
    assert probe.validation_score == pytest.approx(max(areas))
    assert_matches_oracle(probe, features, job)


def test_a_tie_goes_to_the_smallest_c():
    features, labels = cohort(0, 25)
    probe = fit(features + 50 * labels[:, None].astype(np.float32), job_of(labels, c_values=[10, 0.01, 1]))
    assert (probe.chosen_c, probe.validation_score) == (0.01, 1)


@given(seeds, widths, st.booleans())
def test_only_training_rows_shape_the_fit(seed, width, standardize):
    features, labels = cohort(seed, width)
    job = job_of(labels, c_values=[1], standardize=standardize)
    neighbour = job_of(labels, [*range(10, 40), *range(60, 70)], standardize=standardize)
    altered = features.copy()
    altered[40:] = altered[40:] * 1e6 + 1e8
    probe, _ = fit_probes(Blocks.of(altered), [job, neighbour], 2)
    np.testing.assert_allclose(decisions(probe, features), decisions(fit(features, job), features), atol=1e-6)


@given(seeds, widths, st.permutations(range(3)))
def test_renaming_classes_renames_the_probabilities(seed, width, order):
    features, labels = cohort(seed, width, 3)
    probes = [fit(features, job_of(named, c_values=[1]), 3) for named in (labels, np.array(order)[labels])]
    plain, renamed = apply_probes(Blocks.of(features), probes, [np.arange(80)] * 2)
    np.testing.assert_allclose(renamed[:, order], plain, atol=1e-5)


def test_jobs_of_any_shape_give_together_in_small_panels_what_each_gives_alone(monkeypatch):
    features, labels = cohort(0, 50, 3, n=200)
    rng = np.random.default_rng(0)
    jobs = []
    for index, size in enumerate([12, 20, 21, 30, 45, 45, 49, 50, 51, 70, 120, 45]):
        rows = rng.permutation(200 if index % 2 else 160)
        settings = {"balanced": index % 2 == 0, "standardize": index % 3 == 0, "c_values": C_VALUES[index % 4 :]}
        jobs.append(job_of(labels, np.sort(rows[:size]), np.sort(rows[size : size + 30]), **settings))
    alone = [fit(features, job, 3) for job in jobs]
    monkeypatch.setattr(gram, "PANEL_BYTES", 17 * 50 * 4)
    monkeypatch.setattr(gram, "_TILE_ROWS", 7)
    monkeypatch.setattr(gram, "_TILE_FEATURES", 16)
    blocks = in_blocks(features, 10, Counter())
    together = fit_probes(blocks, jobs, 3)
    assert [probe.chosen_c for probe in together] == [probe.chosen_c for probe in alone]
    rows = [job.validation for job in jobs]
    for found, probe, wanted in zip(apply_probes(blocks, together, rows), alone, rows, strict=True):
        np.testing.assert_allclose(found, apply_probes(Blocks.of(features), [probe], [wanted])[0], atol=1e-5)


def test_splits_share_a_gram_matrix_and_participants_do_not(monkeypatch):
    features, labels = cohort(0, 60, n=240)
    shapes, reads = [], Counter()

    def recording_gram_matrix(*arguments):
        shapes.append((matrix := gram.gram_matrix(*arguments)).shape)
        return matrix

    monkeypatch.setattr(components, "gram_matrix", recording_gram_matrix)
    orders = [40 * person + np.random.default_rng(seed).permutation(40) for seed in range(10) for person in range(5)]
    jobs = [job_of(labels, np.sort(order[:20]), np.sort(order[20:32]), [1]) for order in orders]
    blocks = in_blocks(features, 40, reads)
    probes = fit_probes(blocks, jobs, 2)
    assert len(shapes) == 5
    assert np.max(shapes) <= 40
    assert reads == dict.fromkeys(range(5), 2)
    apply_probes(blocks, probes, [job.validation for job in jobs])
    assert reads == dict.fromkeys(range(5), 3)


@pytest.mark.parametrize("width", [5, 100])
def test_an_impossible_job_fails_alone(width):
    features, labels = cohort(0, width)
    features[70, 2] = np.nan
    good = job_of(labels)
    jobs = [
        job_of(labels, np.flatnonzero(labels[:40] == 0)),
        job_of(labels, validation=[]),
        job_of(labels, validation=[40, 44]),
        job_of(labels, [*range(39), 70]),
        job_of(labels, validation=range(60, 80)),
        good,
    ]
    *errors, probe = fit_probes(Blocks.of(features), jobs, 2)
    for error, words in zip(errors, ["two classes", "has none", "cannot choose C", "finite", "finite"], strict=True):
        assert words in str(error)
    assert all(isinstance(error, InputError) for error in errors[:3])
    np.testing.assert_allclose(probe.weights, fit(features, good).weights, atol=1e-8)


def test_a_fit_that_has_not_converged_is_an_error(monkeypatch):
    monkeypatch.setattr(logistic, "_MAX_NEWTON_STEPS", 2)
    features, labels = cohort(0, 25)
    assert "did not converge" in str(fit(features, job_of(labels)))


def test_one_c_needs_no_auroc():
    features, labels = cohort(0, 25)
    assert np.isnan(fit(features, job_of(labels, validation=[40, 44], c_values=[1])).validation_score)


def test_a_class_that_training_lacks_gets_no_probability():
    features, labels = cohort(0, 25, 3)
    job = job_of(labels, np.flatnonzero(labels[:40] != 1))
    probe = fit(features, job, 3)
    (probabilities,) = apply_probes(Blocks.of(features), [probe], [np.arange(80)])
    expected = oracle(features, job, probe.chosen_c).predict_proba(features.astype(float))
    np.testing.assert_allclose(probabilities, np.insert(expected, 1, 0, axis=1), atol=1e-5)


def test_a_saved_probe_is_the_same(tmp_path):
    features, labels = cohort(0, 25, 3)
    probe = fit(features, job_of(labels), 3)
    probe.save(tmp_path / "probe")
    loaded = Probe.load(tmp_path / "probe")
    np.testing.assert_equal(vars(loaded), vars(probe))
    assert (type(loaded.n_classes), type(loaded.chosen_c)) == (int, float)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("width", "n_classes"), [(10, 2), (200, 2), (200, 4)])
def test_cuda_matches_scikit_learn(width, n_classes):
    features, labels = cohort(0, width, n_classes)
    jobs = [job_of(labels), replace(job_of(labels), standardize=True)]
    for job, probe in zip(jobs, fit_probes(Blocks.of(features), jobs, n_classes, "cuda"), strict=True):
        assert_matches_oracle(probe, features, job)
