import itertools
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import eegframe
from eegframe.cli import main
from eegframe.store.store import Store
from tests.support.executors import PROBES, TINY

SCORES = "SELECT cell_id, level, metric, value FROM scores ORDER BY ALL"


def files(store):
    return {path for path in store.rglob("*") if path.is_file()}


def test_clean_removes_only_what_no_plan_uses_and_only_when_confirmed(finished):
    everything = Store(finished).done()
    eegframe.plan(PROBES, finished, progress=False)
    scores, before = eegframe.sql(SCORES, finished), files(finished)
    refused = CliRunner().invoke(main, ["clean", "--store", str(finished)], input="n\n")
    assert "to delete: 17" in refused.stdout  # 12 signals prepared for the TCN, its 2 fits and 2 scores, 1 comparison
    unanswered = CliRunner().invoke(main, ["clean", "--store", str(finished)])
    assert (unanswered.exit_code, "--yes" in unanswered.stderr) == (2, True)
    assert files(finished) == before

    assert CliRunner().invoke(main, ["clean", "--store", str(finished)], input="y\n").exit_code == 0
    assert Store(finished).done() == set(eegframe.sql("SELECT task_id FROM tasks", finished)["task_id"])
    assert {path.name.partition(".")[0] for path in finished.glob("artifacts/*/*")} <= Store(finished).done()
    assert len(list((finished / "batches").iterdir())) == 1
    assert eegframe.sql(SCORES, finished).equals(scores)
    assert eegframe.execute(finished, progress=False).ran == 0
    assert eegframe.clean(finished).empty

    eegframe.plan(TINY, finished, progress=False)
    assert eegframe.execute(finished, progress=False).ran == 17
    assert Store(finished).done() == everything


def test_clean_spares_what_was_planned_while_it_waited_for_an_answer(finished):
    eegframe.plan(PROBES, finished, progress=False)
    cleaning = eegframe.clean(finished)
    eegframe.plan(TINY | {"name": "another"}, finished, progress=False)
    cleaning.apply()
    assert eegframe.execute(finished, progress=False).ran == 0


def test_files_that_are_not_ours_are_neither_read_nor_deleted(finished, caplog):
    scores = eegframe.sql(SCORES, finished)
    folders = [*finished.glob("*/"), *finished.glob("artifacts/*"), *finished.glob("claims/*")]
    names = ["shard-1.log", "notes.json", "._copied.json", "01/kept.txt"]
    foreign = {folder / name for folder in folders for name in names}
    for path in foreign:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    for path in finished.rglob("*"):
        os.utime(path, (0, 0))
    eegframe.plan(TINY, finished, progress=False)
    assert eegframe.execute(finished, progress=False).ran == 0
    eegframe.clean(finished).apply()
    assert foreign <= files(finished)
    assert eegframe.sql(SCORES, finished).equals(scores)
    assert not caplog.text


class Killed(BaseException):
    pass


def test_clean_stopped_at_any_rename_loses_and_doubles_nothing(finished, tmp_path):
    eegframe.plan(PROBES, finished, progress=False)
    scores = eegframe.sql(SCORES, finished)
    for n_steps in itertools.count():
        store, steps = shutil.copytree(finished, tmp_path / str(n_steps)), iter(range(n_steps))

        def mortal(step, steps=steps):
            def attempt(*arguments):
                if next(steps, None) is None:
                    raise Killed
                return step(*arguments)

            return attempt

        try:
            with pytest.MonkeyPatch.context() as patch:
                for name in ("rename", "replace", "touch"):
                    patch.setattr(Path, name, mortal(getattr(Path, name)))
                eegframe.clean(store).apply()
            break
        except Killed:
            assert eegframe.sql(SCORES, store).equals(scores)
            eegframe.clean(store).apply()
            assert eegframe.execute(store, progress=False).ran == 0
    assert n_steps > 5
