"""A run that fails in the user's code is a result. A plain bug stops the command at once."""

import os
import shlex
import signal

import numpy as np
import psutil
import pytest
from running import NO_VIEWS, SMALL_SWEEP, answer, interrupt_after, start_command, sweep, train, wait_until

import sweeps
from reinforce.errors import ReinforceError
from sweeps.cli import main
from sweeps.store.folder import Store

RARE = "env=fragile_envs:Rare-v0"


def failed_seeds(results):
    return [failure.seed for trial in results.records for failure in trial.failures]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("raise", "RuntimeError: the solver did not converge"),
        ("exit", "SystemExit: 0"),
        ("quit", "ended its process, with exit status 0"),
        ("crash", "crashed its process with SIGSEGV"),
        ("hang", "made no progress for 1.5 s"),
        ("killed", "ended by SIGKILL"),
    ],
)
def test_a_fault_fails_just_the_runs_that_meet_it(fault, said):
    job = (
        RARE,
        "env.kwargs.one_in=100",
        "episodes=20",
        "seeds=8",
        "sweep.timeout=1.5" if fault == "hang" else "seed=0",
    )
    sound, raising, results = (train(*job, f"env.kwargs.fault={each}") for each in ("harmless", "raise", fault))
    lost = failed_seeds(results)
    assert lost == failed_seeds(raising) and 0 < len(lost) < 8
    assert results.episodes.values.tolist() == sound.episodes.query("seed not in @lost").values.tolist()
    assert [run["state"] for run in results.to_json()["runs"]] == [
        "failed" if n in lost else "complete" for n in range(8)
    ]
    assert said in dict(results.verdict.lines)["First failure"]
    assert ("in go_wrong" in results.verdict.failures.first.message) == (fault not in ("quit", "killed"))


def test_a_sweep_with_overflows_finishes_and_its_command_repeats_the_failure(capsys):
    job = ("env=fragile_envs:Overflow-v0", *SMALL_SWEEP, "episodes=60", "lr=tag(log,interval(0.001,1))")
    assert main(["sweep", *job, "track=false", "name=wild"]) == 0
    results, printed = sweeps.load("wild"), capsys.readouterr().out
    failures = results.verdict.failures
    assert (
        failures.count == len(failed_seeds(results)) and f"{failures.count} of {failures.runs} runs failed" in printed
    )
    assert (
        "failed" in {trial["state"] for trial in results.to_json()["trials"]}
        and results.runs.failed.sum() == failures.count
    )
    assert "not finite" in (results.folder / "report.html").read_text()
    with pytest.raises(ReinforceError, match="not finite"):
        train(*shlex.split(failures.first.command)[2:])
    assert answer(sweep(*job)) == answer(results)


def test_failures_count_against_a_setting_that_pays_more():
    results = sweep(
        "env=fragile_envs:Tempting-v0",
        "env.kwargs.risky=true,false",
        "gamma=0.9",
        "lr=0.1",
        "episodes=20",
        "sweep.seeds=10",
        "sweep.finalists=0",
        "sweep.confirm_seeds=2",
    )
    risky, safe = results.records[:2]
    finished = np.array(risky.scores)[~np.array(risky.failed)]
    assert finished.mean() > safe.score and results.best["params"] == {"env.kwargs.risky": False}
    assert np.array(risky.scores)[risky.failed].max() <= finished.min()


def test_a_users_module_fails_its_own_run():
    job = (
        "env=stateful_envs:Sides-v0",
        "policy=module",
        "policy.module=probe_modules.Brittle",
        "episodes=3",
        "lr=1e-6",
    )
    results = train(*job, "seeds=6")
    assert 0 < len(failed_seeds(results)) < 6 and "a brittle layer" in results.verdict.failures.first.message
    survivor = results.verdict.best_run.seed
    assert train(*job, f"seed={survivor}").records[0].scores == [results.records[0].scores[survivor]]


@pytest.mark.parametrize("fault", ["raise", "crash"])
def test_a_plain_bug_stops_the_sweep_and_leaves_no_failure_behind(fault, project, capsys):
    job = (RARE, f"env.kwargs={{fault:{fault},one_in:1,after:5,flag:{project / 'flag'}}}", *SMALL_SWEEP)
    (project / "flag").touch()
    assert main(["sweep", *job, *NO_VIEWS, "name=cut"]) == 1
    said = capsys.readouterr().err
    assert all(text in said for text in ("first 12 runs failed", "go_wrong", "trial 0 (search), seed 1", "resume cut"))
    assert not Store("outputs/cut").keys()
    (project / "flag").unlink()
    assert answer(sweeps.resume("cut")) == answer(sweep(*job))


@pytest.mark.parametrize("fault", ["raise", "crash"])
def test_a_bug_at_the_first_step_is_met_before_anything_is_written(fault, project):
    with pytest.raises(ReinforceError, match="go_wrong"):
        train(RARE, f"env.kwargs={{fault:{fault},one_in:1}}")
    assert not (project / "outputs").exists()


def test_failures_are_kept_across_an_interruption(monkeypatch):
    job = (RARE, "env.kwargs.one_in=150", *SMALL_SWEEP)
    whole = sweep(*job)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(35, patch)
        sweep(*job, "name=cut")
    assert failed_seeds(whole) and answer(sweeps.resume("cut")) == answer(whole)


def test_without_workers_a_debugger_gets_the_exception_itself():
    with pytest.raises(RuntimeError, match="solver") as caught:
        train(RARE, "env.kwargs.one_in=20", "workers=0")
    assert caught.traceback[-1].name == "go_wrong"


def test_a_stored_traceback_holds_no_secret(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    (project / "leaky.py").write_text(
        "import fragile_envs\n"
        "class Leaky(fragile_envs.Rare):\n"
        "    def step(self, action):\n"
        "        assert not self.doomed, f'no access with {self.fault}'\n"
        "        return super().step(action)\n"
    )
    results = train(
        "env=leaky.py:Leaky", "env.kwargs.fault=${oc.env:TOKEN}", "env.kwargs.one_in=100", "episodes=20", "seeds=8"
    )
    assert "no access with ${oc.env:TOKEN}" in results.verdict.failures.first.message
    assert not [path for path in results.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_worker_that_hangs_ends_with_a_driver_that_is_killed():
    process = start_command(
        "train", RARE, "env.kwargs={fault:hang,one_in:1,after:500}", *NO_VIEWS, "name=cut", "workers=1"
    )
    driver = psutil.Process(process.pid)
    wait_until(lambda: Store("outputs/cut").exists() and driver.children(), process)
    (worker,) = driver.children()
    os.kill(process.pid, signal.SIGKILL)
    process.communicate()  # returns only once the worker, which shares these pipes, has gone too
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert process.returncode == -signal.SIGKILL
