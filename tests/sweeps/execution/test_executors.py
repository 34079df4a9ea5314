"""One contract for every executor: the same answer, and the user's errors intact."""

import functools
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing

import gymnasium as gym
import pytest
from distributed import Client, LocalCluster
from faulty_envs import Levers
from running import NO_VIEWS, SMALL_SWEEP, answer, command, interrupt_after, sweep, train, wait_until

import sweeps
from reinforce.errors import InputError
from reinforce.sources.naming import name_of
from sweeps.store.folder import Store

COMPILED = ("experiment=textbook", *SMALL_SWEEP, "sweep.prune=true")
GYMNASIUM = ("env=faulty_envs:Levers-v0", *SMALL_SWEEP)
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0}
LOOPBACK |= dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def pool_at_once(monkeypatch):
    """These jobs are too small to be worth a pool, or to wait for one."""
    monkeypatch.setattr("sweeps.execution.local.WORTH_WORKERS", 0)


@pytest.fixture(params=["forked", "spawned", "cluster"])
def elsewhere(request, pool_at_once, monkeypatch):
    if request.param == "spawned":  # as on macOS and Windows
        monkeypatch.setattr("sweeps.execution.local.can_fork", lambda: False)
    if request.param != "cluster":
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


@pytest.mark.parametrize("fault", ["raise", "crash"])
def test_runs_fail_elsewhere_as_on_one_worker(fault, elsewhere):
    job = ("env=fragile_envs:Rare-v0", f"env.kwargs={{fault:{fault},one_in:60}}", "episodes=20", "seeds=8")
    there, here = train(*job, elsewhere), train(*job)
    assert there.verdict.failures.count > 0 and "fragile_envs.py" in there.verdict.failures.first.message
    assert answer(there) == answer(here)


def test_runs_that_share_a_simulator_train_apart_elsewhere(elsewhere):
    job = ("env=stateful_envs:Everything-v0", "episodes=30", "seeds=3")
    assert answer(train(*job, elsewhere)) == answer(train(*job))


def test_a_users_trainer_gives_the_same_answer_and_files_elsewhere(elsewhere):
    job = ("trainer=own_trainers:climb", "params.lr=0.01,0.1", "sweep.finalists=0", "sweep.confirm_seeds=2")
    there, here = sweep(*job, elsewhere), sweep(*job)
    assert answer(there) == answer(here)
    assert (there.best_run_folder / "weights.txt").read_text() == (here.best_run_folder / "weights.txt").read_text()


def test_a_worker_that_cannot_reach_the_results_sends_a_runs_files(monkeypatch):
    def writing(seed, folder):
        (folder / "deep").mkdir()
        (folder / "deep/large").write_bytes(bytes(range(256)) * 20_000)
        return float("outputs" in folder.parts)

    driver, exists = os.getpid(), Store.exists
    monkeypatch.setattr(Store, "exists", lambda store: os.getpid() == driver and exists(store))
    results = sweeps.train(*NO_VIEWS, trainer=writing)
    assert results.best["score"] == 0
    assert (results.best_run_folder / "deep/large").read_bytes() == bytes(range(256)) * 20_000


def test_running_workers_train_a_module_as_it_is_now(cluster, project, monkeypatch):
    source = (
        "import faulty_envs\n"
        "class Paying(faulty_envs.Levers):\n"
        "    def step(self, action): return self.reset()[0], {}, True, False, {{}}"
    )
    job = ("train", f"env={project}/paying.py:Paying", "episodes=2", *NO_VIEWS, f"cluster={cluster.scheduler_address}")
    for pay in (1.0, 25.0):
        (project / "paying.py").write_text(source.format(pay))
        done = command(*job, "--json")
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["score"] == pay


def test_a_worker_with_another_copy_of_the_code_is_refused(cluster, project, monkeypatch):
    monkeypatch.setattr("sweeps.execution.worker_check.source_digests", lambda _: {"faulty_envs.py": "another"})
    with pytest.raises(InputError, match=r"worker .* faulty_envs.py differs"):
        sweep(*GYMNASIUM, f"cluster={cluster.scheduler_address}")


def test_an_adaptive_cluster_grows():
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as small,
        Client(small, set_as_default=False) as client,
    ):
        small.adapt(minimum=1, maximum=2, interval="200ms", target_duration="1s", wait_count=1000)
        sweeps.train(GYMNASIUM[0], "episodes=100", "seeds=8", "env.kwargs.delay=0.002", *NO_VIEWS, client=client)
        assert len(small.worker_spec) == 2


def test_an_environment_registered_in_a_notebook_reaches_the_workers(elsewhere):
    class Local(Levers):
        pass

    name_of(functools.partial(print, threading.Lock()))  # of an earlier call, and it cannot be pickled
    gym.registry["Local-v0"] = gym.envs.registration.EnvSpec("Local-v0", Local)
    job = ("env=Local-v0", *SMALL_SWEEP)
    assert answer(sweep(*job, elsewhere)) == answer(sweep(*job))


def test_a_loss_defined_in_a_notebook_reaches_the_workers(elsewhere):
    def scaled(batch, scale):
        return -scale * (batch.log_prob * batch.advantages).mean()

    words = (*NO_VIEWS, "episodes=5", "seeds=3", "loss.kwargs.scale=2")
    assert answer(sweeps.train(*words, elsewhere, loss=scaled)) == answer(
        sweeps.train(*words, "workers=1", loss=scaled)
    )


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


def test_a_module_that_the_workers_lack_is_named_before_training(cluster, project, monkeypatch):
    (project / "site").mkdir()
    (project / "site/only_here.py").write_text("import faulty_envs")
    monkeypatch.syspath_prepend(project / "site")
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
