"""`trainer=module:function`."""

import json
import math
import random
import signal
import sys
from pathlib import Path

import numpy as np
import own_trainers
import pytest
from running import NO_VIEWS, SMALL_SWEEP, answer, command, interrupt_after, start_command, sweep, train, wait_until

import sweeps
from reinforce.errors import InputError, ReinforceError

SMALL = SMALL_SWEEP[1:]  # without its budget of episodes
HILL = ("trainer=own_trainers:hill", "params.x=interval(-1,1)")
CLIMB = ("trainer=own_trainers:climb", "params.lr=tag(log,interval(1e-4,1))", *SMALL)


@pytest.mark.parametrize(("sign", "direction"), [(1, "maximize"), (-1, "minimize")])
def test_it_finds_a_known_optimum(sign, direction):
    results = sweep(*HILL, f"params.sign={sign}", f"sweep.direction={direction}")
    x = results.best["params"]["params.x"]
    low, high = results.best["interval"]
    assert x == pytest.approx(0.3, abs=0.04) and high - low < 0.002
    assert results.best["score"] == pytest.approx(-sign * (x - 0.3) ** 2, abs=0.0015)
    (confirmation,) = results.store.trials("confirm")
    assert confirmation.scores == [own_trainers.hill(seed, x, sign) for seed in confirmation.seeds]
    assert train(*confirmation.command.split()[2:]).records[0].scores == confirmation.scores
    assert train(str(results.folder / "best.yaml")).verdict.objective.sign == sign


def test_a_notebooks_function_gives_the_same_on_any_number_of_workers():
    top = 0.5

    def local(seed, x):
        return np.random.normal(0, 0.01) - abs(x - top)

    one, two = (sweeps.sweep("params.x=interval(0,1)", *SMALL, *NO_VIEWS, trainer=local, workers=n) for n in (1, 2))
    assert answer(one) == answer(two) and one.best["params"]["params.x"] == pytest.approx(top, abs=0.15)


def test_a_generator_gives_curves_and_only_the_winners_files_are_kept(project):
    results = sweep(*CLIMB)
    winner = results.records[-1]
    curve = results.curves.query("stage == 'confirm' and seed == @winner.seeds[0]")
    expected = list(own_trainers.climb(winner.seeds[0], project, winner.params["params.lr"]))
    assert curve[["steps", "score", "train_loss"]].values.tolist() == [
        [point["step"], point["score"], point["train/loss"]] for point in expected
    ]
    kept = {path.read_text() for path in results.folder.glob("runs/*/*/weights.txt")}
    assert kept == {f"{seed} {project}" for t in results.records if t.number == winner.number for seed in t.seeds}
    assert (results.best_run_folder / "weights.txt").read_text().startswith(str(results.verdict.best_run.seed))


def test_a_long_curve_is_averaged_but_its_last_score_stands():
    def counting(seed):
        yield from range(1, 100_001)

    results = sweeps.train(*NO_VIEWS, trainer=counting)
    assert results.best["score"] == 100_000 and len(results.curves) == 100
    assert results.curves.score.mean() == pytest.approx(50_000.5, rel=1e-3)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_trial_that_is_behind_stops_at_half_its_first_run(workers, monkeypatch):
    job = (*CLIMB, "sweep=random", "sweep.prune=true")
    results = sweep(*job, f"workers={workers}")
    median = np.median([trial.midway_return for trial in results.records[:6]])
    pruned = [trial for trial in results.records if trial.state == "pruned"]
    assert pruned and all((trial.steps, len(trial.seeds)) == (500, 1) for trial in pruned)
    assert all(trial.midway_return < median for trial in pruned if trial.number < 9)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(14, patch)
        sweep(*job, "name=cut")
    assert answer(sweeps.resume("cut")) == answer(results)


def test_a_killed_sweep_resumes_without_repeating_a_finished_run():
    job = ("trainer=own_trainers:logged", "params.x=interval(0,1)", *SMALL, "sweep.seeds=4", *NO_VIEWS, "workers=1")
    process = start_command("sweep", *job, "name=cut")
    journal = Path("outputs/cut/ended-runs.jsonl")
    wait_until(lambda: Path("waiting").exists() and journal.read_text().count("\n") == 9, process)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    with journal.open("a") as file:
        file.write('\n{"key": "search-0')  # as a kill in mid-write leaves it
    Path("open").touch()
    assert command("resume", "cut").returncode == 0
    seeds = Path("ended").read_text().split()
    assert len(seeds) == len(set(seeds)) == sum(len(trial.seeds) for trial in sweeps.load("cut").records)
    assert answer(sweeps.load("cut")) == answer(sweep(*job))


def test_no_run_finds_what_another_left_behind():
    assert train("trainer=own_trainers:remembering", "seeds=8").records[0].scores == [1] * 8


@pytest.mark.parametrize("source", ["numpy", "random", "module"])
def test_global_generators_follow_the_seed(source):
    job = ("trainer=own_trainers:drawing", f"params.source={source}")
    scores = train(*job, "seeds=5").records[0].scores
    assert len(set(scores)) == 5 and train(*job, "seed=3").records[0].scores == [scores[3]]


def test_every_seed_of_a_sweep_suits_numpy():
    results = sweep(*HILL, *SMALL, "seed=123456")
    assert max(seed for trial in results.records for seed in trial.seeds) < 2**31


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("gives params.value=none", "gave None as its score"),
        ("gives params.value=text", "gave the text '0.5' as its score"),
        ("gives params.value=undefined", "gave NaN as its final score"),
        ("gives params.value=mapping", 'no "score"'),
        ("gives params.value=pair", r"gave \(1, 2\)"),
        ("yields_nothing", "without giving a score"),
    ],
)
def test_a_trainer_that_gives_no_score_is_told_so(words, said):
    with pytest.raises(ReinforceError, match=said):
        train(*f"trainer=own_trainers:{words}".split(), "seeds=2")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("trainer=own_trainers:hill params.sing=1", "Did you mean sign"),
        ("trainer=own_trainers:gives", "missing a required argument: 'value'"),
        ("trainer=own_trainers:CALLS", "no function"),
        ("trainer=own_trainers:hill lr=0.1", "params.lr"),
        ("trainer=own_trainers:hill env=acrobot", "built-in algorithms"),
        ("trainer=own_trainers:hill params.seed=1", "Leave out params.seed"),
        ('trainer=own_trainers:hill params.x="interval(0,1)"', "To search it"),
        ("trainer=own_trainers:hill script=true", "both set"),
        ("trainer=own_trainers:hill sweep.objective=evaluation", "one of final, mean"),
        ("params.x=1", "no effect without trainer"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(words, said, project):
    with pytest.raises(InputError, match=said):
        train(*words.split())
    assert not (project / "outputs").exists()


@pytest.mark.parametrize(("fault", "said"), [("raise", "ZeroDivisionError"), ("crash", "SIGSEGV"), ("hang", "1 s")])
def test_a_fault_fails_just_its_run(fault, said):
    results = train("trainer=own_trainers:fragile", f"params.fault={fault}", "seed=2", "seeds=6", "sweep.timeout=1")
    first = results.verdict.failures.first
    assert results.records[0].scores == [2, 3, 4, 2, 6, 7]
    assert first.seed == 5 and said in first.message and "own_trainers.py" in first.message
    assert "job.py" not in first.message  # the traceback starts at the user's code


@pytest.mark.skipif(sys.platform != "linux", reason="needs a real-time signal")
def test_a_signal_without_a_name_fails_just_its_run():
    def signalled(seed):
        if seed == 1:
            signal.raise_signal(signal.SIGRTMIN + 1)
        return seed

    results = sweeps.train("seeds=3", *NO_VIEWS, trainer=signalled)
    assert results.records[0].failed == [False, True, False]
    assert f"signal {signal.SIGRTMIN + 1}" in results.verdict.failures.first.message


def test_a_long_first_run_is_no_hang(monkeypatch):
    monkeypatch.setattr("reinforce.isolation.supervision.Supervisor.__init__.__defaults__", (False, None, 0, 0.1, 0))
    assert not sweeps.train(*NO_VIEWS, trainer=lambda seed: __import__("time").sleep(1) or 1).verdict.failures


def test_ignored_seeds_give_no_interval_and_no_claim():
    results = sweep("trainer=own_trainers:stubborn", "params.x=0,1", *SMALL)
    assert results.best["interval"] is None and "Equal scores" in dict(results.verdict.lines)
    assert not results.verdict.leader.effects["params.x"].mattered
    train("trainer=own_trainers:stubborn", "seeds=5", "name=other")
    compared = json.loads(command("report", results.name, "other", "--json").stdout)
    assert not compared["differences"][0]["differs"]


def test_runs_are_spread_over_the_gpus(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    sweeps.train("trainer=own_trainers:on_a_gpu", "seeds=6", "runs_per_gpu=2", *NO_VIEWS)
    runs = [path.read_text().split() for path in project.glob("gpu-*")]
    assert {gpu for gpu, *_ in runs} == {"3", "5"}
    for gpu, moment, _ in runs:
        assert sum(other == gpu and float(began) <= float(moment) < float(end) for other, began, end in runs) <= 2


def test_an_edited_trainer_is_refused(project):
    job = ("train", "trainer=mine:train", "name=a", *NO_VIEWS)
    (project / "mine.py").write_text("from helper import PAY\ndef train(seed): return PAY")
    (project / "helper.py").write_text("PAY = 1")
    assert command(*job).returncode == 0
    (project / "helper.py").write_text("PAY = 22")
    assert "has changed: helper.py" in command(*job).stderr


def test_a_folder_cannot_make_resume_call_an_installed_function():
    results = train("trainer=own_trainers:hill", "name=theirs")
    manifest = results.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("own_trainers:hill", "numpy.random:default_rng"))
    with pytest.raises(InputError, match="trust=true"):
        sweeps.resume("theirs")


def test_the_callers_generators_are_left_as_they_were():
    before = random.getstate()
    train("trainer=own_trainers:drawing", "params.source=random", "workers=0")
    assert random.getstate() == before


def test_failed_runs_are_named_beside_the_score_and_do_not_narrow_its_interval():
    results = sweeps.train("seeds=30", *NO_VIEWS, trainer=lambda seed: seed if seed % 10 == 0 else None)
    low, high = results.best["interval"]
    assert (high - low) / 2 == pytest.approx(4.303 * 10 / 3**0.5, rel=1e-3)  # Student's t of 0, 10 and 20
    assert "of which 27 failed" in dict(results.verdict.lines)["Score"]


def test_an_infinite_score_is_not_left_out_of_the_mean():
    def diverging(seed):
        yield from (math.nan, 1, math.inf if seed else 2, 3)

    (trial,) = sweeps.train("seeds=2", "sweep.objective=mean", *NO_VIEWS, trainer=diverging).records
    assert trial.scores[0] == 2 and trial.failed == [False, True]


def test_runs_of_different_lengths_are_not_pruned():
    results = sweep(*CLIMB, "params.points=int(interval(4,40))", "sweep.prune=true")
    assert {trial.state for trial in results.records} == {"complete"}
