import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import eegframe
from eegframe.errors import InputError
from eegframe.executor.graph import Graph
from eegframe.executor.queue import queued_jobs
from eegframe.executor.slurm import pack
from eegframe.executor.slurm_options import SlurmOptions
from eegframe.store.store import Store
from tests.support.executors import assert_same_results, statuses, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
KillWait=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
"""

# Python loads this in every job. While the file `hold` exists, a training hangs after saving its state once.
HOLD = """
import os, pathlib, time
if "SLURM_JOB_ID" in os.environ and (hold := pathlib.Path(__file__).with_name("hold")).exists():
    from eegframe.executor.stages import training

    def holding(*arguments, save, train=training.train, **options):
        def hang(*state):
            save(*state)
            hold.with_name("held " + os.environ["SLURM_JOB_ID"]).touch()
            while hold.exists():
                time.sleep(0.1)

        return train(*arguments, save=hang, **options)

    training.train, training.SAVE_EVERY = holding, 0.0
"""


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def cluster(monkeypatch):
    """A one-node Slurm on loopback, with its own configuration and key."""
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin")
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))) or os.geteuid() != 0:
        pytest.skip("needs root, and slurmctld, slurmd, slurm-client and munge")
    host = socket.gethostname().partition(".")[0]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))  # short, for the socket's sake
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder, ports=free_ports(2)))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{name}={folder}/munge.{end}" for name, end in files.items()))
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%T") == "idle")
        yield
        slurm("scancel", "--partition=main")
        wait_until(lambda: not slurm("squeue", "--noheader"))


@pytest.mark.slurm
def test_a_study_on_slurm_outlives_a_requeued_and_a_cancelled_job(cluster, store, undisturbed, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(HOLD)
    (tmp_path / "hold").touch()
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    options = {"sbatch": ["cpus-per-task=1", '--comment=it\'s "a" $b #c'], "max_jobs": 2}
    with pytest.raises(InputError, match="Invalid partition"):
        eegframe.execute(store, slurm={"sbatch": {"partition": "absent"}})

    login = (
        "import json, sys, eegframe; jobs = eegframe.execute(sys.argv[1], slurm=json.loads(sys.argv[2])).jobs;"
        "print(len(jobs), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", login, store, json.dumps(options)], text=True)
    assert printed.split() == ["3", "False"]  # prepare, embed, and fits with their scores
    held = wait_until(lambda: list(tmp_path.glob("held *")), seconds=240)[0]
    job = held.name.split()[1]
    assert 'Comment=it\'s "a" $b #c' in slurm("scontrol", "show", "job", job)
    assert "1 job running" in str(eegframe.status(store))

    # What Slurm sends when it pre-empts a job, or when its time is nearly up.
    held.unlink()
    slurm("scancel", "--batch", "--signal=USR2", job)
    wait_until(lambda: list(queued_jobs(Store(store)).values()) == ["PENDING"])
    # Sooner than Slurm would, but not within the second in which the node revoked the job's credential.
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now+4")
    wait_until(held.exists, seconds=240)

    slurm("scancel", job)
    wait_until(lambda: not queued_jobs(Store(store)))
    status = eegframe.status(store)
    assert not status.ok
    assert statuses(store)["score", "blocked"] == 1
    assert "CANCELLED" in status.failures[0].log.read_text()
    assert str(status.failures[0].log) in str(status)

    (tmp_path / "hold").unlink()
    summary = eegframe.execute(store, slurm=options | {"wait": True})
    assert summary.ok
    assert summary.cached >= 48
    assert_same_results(store, undisturbed)


@pytest.mark.parametrize("job_minutes", [1e-6, 1e-3, 30])
def test_packing_gives_each_task_one_job_that_runs_with_or_after_its_parents(planned, job_minutes):
    graph = Graph(Store(planned).plans())
    arrays = pack(graph, np.ones(len(graph), bool), SlurmOptions(job_minutes=job_minutes), lambda runner: 2)
    places = {task: (step, job) for step, jobs in enumerate(arrays) for job, tasks in enumerate(jobs) for task in tasks}
    assert sum(len(tasks) for jobs in arrays for tasks in jobs) == len(places) == len(graph)
    for task, place in places.items():
        assert all(places[parent] == place or places[parent][0] < place[0] for parent in graph.parents(task))
    if job_minutes != 1e-3:
        assert len(arrays[0]) == (1 if job_minutes == 30 else 12)


def test_without_slurm_the_option_is_explained(store, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="login node"):
        eegframe.execute(store, slurm=True)
