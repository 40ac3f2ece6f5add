"""From a recording and a spec to the `embeddings` view."""

import numpy as np
import pytest

from eegframe.errors import InputError
from tests.support.checkpoints import reference
from tests.support.models import ENCODERS, assert_matches
from tests.support.recordings import write
from tests.support.studies import finish, simulated_spec


def spec_for(root, model, poolings):
    dataset = {"root": root, "pattern": "{participant}_raw.fif", "labels": {"field": "participant"}}
    section = {"architecture": model.architecture, "weights": model.path, "preprocess": {"band": None, "notch": None}}
    grid = {"measure": "similarity", "dataset": "data", "model": "model", "pooling": poolings, "montage": "full"}
    return {
        "datasets": {"data": dataset | {"segments": {"length": 4}, "reference": "none", "allow_duplicates": True}},
        "models": {"model": section},
        "grids": {"grid": grid},
    }


@pytest.mark.parametrize("name", ENCODERS)
def test_a_recording_gives_the_authors_tokens_in_either_channel_order(name, reference_model, tmp_path):
    model, expected, order = reference_model(name), reference(name), [3, 0, 5, 1, 4, 2]
    microvolts, channels, sfreq = expected["microvolts"].astype(float), expected["channels"], float(expected["sfreq"])
    write(tmp_path / "data/plain_raw.fif", microvolts, channels.tolist(), sfreq)
    write(tmp_path / "data/shuffled_raw.fif", microvolts[order], channels[order].tolist(), sfreq)
    outputs = {"concat": "tokens"} | ({"attention": "attention"} if model.traits.attention else {})
    results = finish(spec_for(tmp_path / "data", model, list(outputs)), tmp_path / "store")

    given = results.sql("SELECT channel FROM channels WHERE montage = 'full' ORDER BY position")["channel"]
    assert given.to_list() == channels.tolist()
    rows = results.sql(
        "SELECT pooling, e.participant, vector FROM embeddings e JOIN segments USING (segment_id) ORDER BY onset"
    )
    for pooling, output in outputs.items():
        for participant in ("plain", "shuffled"):
            vectors = np.array(rows.filter(pooling=pooling, participant=participant)["vector"].to_list())
            assert_matches(vectors, expected[output].reshape(2, -1))


def hydrocel_spec(model):
    grid = {"measure": "similarity", "montage": "few", "segments_per_label": 1, "metrics": "cosine"}
    options = {"n_participants": 2, "n_trials": 2, "trial_length": 1}
    dataset = {"layout": "GSN-HydroCel-129", "segments": {"length": 1}}
    return simulated_spec({"grid": grid}, {model: {"weights": "random"}}, {"few": {"sample": 16}}, dataset, **options)


def test_a_hydrocel_net_is_placed_by_position_but_not_by_name(tmp_path):
    values = finish(hydrocel_spec("luna"), tmp_path).sql("SELECT value FROM similarities WHERE metric = 'cosine'")
    assert len(values) and values["value"].is_between(0, 0.9999).all()
    with pytest.raises(InputError, match=r"labram.*E\d+"):
        finish(hydrocel_spec("labram"), tmp_path)
