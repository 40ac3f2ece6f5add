import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, balanced_accuracy_score, cohen_kappa_score, roc_auc_score

from eegframe.numerics.metrics import score
from eegframe.statistics.estimation.jackknife import SCORES, jackknife
from eegframe.statistics.estimation.unit_scores import Predicted


def expected_deviations(without):
    without = np.array(without, dtype=float)
    return np.sqrt(1 - 1 / len(without)) * (without.mean(axis=0) - without).T


@pytest.mark.parametrize("n_classes", [2, 4])
def test_segment_scores_match_scikit_learn_without_each_participant_and_for_each(n_classes):
    rng = np.random.default_rng(0)
    people, labels = rng.choice([3, 5, 8, 13, 21], 200), rng.integers(n_classes, size=200)
    probabilities = rng.dirichlet(np.ones(n_classes), 30)[rng.integers(30, size=200)]  # many ties

    def oracle(kept):
        y, p = labels[kept], probabilities[kept]
        auroc = roc_auc_score(y, p[:, 1] if n_classes == 2 else p, multi_class="ovr")
        return auroc, *(each(y, p.argmax(1)) for each in (accuracy_score, balanced_accuracy_score, cohen_kappa_score))

    found = jackknife(Predicted(labels, probabilities, people, people, np.zeros_like(people)))
    assert found.participants.tolist() == [3, 5, 8, 13, 21]
    assert found.n_units[:4].tolist() == [200] * 4
    without = [oracle(people != person) for person in found.participants]
    np.testing.assert_allclose(found.deviations[:4], expected_deviations(without), atol=1e-7)
    np.testing.assert_allclose(found.own[:4].T, [oracle(people == person) for person in found.participants], atol=1e-7)
    assert np.isnan(found.deviations[SCORES.index(("recording", "auroc")) :]).all()


@pytest.mark.parametrize("n_folds", [1, 2, 99])
@given(st.integers(0, 1000), st.integers(2, 3), st.integers(2, 8), st.booleans())
def test_every_level_matches_scoring_again_without_each_participant(n_folds, seed, n_classes, n_people, per_person):
    rng = np.random.default_rng(seed)
    recordings = np.repeat(np.arange(2 * n_people), rng.integers(1, 5, 2 * n_people))
    people = recordings // 2
    labels = rng.integers(n_classes, size=n_people)[people] if per_person else recordings % 2
    folds = people % n_folds
    if per_person and n_folds == 2:  # with two of each label in a fold, leaving one out changes no fold's ranking
        people, labels, folds = recordings, recordings % 2, np.minimum(recordings // 4, min(n_people // 2 - 1, 1))
    counts = rng.integers(1, 4, (len(labels), n_classes))
    probabilities = counts / counts.sum(axis=1, keepdims=True)

    def scored(kept):
        groups = {"recording": recordings[kept], "participant": people[kept]}
        values = {row[:2]: row[2] for row in score(labels[kept], probabilities[kept], groups, folds[kept])}
        return [values.get(name) for name in SCORES]

    expected = expected_deviations([scored(people != person) for person in np.unique(people)])
    found = jackknife(Predicted(labels, probabilities, recordings, people, folds))
    np.testing.assert_allclose(found.deviations, expected, atol=1e-6)


def test_one_test_participant_gives_no_interval():
    same = np.zeros(4, dtype=int)
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.7, 0.3]])
    assert np.isnan(jackknife(Predicted(np.array([0, 1, 0, 1]), probabilities, same, same, same)).deviations).all()
