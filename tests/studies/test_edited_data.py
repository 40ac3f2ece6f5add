"""Data that is edited between `plan` and `execute` stops it, and data that is only touched does not."""

import os
import shutil
from types import SimpleNamespace

import pytest

import eegframe
from eegframe.executor import slurm
from eegframe.store.store import Store
from tests.support.recordings import noise, write
from tests.support.studies import simulated_spec

EVENTS = [(0, 4, "L"), (4, 4, "R"), (8, 4, "L")]
DATASETS = {
    "table": {"labels": {"field": "group"}},
    "ages": {"labels": {"field": "years", "kind": "regression"}},
    "inside": {"labels": {"events": ["L", "R"]}, "split": {"stratify": "site"}},
    "sites": {"labels": {"events": ["L", "R"]}, "split": {"folds": {"field": "site"}}},
    "sidecar": {"labels": {"events": ["L", "R"], "file": "{participant}.tsv"}},
}


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def execute(store, **options):
    return eegframe.execute(store, device="cpu", workers=1, progress=False, **options)


@pytest.fixture
def data(tmp_path):
    data = tmp_path / "data"
    for number in range(8):
        write(data / f"p{number}_raw.fif", noise(number), events=EVENTS)
        (data / f"p{number}.tsv").write_text("onset\tduration\ttrial_type\n0\t4\tL\n4\t4\tR\n")
    rows = "".join(f"p{number},{'ab'[number % 2]},{'xy'[number // 4]},30,{60 + number}\n" for number in range(8))
    (data / "people.csv").write_text(f"id,group,site,age,years\n{rows}")
    return data


def plan(data, kind):
    dataset = {"root": data, "pattern": "{participant}_raw.fif", "participants": "people.csv"}
    spec = simulated_spec({"g": {"measure": "probe", "probe": {"c": 1}}})
    spec["datasets"]["cohort"] = dataset | {"segments": {"length": 2}} | DATASETS[kind]
    eegframe.plan(spec, data.with_name("store"), progress=False)
    return data.with_name("store")


EDITS = {
    "a label": ("table", "people.csv", lambda path: replace(path, "p3,b", "p3,a")),
    "a row": ("table", "people.csv", lambda path: replace(path, "p3,b,x,30,63\n", "")),
    "an age": ("ages", "people.csv", lambda path: replace(path, ",63\n", ",62.5\n")),
    "a stratum": ("inside", "people.csv", lambda path: replace(path, "p3,b,x", "p3,b,y")),
    "a site": ("sites", "people.csv", lambda path: replace(path, "p3,b,x", "p3,b,y")),
    "an event's name": ("sidecar", "p3.tsv", lambda path: replace(path, "\tL", "\tR")),
    "an event's time": ("sidecar", "p3.tsv", lambda path: replace(path, "4\t4", "5\t4")),
    "an annotation": ("inside", "p3_raw.fif", lambda path: write(path, noise(3), events=[(0, 4, "R"), *EVENTS[1:]])),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_stops_execute_until_the_study_is_planned_again(data, edit):
    kind, name, change = EDITS[edit]
    store = plan(data, kind)
    change(data / name)
    os.utime(data / "p0_raw.fif")
    for _ in range(2):
        with pytest.raises(eegframe.InputError, match=rf"(?s)^[^,]*{name} changed after .*p3_raw.fif.* plan again"):
            execute(store)
    assert not Store(store).done()
    assert execute(plan(data, kind)).ok


def test_an_edit_is_noticed_when_every_task_is_cached_and_can_be_undone(data):
    store = plan(data, "table")
    assert execute(store).ran
    replace(data / "people.csv", "p3,b", "p3,a")
    with pytest.raises(eegframe.InputError, match=r"people\.csv changed"):
        execute(store)
    replace(data / "people.csv", "p3,a", "p3,b")
    assert execute(store).cached


def test_another_signal_is_noticed_after_the_old_one_was_prepared(data):
    store = plan(data, "table")
    assert execute(store, where="stage = 'prepare'").ok
    write(data / "p3_raw.fif", noise(99), events=EVENTS)
    with pytest.raises(eegframe.InputError, match=r"p3_raw\.fif changed"):
        execute(store)


def test_a_deleted_events_file_is_named(data):
    store = plan(data, "sidecar")
    (data / "p3.tsv").unlink()
    with pytest.raises(eegframe.InputError, match=r"(?s)p3\.tsv changed .* can no longer be read.* plan again"):
        execute(store)


@pytest.mark.parametrize("kind", DATASETS)
def test_copies_and_unused_columns_serve_and_no_dataset_is_read_twice(data, kind, monkeypatch):
    def execute_without_reading(**options):
        with monkeypatch.context() as patch:
            patch.setattr("eegframe.datasets.intake.cohort.load_cohort", lambda *_: pytest.fail("it was read again"))
            return execute(store, **options)

    store = plan(data, kind)
    assert execute_without_reading(where="stage = 'prepare' AND participant = 'p0'").ran == 1
    shutil.copytree(data.rename(data.with_name("original")), data, copy_function=shutil.copyfile)
    replace(data / "people.csv", ",30", ",31")
    assert execute(store, where="stage = 'prepare'").ran == 7
    assert execute_without_reading().ok


def test_prepared_signal_serves_without_the_raw_data(data):
    store = plan(data, "table")
    assert execute(store, where="stage = 'prepare'").ok
    shutil.rmtree(data)
    summary = execute(store)
    assert (summary.ok, summary.cached) == (True, 8)


def test_a_slurm_job_notices_an_edit_made_while_it_was_queued(data, monkeypatch):
    store = plan(data, "table")
    paths = SimpleNamespace(stdout=store / "logs/job.out")
    monkeypatch.setattr(slurm.submitit, "JobEnvironment", lambda: SimpleNamespace(paths=paths))

    def run_after_an_edit(graph, pending, options, job):
        replace(data / "people.csv", "p3,b", "p3,a")
        job.task_ids = graph.named(pending)
        with pytest.raises(eegframe.InputError, match=r"people\.csv changed"):
            job()
        return ["1"]

    monkeypatch.setattr(slurm, "submit", run_after_an_edit)
    monkeypatch.setattr("eegframe.executor.execute.wait_for", lambda *_: None)
    with pytest.raises(eegframe.InputError, match=r"people\.csv changed"):
        execute(store, slurm={"wait": True})
    assert not Store(store).done()
