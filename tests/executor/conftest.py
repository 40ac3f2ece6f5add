import shutil
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import eegframe
from benchmarks.kills import start
from tests.support import faults
from tests.support.executors import TINY, execute_as_a_program, wait_until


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


@pytest.fixture(autouse=True)
def same_path(in_workers):
    """Every test here has the same `sys.path`, so that one worker can serve them all."""


@pytest.fixture
def batches_run(in_workers, tmp_path):
    """Gives a function that returns the runner and task ids of every batch that workers have begun."""
    with in_workers(faults.record_batches, tmp_path / "batches"):
        yield lambda: faults.notes(tmp_path / "batches")


@pytest.fixture
def stalled(store, tmp_path, in_workers):
    """Starts an executor on `store` with a fault that stalls it. Returns its process and its worker's once it hangs."""
    flag = tmp_path / "stalled"
    with ExitStack() as stack:

        def begin(fault, where):
            with in_workers(fault, where, flag):
                stack.callback((executor := start(execute_as_a_program, store)).kill)
                wait_until(lambda: flag.exists() or not executor.is_alive())
            return executor, psutil.Process(int(flag.read_text()))

        yield begin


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
