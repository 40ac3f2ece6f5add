import os

import pytest
import torch

import eegframe
from eegframe.errors import InputError
from tests.support.executors import TINY, assert_same_results


def truncate(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def first(store, pattern):
    return min(store.glob(pattern))


@pytest.mark.parametrize("harm", [truncate, flip_a_bit, os.unlink])
def test_a_damaged_part_is_named_left_out_and_only_its_tasks_are_recomputed(finished, undisturbed, harm, caplog):
    eegframe.clean(finished).apply()  # one batch now holds everything
    harm(part := first(finished, "batches/*/scores.parquet"))
    assert eegframe.sql("FROM scores", finished).is_empty()
    assert eegframe.sql("FROM predictions", finished).is_empty()
    assert str(part) in caplog.text
    with pytest.raises(InputError, match="damaged"):
        eegframe.clean(finished)
    caplog.clear()
    assert eegframe.execute(finished, progress=False).ran == 8
    assert str(part) in caplog.text
    caplog.clear()
    assert_same_results(finished, undisturbed)
    assert not caplog.text


@pytest.mark.parametrize(
    "pattern",
    [
        "batches/*/manifest.json",
        "batches/*/receipts.parquet",
        "artifacts/*/*.segments.npy",
        "artifacts/*/*.network.safetensors",
    ],
)
def test_any_damaged_file_is_named_and_recomputed(finished, undisturbed, pattern, caplog):
    truncate(path := first(finished, pattern))
    summary = eegframe.execute(finished, progress=False)
    assert summary.ok
    assert summary.ran == 1 if pattern.startswith("artifacts") else summary.ran > 0
    assert str(path) in caplog.text
    assert eegframe.execute(finished, progress=False).ran == 0
    assert_same_results(finished, undisturbed)


def test_damaged_embeddings_are_left_out_of_their_view_until_recomputed(finished, caplog):
    query = "SELECT montage, segment_id, vector FROM embeddings ORDER BY ALL"
    whole = eegframe.sql(query, finished)
    flip_a_bit(path := first(finished, "artifacts/*/*.embeddings.parquet"))
    assert len(eegframe.sql(query, finished)) == len(whole) - 8
    assert str(path) in caplog.text
    assert eegframe.execute(finished, progress=False).ran == 1
    assert eegframe.sql(query, finished).equals(whole)


def test_an_input_that_rotted_unnoticed_is_recomputed_once_a_task_has_failed_on_it(store, undisturbed):
    eegframe.execute(store, where="stage = 'prepare' AND model = 'bandpower'", progress=False)
    status = (path := first(store, "artifacts/*/*.segments.npy")).stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not eegframe.execute(store, progress=False).ok
    assert eegframe.execute(store, progress=False).ok
    assert_same_results(store, undisturbed)


def test_a_training_whose_saved_state_is_damaged_starts_afresh(store, undisturbed, caplog):
    fits = eegframe.sql("SELECT task_id FROM tasks WHERE stage = 'fit' AND model = 'tcn'", store)["task_id"]
    for task_id, harm in zip(fits, (truncate, flip_a_bit), strict=True):
        torch.save({"weights": torch.ones(10_000)}, store / "states" / task_id)
        harm(store / "states" / task_id)
    assert eegframe.execute(store, where="model = 'tcn'", progress=False).ok
    assert all(task_id in caplog.text for task_id in fits)
    history = "SELECT seed, batch, train_loss, validation_loss FROM training ORDER BY ALL"
    assert eegframe.sql(history, store).equals(eegframe.sql(history, undisturbed))


def test_a_copy_that_lost_its_time_stamps_is_whole(finished):
    for path in finished.rglob("*"):
        os.utime(path, (0, 0))
    assert eegframe.execute(finished, progress=False).ran == 0


@pytest.mark.parametrize("pattern", ["plans/*/tasks.parquet", "plans/*.json"])
def test_a_damaged_plan_is_mended_by_planning_again(finished, undisturbed, pattern):
    truncate(first(finished, pattern))
    for command in (eegframe.execute, eegframe.status, eegframe.clean):
        with pytest.raises(InputError, match="eegframe plan"):
            command(finished)
    eegframe.plan(TINY, finished, progress=False)
    assert eegframe.execute(finished, progress=False).ran == 0
    assert_same_results(finished, undisturbed)
