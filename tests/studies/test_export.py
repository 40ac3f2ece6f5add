"""`export` and `predict`. A cell under `test_dataset` is the same fit on everyone, so it is the oracle."""

import json
import shutil
import subprocess
import sys
import zipfile

import mne
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import eegframe
from eegframe.cli import main
from tests.support.arrays import CHANNELS, cohort, own
from tests.support.studies import finish

ENCODER = """
import torch

class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.filters = torch.nn.Conv1d(1, 4, 9)

    def forward(self, x):
        return self.filters(x.flatten(0, 1)[:, None]).square().mean(-1).log().unflatten(0, x.shape[:2])
"""
TRAINING = {"training": {"max_batches": 4, "batch_size": 8}}
CONDITIONS = {
    "bandpower": "model=bandpower,dataset=clinic",
    "tangent_space": "model=tangent_space,dataset=clinic",
    "csp": "model=csp",
    "mine": "model=mine",
    "tcn": "model=tcn,dataset=clinic",
    "frozen": "model=encoder,measure=probe",
    "tuned": "model=encoder,measure=train",
    "cbramod": "model=cbramod",
    "small": "model=tangent_space,dataset=clinic,train_montage=central,missing=omit",
    "ridge": "model=bandpower,dataset=ages",
    "age_tcn": "model=tcn,dataset=ages",
}


def raw_of(arrays, who):
    own_rows = arrays.who == who
    info = mne.create_info(arrays.channels, 100, "eeg")
    raw = mne.io.RawArray(np.hstack(arrays.x[own_rows]) * 1e-6, info, verbose="error")
    return raw.set_annotations(mne.Annotations(1.5 * np.arange(own_rows.sum()), 1.5, arrays.y[own_rows].astype(str)))


def on_disk(arrays, folder, **keys):
    folder.mkdir()
    for who in set(arrays.who):
        raw_of(arrays, who).save(folder / f"{who}_raw.fif", verbose="error")
    labels = {"kind": "regression"} if arrays.y.dtype.kind == "f" else {"events": sorted(set(arrays.y.tolist()))}
    return {
        "root": str(folder),
        "pattern": "{participant}_raw.fif",
        "labels": labels,
        "segments": {"length": 1.5},
    } | keys


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A finished study's folder, with an export of each condition, moved to another place."""
    folder = tmp_path_factory.mktemp("export")
    (folder / "code").mkdir()
    (folder / "code" / "encoder.py").write_text(ENCODER)
    shared = {"split": {"folds": 2}, "prefilter": {"band": [2, 40]}}
    cohorts = {"clinic": cohort(n_people=6, n_trials=6), "ages": cohort(None, n_people=6, n_trials=6, seed=2)}
    for name, classes, seed in (("new", 2, 1), ("new_ages", None, 3)):
        cohorts[name] = cohort(classes, n_people=2, n_trials=6, seed=seed, channels=["O1", *CHANNELS[::-1]])
    models = {name: {} for name in ("bandpower", "tangent_space", "csp", "tcn")}
    models |= {"mine": own(folder / "code", "margins"), "cbramod": {"weights": "random"}}
    models["encoder"] = {"architecture": "channel_encoder:Encoder", "code": str(folder / "code" / "encoder.py")}
    both = {"dataset": "clinic", "test_dataset": ["clinic", "new"]}
    grids = {
        "usual": both | {"model": ["bandpower", "tangent_space", "csp", "mine", "tcn"]} | TRAINING,
        "tuned": both | {"model": "encoder", "learning_rate": {"tune": [0.01, 0.1]}} | TRAINING,
        "frozen": both | {"measure": "probe", "model": ["encoder", "cbramod"]},
        "small": both | {"model": "tangent_space", "train_montage": "central"},
        "ages": {"dataset": "ages", "test_dataset": ["ages", "new_ages"], "model": ["bandpower", "tcn"]} | TRAINING,
    }
    datasets = {name: on_disk(arrays, folder / name, **shared) for name, arrays in cohorts.items()}
    (folder / "datasets.json").write_text(json.dumps(datasets))
    spec = {"datasets": datasets, "models": models, "montages": {"central": {"channels": ["C4", "Cz", "C3"]}}}
    finish(spec | {"grids": grids}, folder / "oracle")
    # The exports come from a store without the fits on everyone, so that `export` has to make them.
    shutil.copytree(folder / "oracle", folder / "store")
    own_grids = {name: grid | {"test_dataset": None} for name, grid in grids.items()}
    eegframe.plan(spec | {"grids": own_grids}, folder / "store", progress=False)
    eegframe.clean(folder / "store").apply()
    for name, condition in CONDITIONS.items():
        eegframe.export(condition, folder / "made" / name, folder / "store", progress=False)
    (folder / "made").rename(folder / "exports")
    return folder


@pytest.fixture(scope="module")
def predicted(study, tmp_path_factory):
    """Each export's predictions, from a fresh process that can find neither the store nor the data nor the code."""
    output = tmp_path_factory.mktemp("predicted")
    script = f"""
import eegframe, pathlib
for export in pathlib.Path({str(study / "exports")!r}).iterdir():
    model = eegframe.load(export)
    files = sorted(pathlib.Path({str(study)!r}, "new" if model.classes else "new_ages").glob("*.fif"))
    model.predict(files).write_parquet(pathlib.Path({str(output)!r}, export.name))
"""
    hidden = [study / name for name in ("store", "oracle", "clinic", "ages", "code")]
    for path in hidden:
        path.rename(path.with_suffix(".away"))
    try:
        subprocess.run([sys.executable, "-c", script], check=True)
    finally:
        for path in hidden:
            path.with_suffix(".away").rename(path)
    return {path.name: pl.read_parquet(path) for path in output.iterdir()}


@pytest.mark.parametrize("name", CONDITIONS)
def test_predict_without_the_store_gives_the_fits_predictions(study, predicted, name):
    axes = {"train_montage": "full"} | dict(part.split("=") for part in CONDITIONS[name].split(","))
    where = " AND ".join(f"{axis} = '{value}'" for axis, value in axes.items())
    expected = cohort().tested(eegframe.open(study / "oracle"), f"test_dataset <> dataset AND {where}")
    found = predicted[name]
    assert found.columns == ["recording", "onset", "predicted", "probabilities"]
    assert found["onset"].to_list() == [0, 1.5, 3, 4.5, 6, 7.5] * 2
    if "dataset=ages" in CONDITIONS[name]:
        assert found["predicted"].to_numpy() == pytest.approx(expected["predicted_value"].to_numpy(), abs=1e-3)
    else:
        assert found["predicted"].to_list() == expected["predicted"].to_list()
        assert np.allclose(found["probabilities"].to_list(), expected["probabilities"].to_list(), atol=1e-4)


def test_no_file_of_a_store_or_an_export_is_a_pickle(study):
    files = [path for folder in ("oracle", "exports") for path in (study / folder).rglob("*") if path.is_file()]
    for path in files:
        if zipfile.is_zipfile(path):
            assert all(name.endswith((".npy", ".json")) for name in zipfile.ZipFile(path).namelist()), path
        elif path.suffix == ".npy":
            np.load(path, allow_pickle=False)
        else:
            assert (
                not path.read_bytes().startswith((b"\x80\x02", b"\x80\x04", b"\x80\x05"))
                or path.suffix == ".safetensors"
            )
    assert {path.suffix for path in files} >= {".zip", ".safetensors", ".npy"}


def test_an_export_has_the_measured_score_and_names_nobody(study):
    model = eegframe.load(study / "exports" / "small")
    query = "SELECT mean, low, high FROM intervals WHERE (grid, level, metric) = ('small', 'segment', 'auroc')"
    assert [model.score[key] for key in ("mean", "low", "high")] == pytest.approx(
        eegframe.sql(query, study / "store").row(0)
    )
    assert (model.channels, model.classes) == (["C3", "Cz", "C4"], ["a", "b"])
    assert "fitted on 36 segments of 6 participants of clinic" in str(model)
    assert "did not show that this model beats chance" in str(eegframe.load(study / "exports" / "age_tcn"))
    card = (model.path / "model.json").read_text()
    assert "s0p0" not in card and str(study) not in card


def test_a_missing_channel_is_named_and_only_the_montages_are_needed(study, predicted):
    raw = mne.io.read_raw(study / "new" / "s1p00_raw.fif", verbose="error").pick(["C3", "C4", "Cz"])
    found = eegframe.load(study / "exports" / "small").predict(raw)
    assert np.allclose(found["probabilities"].to_list(), predicted["small"]["probabilities"][:6].to_list(), atol=1e-4)
    with pytest.raises(eegframe.InputError, match=r"recording 1: the model needs 3 channels that it lacks: F3, F4, Pz"):
        eegframe.load(study / "exports" / "csp").predict(raw)


def test_rows_name_their_epochs_and_epochs_that_are_too_short_are_told_the_span(study):
    raw, model = raw_of(cohort(seed=1), "s1p00"), eegframe.load(study / "exports" / "csp")
    epochs = mne.Epochs(raw, tmin=0, tmax=1.49, baseline=None, preload=True, verbose="error")[:4]
    epochs.get_data(copy=False)[1] = 0
    assert model.predict(epochs)["epoch"].to_list() == [0, 2, 3]
    with pytest.raises(
        eegframe.InputError, match=r"reads from 0 to 1.5 s after each event, and these epochs span 0 to 1 s"
    ):
        model.predict(epochs.crop(0, 1))


def test_the_commands(study, predicted, tmp_path):
    def command(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments), "--store", str(study / "store")])

    assert "Wrote" in command("export", "model=csp", "--output", tmp_path / "csp").stdout
    rows = json.loads(command("predict", tmp_path / "csp", study / "new" / "s1p00_raw.fif", "--format", "json").stdout)
    assert np.allclose([row["probabilities"] for row in rows], predicted["csp"]["probabilities"][:6].to_list())
    (tmp_path / "csp" / "pipeline.zip").write_bytes(b"")
    for arguments, message in [
        (("export", "model=csp", "--output", tmp_path / "csp"), "exists already"),
        (("export", "model=tcn", "--output", tmp_path / "x"), "Add one of: dataset=ages, dataset=clinic"),
        (("export", "model=tnc", "--output", tmp_path / "x"), "Did you mean 'tcn'"),
        (("predict", tmp_path, "a.edf"), "is no exported model"),
        (("predict", tmp_path / "csp", "a.edf"), "pipeline.zip is missing, or has changed"),
        (("predict", study / "exports" / "csp", "a.edf"), "There is no file a.edf"),
    ]:
        result = command(*arguments)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["csp"]


def test_code_that_was_edited_since_the_study_is_not_exported_under_its_score(study, tmp_path):
    code = study / "code" / "pipelines.py"
    original = code.read_text()
    code.write_text(original.replace("SVC()", "SVC(C=5)"))
    try:
        with pytest.raises(eegframe.InputError, match="have changed since it was run"):
            eegframe.export("model=mine", tmp_path / "mine", study / "store", progress=False)
    finally:
        code.write_text(original)


def from_export(study, name, dataset, grid=None, **keys):
    section = json.loads((study / "datasets.json").read_text())[dataset] | keys
    grid = {"dataset": "again", "model": "start", "training": {"max_batches": 0}} | (grid or {})
    models = {"start": {"weights": str(study / "exports" / name)}}
    return {"datasets": {"again": section}, "models": models, "grids": {"again": grid}}


@pytest.mark.parametrize("name", ["tcn", "tuned", "age_tcn"])
def test_as_weights_for_the_same_labels_an_export_keeps_its_head(study, predicted, tmp_path, name):
    spec = from_export(study, name, "new_ages" if "age" in name else "new", {"measure": "train"}, channels=CHANNELS)
    results = finish(spec, tmp_path)
    found, expected = cohort().tested(results, "true"), predicted[name]
    ours, theirs = ("predicted_value", "predicted") if "age" in name else ("probabilities",) * 2
    assert np.allclose(found[ours].to_list(), expected[theirs].to_list(), atol=1e-3)
    assert "head" not in "".join(results.sql("notes")["note"])


@pytest.mark.parametrize(("name", "why"), [("tcn", "the export predicts a, b"), ("frozen", "the export is a probe")])
def test_the_plan_says_when_a_head_starts_anew(study, tmp_path, name, why):
    results = finish(from_export(study, name, "new_ages", {"measure": "train"}, channels=CHANNELS), tmp_path)
    assert f"the head starts anew, since {why}" in "".join(results.sql("notes")["note"])
    assert results.sql("SELECT count(predicted_value) FROM predictions").item() == 12


@pytest.mark.parametrize(("name", "model"), [("frozen", "encoder"), ("cbramod", "cbramod")])
def test_an_exported_encoder_is_probed_with_the_same_embeddings(study, tmp_path, name, model):
    query = "SELECT vector FROM embeddings WHERE model = '{}' AND participant LIKE 's1%' ORDER BY list_sum(vector)"
    results = finish(from_export(study, name, "new", channels=CHANNELS), tmp_path)
    expected = eegframe.sql(query.format(model), study / "oracle")["vector"].to_list()
    assert np.allclose(results.sql(query.format("start"))["vector"].to_list(), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "dataset", "message"),
    [
        ("tcn", "clinic", "the export was fitted on s0p00_raw.fif"),
        ("tcn", "new", r"takes fixed channels; fit it under a montage with `channels: \[F3, F4, C3, Cz, C4, Pz\]`"),
        ("csp", "new", "holds csp, which has no network to start from"),
    ],
)
def test_weights_that_do_not_fit_or_would_leak_stop_the_plan(study, tmp_path, name, dataset, message):
    with pytest.raises(eegframe.InputError, match=message):
        eegframe.plan(from_export(study, name, dataset), tmp_path, progress=False)
