import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import eegframe
from eegframe.errors import InputError
from eegframe.executor import progress, quotas
from eegframe.executor.gpus import find_gpus
from eegframe.executor.machine import default_workers, share_machine
from eegframe.store.store import Store
from tests.support import faults
from tests.support.executors import PROBES, TINY, assert_same_results, statuses


def done(store, condition="true"):
    return set(eegframe.sql(f"SELECT task_id FROM tasks WHERE status = 'done' AND {condition}", store)["task_id"])


def test_each_task_runs_once_after_its_parents_and_probes_run_together(store, batches_run):
    summary = eegframe.execute(store, progress=False)
    parents = dict(eegframe.sql("SELECT task_id, depends_on FROM tasks", store).iter_rows())
    seen = set()
    for _, batch in batches_run():
        assert seen.isdisjoint(batch)
        assert all(seen.issuperset(parents[task]) for task in batch)
        seen.update(batch)
    assert seen == set(parents)
    assert (summary.ran, summary.cached, summary.ok) == (len(parents), 0, True)
    assert [len(batch) for runner, batch in batches_run() if runner == "probe"] == [3, 3]


def test_with_nothing_to_do_nothing_imports_torch_or_starts_a_worker(finished):
    script = (
        "import sys, psutil, eegframe; store = sys.argv[1]; summary = eegframe.execute(store);"
        "assert not psutil.Process().children();"
        "assert eegframe.status(store).ok and len(eegframe.sql('FROM scores', store)) and eegframe.clean(store);"
        "print(summary.ran, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, finished], text=True).split() == ["0", "False"]


def test_each_result_records_what_produced_it(undisturbed):
    found = eegframe.sql("SELECT DISTINCT device[:3], threads, seconds > 0 FROM tasks", undisturbed).rows()
    assert found == [("cud" if torch.cuda.is_available() else "cpu", 1, True)]
    versions = eegframe.sql("SELECT task_id, version FROM versions WHERE package = 'torch'", undisturbed)
    assert set(versions["task_id"]) == done(undisturbed)
    assert {version.partition("+")[0] for version in versions["version"]} == {torch.__version__.partition("+")[0]}


def test_where_runs_the_matching_tasks_and_their_parents_only(store):
    eegframe.execute(
        store, where="stage = 'score' AND train_montage = 'central' AND split_seed = 1 -- why", progress=False
    )
    finished = {stage: count for (stage, status), count in statuses(store).items() if status == "done"}
    assert finished == {"prepare": 12, "embed": 12, "fit": 1, "score": 1}
    assert eegframe.sql("SELECT DISTINCT train_montage, split_seed FROM scores", store).rows() == [("central", 1)]


def test_where_finds_a_shared_task_by_its_second_name(tmp_path):
    grid = PROBES["grids"]["probes"]
    eegframe.plan(PROBES | {"grids": {"a": grid, "b": grid}}, tmp_path, progress=False)
    for name in "ab":
        eegframe.execute(tmp_path, where=f"grid = '{name}' AND stage = 'score'", progress=False)
        assert len(done(tmp_path, "stage = 'score'")) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "modle = 'tcn'"}, "modle"),
        ({"where": "model = 'nope'"}, "No task matches"),
        ({"shard": (4, 3)}, "4/3"),
        ({"shard": (0, 0)}, "0/0"),
        ({"workers": 0}, "--workers"),
        ({"device": "gpu"}, "'gpu'"),
        ({"study": "kils"}, "Did you mean 'kills'"),
        ({"slurm": {"partition": "a"}}, "go in `sbatch`"),
        ({"slurm": {"sbatch": ["comment=a\nrm x"]}}, "Cannot pass"),
        ({"slurm": {"sbatch": ["--array=1-3"]}}, "itself"),
        ({"slurm": {"max_jobs": 0}}, "above 0"),
    ],
)
def test_bad_options_are_explained_and_run_nothing(store, options, message):
    with pytest.raises(InputError, match=message):
        eegframe.execute(store, **options)
    assert not done(store)


def test_shards_in_any_order_and_numbering_make_the_whole(store, undisturbed):
    scored = []
    for number in (2, 0, 3, 1):
        assert eegframe.execute(store, shard=(number, 3), progress=False).ok
        scored.append(len(done(store, "stage = 'score'")))
    assert 0 < scored[0] < scored[1] == scored[2] < scored[3]
    assert_same_results(store, undisturbed)


def test_two_studies_share_their_tasks(store, batches_run):
    eegframe.plan(PROBES | {"name": "a/b's"}, store, progress=False)
    first = eegframe.execute(store, study="a/b's", progress=False)
    assert eegframe.sql("SELECT DISTINCT grid FROM scores WHERE study = 'kills'", store).rows() == [("probes",)]
    assert eegframe.execute(store, progress=False).cached == first.ran
    assert sum(len(batch) for _, batch in batches_run()) == len(done(store))


def test_scores_come_as_their_fits_end(store, batches_run, in_workers):
    with in_workers(faults.setting, "eegframe.executor.schedule.SCORING_INTERVAL", 0):
        eegframe.execute(store, where="model = 'tcn'", device="cpu", progress=False)
    later = [runner[:5] for runner, _ in batches_run() if runner != "prepare"]
    assert later == ["train", "score", "train", "score"]


def test_progress_goes_to_stderr_with_the_time_left(store, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    summary = eegframe.execute(store, where="stage = 'prepare'")
    out, err = capsys.readouterr()
    assert out == ""
    assert f"1 of {summary.ran} tasks" in err
    assert " left" in err


def test_workers_start_from_a_script_without_a_main_guard(store, undisturbed, tmp_path, in_workers):
    script = tmp_path / "script.py"
    script.write_text("import sys, eegframe\nprint('started')\nprint(eegframe.execute(sys.argv[1], workers=2).ok)\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    (flags := tmp_path / "flags").mkdir()
    with in_workers(faults.wait_for_company, flags, 2):
        printed = subprocess.check_output([sys.executable, script, store], text=True, env=environment)
    assert printed.split() == ["started", "True"]
    receipts = "SELECT count(DISTINCT attempt), count(*) - count(DISTINCT task_id) FROM stored.part('receipts')"
    assert eegframe.sql(receipts, store).row(0) == (2, 0)
    assert not list((store / "workers").iterdir())
    assert_same_results(store, undisturbed)


def pretend_cards(monkeypatch, capabilities, built_for):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capabilities))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built_for.split)


@pytest.mark.parametrize(("visible", "expected"), [(None, ("0", "1")), ("5,GPU-abc", ("5", "GPU-abc"))])
def test_there_is_one_worker_per_visible_gpu(monkeypatch, visible, expected):
    pretend_cards(monkeypatch, [(8, 0), (8, 0)], "sm_80")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    machine = share_machine("auto", find_gpus(), workers=None, workers_on_cpu=7)
    assert (machine.device, machine.n_workers, machine.gpus) == ("cuda", 2, expected)
    assert share_machine("cpu", None, workers=None, workers_on_cpu=7).n_workers == 7
    pretend_cards(monkeypatch, [], "sm_80")
    with pytest.raises(InputError, match="no GPU"):
        share_machine("cuda", find_gpus(), workers=None, workers_on_cpu=7)


@pytest.mark.parametrize(
    ("card", "built_for", "usable"),
    [
        ((8, 9), "sm_75 sm_86", True),
        ((7, 0), "sm_75 compute_75", False),
        ((12, 0), "sm_80 sm_90", False),
        ((12, 0), "sm_90 compute_90", True),
        ((10, 3), "sm_100a compute_100a", False),
        ((10, 3), "sm_100f", True),
    ],
)
def test_a_card_needs_binaries_of_its_major_version_or_ptx(monkeypatch, card, built_for, usable):
    pretend_cards(monkeypatch, [card], built_for)
    found = find_gpus()
    assert (bool(found.usable), bool(found.problems)) == (usable, not usable)


@pytest.mark.parametrize(
    ("groups", "files", "variables", "n_workers"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, {}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, {}, 3),
        ("0::/job/step", {"job/memory.max": 7 << 30, "job/step/memory.max": "max"}, {}, 2),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 1 << 30}, {}, 1),
        ("1:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": 400000, "cpu/a/cpu.cfs_period_us": 100000}, {}, 4),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, {}, 16),
        ("", {}, {"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_NODE": "16384"}, 4),
        ("", {}, {"SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_CPU": "1024"}, 2),
    ],
)
def test_the_default_workers_fit_in_a_container_or_job(tmp_path, monkeypatch, groups, files, variables, n_workers):
    for name, content in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(quotas, "_GROUPS", tmp_path)
    monkeypatch.setattr(quotas, "_OWN_GROUPS", tmp_path / "own")
    large = SimpleNamespace(cpu_count=lambda logical: 64, virtual_memory=lambda: SimpleNamespace(total=1 << 40))
    monkeypatch.setattr(quotas, "psutil", large)
    host = SimpleNamespace(environ=variables, sched_getaffinity=lambda _: range(64), cpu_count=lambda: 64)
    monkeypatch.setattr(quotas, "os", host)
    assert default_workers(cost=1e6) == n_workers


def test_tasks_that_another_release_planned_do_not_run_under_their_old_ids(unprobed):
    (pointer,) = unprobed.glob("plans/*.json")
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"eegframe": "0.0.1"}))
    before = Store(unprobed).done()
    with pytest.raises(InputError, match=r"0\.0\.1 planned.*eegframe plan"):
        eegframe.execute(unprobed, progress=False)
    assert Store(unprobed).done() == before
    eegframe.plan(TINY, unprobed, progress=False)
    assert eegframe.execute(unprobed, progress=False).cached == len(before)


def test_an_executor_that_is_starting_outlives_a_new_plan(unprobed, undisturbed, monkeypatch):
    def plan_meanwhile(*arguments):
        eegframe.plan(TINY, unprobed, progress=False)
        return share_machine(*arguments)

    os.utime(Store(unprobed).plans()[0].folder, (0, 0))
    monkeypatch.setattr("eegframe.executor.local.share_machine", plan_meanwhile)
    assert eegframe.execute(unprobed, progress=False).ok
    assert_same_results(unprobed, undisturbed)
