"""One contract for every executor: the same answer, and the user's errors intact."""

import socket
import subprocess
import sys
import threading
from contextlib import closing

import gymnasium as gym
import pytest
from distributed import Client, LocalCluster
from faulty_envs import Levers
from running import NO_VIEWS, SMALL_SWEEP, answer, interrupt_after, sweep, wait_until

import sweeps
from reinforce.errors import InputError, ReinforceError
from sweeps.execution.executors import LocalExecutor
from sweeps.store.folder import Store

COMPILED = ("experiment=textbook", *SMALL_SWEEP, "sweep.prune=true")
GYMNASIUM = ("env=faulty_envs:Levers-v0", *SMALL_SWEEP)


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=2, worker_dashboard_address="127.0.0.1:0", **loopback) as cluster:
        yield cluster


@pytest.fixture
def pool_at_once(monkeypatch):
    """These jobs are too small to be worth a pool, or to wait for one."""
    slots = LocalExecutor.slots

    def eager_slots(self, seconds_left):
        slots(self, 1e9)
        if self._pool:
            self._started.result()
        return slots(self, 1e9)

    monkeypatch.setattr(LocalExecutor, "slots", eager_slots)


@pytest.fixture(params=["pool", "cluster"])
def elsewhere(request, pool_at_once):
    if request.param == "pool":
        return "workers=2"
    return f"cluster={request.getfixturevalue('cluster').scheduler_address}"


@pytest.mark.parametrize("job", [COMPILED, GYMNASIUM], ids=["compiled", "gymnasium"])
def test_the_answer_is_that_of_one_worker(job, elsewhere):
    assert answer(sweep(*job, elsewhere)) == answer(sweep(*job))


def test_a_sweep_resumes_on_another_executor(elsewhere, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(27, patch)
        sweep(*COMPILED, "name=cut")
    assert answer(sweeps.resume("cut", elsewhere)) == answer(sweep(*COMPILED))


def test_an_exception_in_a_worker_arrives_with_its_traceback_trial_and_seed(elsewhere, project):
    (project / "flag").touch()
    with pytest.raises(ReinforceError, match=r"(?s)Traceback.*the simulator broke.*trial \d+ \(search\), seed \d+"):
        sweep(*GYMNASIUM, "episodes=40", f"env.kwargs.broken={project / 'flag'}", elsewhere)


def test_an_environment_registered_in_a_notebook_reaches_the_workers(elsewhere):
    class Local(Levers):
        pass

    gym.registry["Local-v0"] = gym.envs.registration.EnvSpec("Local-v0", Local)
    job = ("env=Local-v0", *SMALL_SWEEP)
    assert answer(sweep(*job, elsewhere)) == answer(sweep(*job))


def test_a_crashed_local_worker_stops_the_sweep_clearly_and_it_resumes(pool_at_once, project):
    job = (*GYMNASIUM, f"env.kwargs.broken={project / 'flag'}", "env.kwargs.crash=true", "episodes=40")
    (project / "flag").touch()
    with pytest.raises(ReinforceError, match="worker"):
        sweep(*job, "workers=2", "name=cut")
    (project / "flag").unlink()
    assert answer(sweeps.resume("cut", workers=1)) == answer(sweep(*job))


def test_a_lost_workers_share_is_redone_and_its_replacement_joins(cluster):
    job = (*GYMNASIUM, "env.kwargs.delay=0.0005")
    with Client(cluster, set_as_default=False) as client:
        victim, pid = next(iter(client.run(lambda: __import__("os").getpid()).items()))

        def kill_midway():
            wait_until(lambda: Store("outputs/spread").keys() and client.processing().get(victim))
            subprocess.run(["kill", "-9", str(pid)], check=True)

        killer = threading.Thread(target=kill_midway)
        killer.start()
        spread = sweeps.sweep(*job, *NO_VIEWS, name="spread", client=client)
        killer.join()
        client.wait_for_workers(2)
        assert victim not in client.nthreads()
    assert answer(spread) == answer(sweep(*job))


def test_a_module_that_the_workers_lack_is_named_before_training(cluster, project):
    (project / "only_here.py").write_text("import faulty_envs")
    with pytest.raises(InputError, match=r"worker .* only_here, which cannot be imported"):
        sweep("env=only_here:Levers-v0", f"cluster={cluster.scheduler_address}")
    assert not (project / "outputs").exists()


def test_another_version_on_a_worker_is_named(cluster, project, monkeypatch):
    (project / "site/numba-0.1.dist-info").mkdir(parents=True)
    (project / "site/numba-0.1.dist-info/METADATA").write_text("Name: numba\nVersion: 0.1\n")
    monkeypatch.setattr(sys, "path", [str(project / "site"), *sys.path])
    with pytest.raises(InputError, match=r"other versions.*numba 0\.1 and"):
        sweep(*COMPILED, f"cluster={cluster.scheduler_address}")


def test_an_unreachable_scheduler_is_named(project, monkeypatch):
    monkeypatch.setattr("sweeps.execution.cluster._CONNECT_SECONDS", 0.3)
    with closing(socket.socket()) as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answered"):
            sweep(*COMPILED, f"cluster=tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert not (project / "outputs").exists()
