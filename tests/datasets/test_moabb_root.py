"""`root` decides where MOABB looks, whatever MNE's settings say, and leaves those as they were."""

import json
import os
from pathlib import Path

import mne
import pytest

from tests.support.recordings import load

KEY = "MNE_DATASETS_LEE2019-MI_PATH"


@pytest.mark.parametrize("setting", ["none", "environment", "file"])
def test_root_wins_and_is_not_remembered(root, tmp_path, monkeypatch, setting):
    fake = pytest.importorskip("moabb.datasets.fake").FakeDataset
    from moabb.datasets.download import get_dataset_path

    (elsewhere := tmp_path / "elsewhere").mkdir()
    (tmp_path / ".mne").mkdir()
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    monkeypatch.delenv("MNE_DATA", raising=False)
    config = Path(mne.get_config_path())
    config.write_text(stored := json.dumps({KEY: str(elsewhere)} if setting == "file" else {}))
    if setting == "environment":
        monkeypatch.setenv(KEY, str(elsewhere))
    environment, looked_in = dict(os.environ), []

    def data_path(self, subject):
        looked_in.append(get_dataset_path("Lee2019-MI", None))  # as MOABB's loaders do before they download
        return []

    monkeypatch.setattr(fake, "data_path", data_path)
    options = {"n_subjects": 1, "n_sessions": 1, "n_runs": 1, "n_events": 6, "duration": 30, "seed": 3}
    load(
        root, source="moabb", moabb={"dataset": "FakeDataset", "options": options}, labels=None, segments={"length": 3}
    )
    assert looked_in == [root]
    assert config.read_text() == stored
    assert dict(os.environ) == environment
