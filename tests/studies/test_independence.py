"""A cell's numbers follow from the cell alone: not from its neighbours, its turn, or electrodes outside its montage."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import eegframe
from tests.support.checkpoints import write_checkpoint
from tests.support.studies import HOLD_OUT, finish, simulated_spec

BRIEF = {"max_batches": 4, "batch_size": 8, "evaluate_every": 2}
FEW = ["F3", "C3", "C4", "O2"]  # in the order of the full cap
PREDICTIONS = "SELECT cell_id, segment_id, probabilities FROM predictions ORDER BY ALL"


def test_training_repeats_exactly_whatever_the_order_and_the_workers(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    axes = {"model": ["tcn", "matt"], "augmentation": ["none", "phase_randomization"], "seed": [0, 1]}

    def spec(step):
        grid = {"measure": "train", "n_segments": 4, "training": BRIEF} | {key: axes[key][::step] for key in axes}
        return simulated_spec({"g": grid}, {"tcn": {}, "matt": {}}, dataset=HOLD_OUT, n_participants=6)

    first = finish(spec(1), tmp_path / "first")
    eegframe.plan(spec(-1), second := tmp_path / "second", progress=False)
    for options in ({"where": "model = 'matt' AND seed = 1", "workers": 1}, {"workers": 2}):
        assert eegframe.execute(second, device="cpu", progress=False, **options).ok
    for query in (PREDICTIONS, "FROM scores ORDER BY ALL", "FROM training ORDER BY ALL"):
        assert first.sql(query).equals(eegframe.sql(query, second))
    assert first.sql("SELECT count(DISTINCT train_loss) FROM training WHERE batch = 2").item() == 8


@pytest.mark.parametrize("order", [["two", "three"], ["three", "two"]])
def test_two_labellings_of_the_same_recordings_keep_their_own_classes(tmp_path, order):
    def spec(names):
        study = simulated_spec({"g": {"measure": "probe", "dataset": names}}, classes=["a", "b", "c"], n_trials=9)
        three = study["datasets"]["cohort"]
        two = three | {"labels": {"events": {"a": "a", "b": "other", "c": "other"}}}
        return study | {"datasets": {"two": two, "three": three}}

    query = "SELECT unnest(probabilities) FROM (FROM predictions WHERE dataset = '{}' ORDER BY segment_id)"
    together = finish(spec(order), tmp_path / "together")
    assert together.sql("SELECT count(*) FROM tasks WHERE stage = 'embed'").item() == 8
    for name in order:
        alone = finish(spec([name]), tmp_path / name)
        np.testing.assert_allclose(together.sql(query.format(name)), alone.sql(query.format(name)), atol=1e-6)


@pytest.mark.parametrize("name", ["singlem", "cbramod", "labram", "reve"])
def test_a_montage_equals_recordings_that_never_had_the_other_channels(tmp_path, name):
    grid = {"measure": "similarity", "pooling": "channel_mean", "metrics": "cosine", "segments_per_label": 1}
    grids = {"part": grid | {"montage": "few"}, "whole": grid | {"dataset": "small", "montage": "full"}}
    cohort = {"n_participants": 1, "n_trials": 2, "channels": [*FEW, "Fz", "P4"]}
    spec = simulated_spec(grids, {name: {"weights": "random"}}, {"few": {"channels": FEW}}, **cohort)
    spec["datasets"]["small"] = spec["datasets"]["cohort"] | {"channels": FEW}
    results = finish(spec, tmp_path)
    query = "SELECT unnest(vector) FROM (FROM embeddings WHERE dataset = '{}' AND montage = '{}' ORDER BY label)"
    part, whole, full = (
        results.sql(query.format(*names)).to_numpy()
        for names in (("cohort", "few"), ("small", "full"), ("cohort", "full"))
    )
    np.testing.assert_allclose(part, whole, atol=1e-3 * whole.std())
    assert np.abs(part - full).max() > 0.02 * whole.std()


def test_a_network_starts_from_its_checkpoint_and_is_scored_at_the_test_montages_positions(tmp_path):
    """Untrained, its logits are its head applied to the frozen encoder's embeddings under that montage."""
    grids = {
        "net": {"measure": "train", "test_montage": ["full", "few"], "training": {"max_batches": 0}},
        "frozen": {"measure": "similarity", "montage": "few", "metrics": "cosine"},
    }
    models = {"luna": {"weights": str(write_checkpoint("luna", tmp_path))}}
    spec = simulated_spec(grids, models, {"few": {"channels": FEW[::-1]}}, HOLD_OUT, n_participants=3, n_trials=4)
    results = finish(spec, tmp_path / "store")
    weights = load_file(next((tmp_path / "store").rglob("*network.safetensors")))
    rows = results.sql("""
        SELECT vector, probabilities FROM predictions AS p
        JOIN embeddings AS e ON e.segment_id = p.segment_id AND e.montage = p.test_montage
    """)
    tokens = torch.tensor(rows["vector"].to_list()).view(2 * 4, -1, 256)
    logits = torch.layer_norm(tokens.mean(1), [256], eps=1e-6) @ weights["head.weight"].T
    np.testing.assert_allclose(rows["probabilities"].to_list(), logits.softmax(1), atol=1e-4)
