"""`test_dataset`: fit on one cohort, and test on another with another cap, rate or reference."""

import mne
import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import eegframe
from tests.support.arrays import CHANNELS, UNFILTERED, cohort
from tests.support.studies import finish, simulated_spec

CLINIC = cohort()
LARGER = cohort(n_people=4, seed=1, channels=["O1", *CHANNELS[::-1], "Fz"])
HEADSET = cohort(n_people=4, seed=2, channels=["C4", "C3", "Cz", "FC1", "Oz"])
SHARED = ["C3", "Cz", "C4"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    # Another reference adds one signal to every channel.
    mastoid = 30 * np.random.default_rng(0).normal(size=(48, 1, 150))
    datasets = {"clinic": CLINIC.dataset(split={"by": "trial"}), "headset": HEADSET.dataset()}
    datasets["larger"] = LARGER._replace(x=LARGER.x + mastoid).dataset(reference="none")
    grid = {"dataset": "clinic", "test_dataset": ["larger", "headset"], "model": ["tangent_space", "bandpower"]}
    grids = {"all": grid | {"missing": ["omit", "zero", "interpolate"]}, "few": grid | {"n_participants": 3}}
    spec = {"datasets": datasets, "models": {"tangent_space": UNFILTERED, "bandpower": {}}, "grids": grids}
    return finish(spec, tmp_path_factory.mktemp("store"))


def assert_as_a_script(results, arrays, where, train, test):
    script = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(tol=1e-8, max_iter=1000))
    found = arrays.tested(results, f"grid = 'all' AND model = 'tangent_space' AND (test_dataset, missing) = {where}")
    assert found["label"].to_list() == arrays.y.tolist()
    expected = script.fit(train, CLINIC.y).predict_proba(test)
    assert np.abs(np.array(found["probabilities"].to_list()) - expected).max() < 5e-3


def test_one_fit_on_everyone_reads_its_own_sites_of_a_larger_cap_under_its_own_reference(results):
    assert_as_a_script(results, LARGER, ("larger", "omit"), CLINIC.referenced(), LARGER.referenced(CHANNELS))


def test_absent_channels_are_left_out_of_the_fit_too(results):
    assert_as_a_script(results, HEADSET, ("headset", "omit"), CLINIC.referenced(SHARED), HEADSET.referenced(SHARED))
    assert "headset lacks 3 of the 6 channels (F3, F4, Pz)" in "".join(results.sql("notes")["note"])


def test_absent_channels_can_be_zeros(results):
    padded = np.zeros((48, 6, 150))
    padded[:, 2:5] = HEADSET.referenced(SHARED)
    assert_as_a_script(results, HEADSET, ("headset", "zero"), CLINIC.referenced(), padded)


def test_absent_channels_are_interpolated_from_all_the_other_caps_electrodes_as_by_mne(results):
    absent = ["F3", "F4", "Pz"]
    info = mne.create_info(HEADSET.channels + absent, 100, "eeg").set_montage("colin27_1005")
    info["bads"] = absent
    epochs = mne.EpochsArray(np.pad(HEADSET.x, ((0, 0), (0, 3), (0, 0))), info, verbose="error")
    filled = epochs.interpolate_bads(verbose="error").get_data(CHANNELS)
    filled -= filled.mean(1, keepdims=True)
    assert_as_a_script(results, HEADSET, ("headset", "interpolate"), CLINIC.referenced(), filled)


def test_cells_count_the_people_and_electrodes_that_were_used(results):
    query = "SELECT DISTINCT grid, missing, n_train_participants, train_channels, test_channels FROM scores"
    assert results.sql(f"{query} WHERE test_dataset = 'headset' ORDER BY ALL").rows() == [
        ("all", "interpolate", 10, 6, 3),
        ("all", "omit", 10, 3, 3),
        ("all", "zero", 10, 6, 3),
        ("few", "omit", 3, 3, 3),
    ]
    counts = results.sql("SELECT sum(count)::INT AS n FROM confusion GROUP BY cell_id")
    assert counts["n"].to_list() == [48] * 16
    assert results.sql("SELECT min(value) FROM scores WHERE (grid, metric) = ('all', 'auroc')").item() > 0.6


def two_cohorts(models=None, dataset=None, **simulate):
    spec = simulated_spec({"transfer": {"test_dataset": "other"}}, models)
    spec["datasets"]["other"] = simulated_spec({}, dataset=dataset, **{"seed": 1} | simulate)["datasets"]["cohort"]
    return spec


def test_a_numbered_net_at_another_rate_is_matched_by_position(tmp_path):
    spec = two_cohorts(dataset={"layout": "GSN-HydroCel-129"}, sfreq=160, n_participants=3)
    results = finish(spec, tmp_path)
    assert "E36 for C3" in "".join(results.sql("notes")["note"])
    found = results.sql("SELECT test_channels, value FROM scores WHERE (level, metric) = ('segment', 'auroc')")
    assert found["test_channels"].item() >= 15
    assert found["value"].item() > 0.8


def test_renamed_test_labels_are_scored_again(tmp_path):
    def score_id(classes):
        spec = two_cohorts(classes=classes)
        spec["datasets"]["cohort"]["simulate"]["classes"] = ["a", "b", "c"]
        eegframe.plan(spec, tmp_path, progress=False)
        return eegframe.sql("SELECT task_id FROM cells", tmp_path).item()

    assert score_id(["a", "b"]) != score_id(["b", "c"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (two_cohorts(seed=0, n_participants=3), "sim-001"),
        (two_cohorts(dataset={"segments": {"length": 1}}), "2 s and 1 s long"),
        (two_cohorts(classes=["rest", "work"]), "has the labels work. Labels are matched by name"),
        (two_cohorts(target="continuous"), "only one has `kind: regression`"),
        (two_cohorts(channels=["AF7", "TP9", "FC3"]), "other has none of the sites of full; `missing: interpolate`"),
        (simulated_spec({"transfer": {"test_dataset": "cohorts"}}), "no dataset 'cohorts'. Did you mean"),
    ],
)
def test_datasets_that_do_not_go_together_stop_the_plan(tmp_path, spec, message):
    with pytest.raises(eegframe.InputError, match=message):
        eegframe.plan(spec, tmp_path, progress=False)


def test_a_model_of_19_channels_is_tested_on_other_peoples_64(tmp_path, real_data):
    def dataset(folder, people):
        keys = {"pattern": "{participant}/*R{run}.edf", "labels": {"events": {"T1": "left", "T2": "right"}}}
        keys |= {"segments": {"length": 4, "max_per_event": 1}, "select": {"participant": people}}
        return {"root": str(real_data / folder)} | keys

    dense = sorted(path.name for path in (real_data / "eegmmidb").glob("S*"))[:3]
    others = sorted({path.name for path in (real_data / "eegmmidb-19ch").glob("S*")} - set(dense))[:10]
    spec = {
        "datasets": {"sparse": dataset("eegmmidb-19ch", others), "dense": dataset("eegmmidb", dense)},
        "models": {"tangent_space": {}},
        "grids": {"transfer": {"dataset": "sparse", "test_dataset": "dense", "model": "tangent_space"}},
    }
    found = finish(spec, tmp_path).sql("FROM predictions")
    assert (sorted(set(found["participant"])), found.height, found["test_channels"][0]) == (dense, 135, 19)
    spec["datasets"]["sparse"]["select"]["participant"] = [dense[0], *others]
    with pytest.raises(eegframe.InputError, match=dense[0]):
        eegframe.plan(spec, tmp_path, progress=False)
