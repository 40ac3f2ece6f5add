"""Stores that released versions wrote, beside what those versions read from them."""

import json
import shutil
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import eegframe
from eegframe.store.schema import BATCH_TABLES, PLAN_TABLES
from eegframe.store.store import FORMAT_VERSION, Store
from tests.store.released.write import SCORES, fingerprint


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, tmp_path):
    root = Path(__file__).with_name("released") / f"v{request.param}"
    return shutil.copytree(root, tmp_path / "store"), json.loads(root.with_suffix(".json").read_text())


def test_every_view_opens_whole_here_and_in_plain_duckdb(released, monkeypatch, caplog):
    root, expected = released
    snapshot, plain = Store(root).snapshot(), duckdb.connect()
    monkeypatch.chdir(root)
    plain.execute((root / "views.sql").read_text())
    for view, n_rows in expected["n_rows"].items():
        assert len(snapshot.sql(f"FROM {view}")) == len(plain.sql(f"FROM {view}").fetchall()) == n_rows, view
    for view, (columns, content) in expected["contents"].items():
        for fetch in (snapshot.rows, lambda query: plain.sql(query).fetchall()):
            assert fingerprint(fetch, view, columns) == content, view
    assert all(expected["n_rows"][view] for view in ("embeddings", "predictions", "similarities", "training"))
    assert list(map(list, snapshot.rows(SCORES))) == expected["scores"]
    assert not caplog.text


def test_no_stored_table_changes_without_a_new_format_version():
    root = Path(__file__).with_name("released") / f"v{FORMAT_VERSION}"
    for pattern, tables in (("plans/*/*.parquet", PLAN_TABLES), ("batches/*/*.parquet", BATCH_TABLES)):
        stored = {path.stem: pq.read_schema(path) for path in root.glob(pattern)}
        assert stored.keys() == tables.keys()
        for name, schema in tables.items():
            assert all(stored[name].field(column.name).type == column.type for column in schema), name


def test_it_is_finished_and_can_be_reported_on(released):
    root, _ = released
    assert eegframe.status(root).ok
    assert eegframe.execute(root).ran == 0
    assert "released" in eegframe.report(root).read_text()
