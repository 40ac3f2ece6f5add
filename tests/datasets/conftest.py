import pytest


@pytest.fixture
def root(tmp_path):
    """An empty data folder, with room for a cache or a store beside it."""
    (tmp_path / "data").mkdir()
    return tmp_path / "data"
