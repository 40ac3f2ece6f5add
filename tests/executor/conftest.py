import shutil
from contextlib import contextmanager

import pytest

import eegframe
from benchmarks.kills import start
from eegframe.executor.stages import runners
from tests.support.executors import TINY, wait_until


@pytest.fixture(scope="session")
def planned(tmp_path_factory):
    store = tmp_path_factory.mktemp("planned")
    eegframe.plan(TINY, store, progress=False)
    return store


@pytest.fixture(scope="session")
def all_but_probes(planned, tmp_path_factory):
    store = shutil.copytree(planned, tmp_path_factory.mktemp("all_but_probes") / "store")
    with single_threaded():
        assert eegframe.execute(store, where="stage = 'embed' OR grid <> 'probes'", progress=False).ok
    return store


@pytest.fixture(scope="session")
def undisturbed(planned, tmp_path_factory):
    store = shutil.copytree(planned, tmp_path_factory.mktemp("undisturbed") / "store")
    with single_threaded():
        assert eegframe.execute(store, progress=False).ok
    return store


@pytest.fixture
def unprobed(all_but_probes, tmp_path):
    return shutil.copytree(all_but_probes, tmp_path / "unprobed")


@pytest.fixture
def store(planned, tmp_path):
    return shutil.copytree(planned, tmp_path / "it's a store")


@pytest.fixture
def finished(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "finished")


@pytest.fixture
def batches_run(monkeypatch):
    """The runner and task ids of every batch that this process runs."""
    batches, run_batch = [], runners.run_batch

    def recording(runner, tasks, context):
        batches.append((runner, [task.task_id for task in tasks]))
        return run_batch(runner, tasks, context)

    monkeypatch.setattr(runners, "run_batch", recording)
    return batches


@pytest.fixture
def stalled(store, tmp_path):
    """Starts one of the stalling executors on `store`, and returns its process once it hangs."""
    processes, flag = [], tmp_path / "stalled"

    def begin(function, where):
        processes.append(start(function, where, store, flag))
        wait_until(lambda: flag.exists() or not processes[-1].is_alive())
        assert flag.exists()
        return processes[-1]

    yield begin
    for process in processes:
        process.kill()


@pytest.fixture(autouse=True)
def one_thread():
    with single_threaded():
        yield


@contextmanager
def single_threaded():
    """Training repeats exactly only at equal threads, so give this process and those it starts one each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
