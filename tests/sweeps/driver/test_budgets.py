"""Budgets in runs, minutes and trials, and extending them."""

import json
from pathlib import Path

import pytest
from formula import peak, sweep_formula
from running import answer, sweep

import sweeps
from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.config.builder import make_plan
from sweeps.driver.dry_run import dry_run
from sweeps.driver.extending import is_extension
from sweeps.driver.resuming import plan_to_resume
from sweeps.evaluators.interface import Outcome
from sweeps.search import clock
from sweeps.store.folder import Store

SHORT = ("episodes=20", "sweep.confirm_seeds=4", "sweep.explain_runs=0")


def budget(*words):
    plan = make_plan("sweep", words)
    return plan.budget(plan.arms[0])


def test_the_users_budget_replaces_a_presets_and_the_command_line_a_files():
    Path("mine.yaml").write_text("sweep: {trials: 10}\n")
    assert budget("env=pendulum").runs == 112
    assert budget("env=pendulum", "sweep.runs=50").runs == 50
    assert (budget("env=pendulum", "mine.yaml").runs, budget("env=pendulum", "mine.yaml").trials) == (None, 10)
    assert budget("mine.yaml", "sweep.runs=50").runs == 50


def test_released_keys_keep_their_sizes():
    sized = budget("sweep.trials=16")
    assert (sized.trials, sized.seeds, sized.race(16, 0), sized.confirm_seeds) == (16, 3, [(9, 8), (3, 24)], 40)
    assert budget("sweep.race_seeds=24").search_runs == 64 * 3
    search = sweep_formula(peak, "sweep.trials=20", "sweep.seeds=2").search
    assert [(len(trial.seeds), trial.state) for trial in search] == [(2, "complete")] * 20
    assert {len(trial.seeds) for trial in sweep_formula(peak, "sweep.runs=60", "sweep.seeds=5").search} == {5}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep.runs=100", "sweep.trials=10"], "one budget"),
        (["sweep.runs=100", "sweep.minutes=1"], "one budget"),
        (["sweep.runs=30", "sweep.finalists=9", "sweep.race_seeds=8"], "too small"),
        (["sweep.runs=3", "sweep.seeds=5"], "too small"),
        (["sweep=grid", "gamma=0.1,0.2,0.3", "lr=0.1,0.2", "sweep.runs=4"], "the grid needs 6"),
        (["sweep.minutes=1", "sweep=grid"], "fixes a number of runs"),
        (["sweep.minutes=1", "sweep.race_seeds=8"], "fixes a number of runs"),
        (["sweep=tpe", "sweep.start.lr=0.01"], "no effect"),
        (["sweep.start.entropy=0.1"], "not searched"),
        (["sweep.start.lr=5"], "outside"),
        (["experiment=textbook,corridor"], "different scales"),
    ],
)
def test_what_conflicts_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        make_plan("sweep", words)


def test_an_extension_keeps_every_run_and_confirms_on_seeds_that_chose_nothing():
    first = sweep(*SHORT, "sweep.runs=30", "name=a")
    kept = answer(first)[0]
    with pytest.raises(InputError, match=r"Only a larger sweep\.runs"):
        sweeps.resume("a", "sweep.runs=20")
    sweeps.resume("a", "sweep.runs=60")
    results = sweep(*SHORT, "sweep.runs=100", "name=a")
    assert all(trial in answer(results)[0] for trial in kept)
    choosing = [trial for trial in results.records if trial.stage == "search" or trial.stage.startswith("race")]
    seeds = [seed for trial in choosing for seed in trial.seeds]
    assert 90 <= sum(trial.cost for trial in choosing) <= 100 and len(set(seeds)) == len(seeds)
    assert not set(results.store.trial(results.verdict.best.key).seeds) & set(seeds)


@pytest.mark.parametrize("sampler", ["tpe", "random"])
@pytest.mark.parametrize("sizes", [("sweep.trials=8", "sweep.trials=15"), ("sweep.runs=25", "sweep.runs=50")])
def test_extended_tpe_and_random_search_equal_fresh_ones(sampler, sizes):
    words = (*SHORT, f"sweep={sampler}", "sweep.seeds=2", "sweep.first_wave=6", "sweep.wave=4", "sweep.race_seeds=1")
    sweep(*words, sizes[0], "name=a")
    assert answer(sweeps.resume("a", sizes[1])) == answer(sweep(*words, sizes[1]))


@pytest.fixture
def fake_time(monkeypatch):
    """Each run takes `seconds(settings)` on a clock that otherwise stands still."""
    now = [0.0]
    monkeypatch.setattr(clock.time, "monotonic", lambda: now[0])

    def with_seconds(seconds):
        def outcome(proposal, *fields, share):
            spent = seconds(proposal.settings.flat) * len(proposal.seeds) * share
            now[0] += spent
            return Outcome(proposal, *fields[:-2], seconds=spent, started=0, share=share)

        monkeypatch.setattr("formula.Outcome", outcome)
        return now

    return with_seconds


@pytest.mark.parametrize("run_seconds", [0.1, 1, 10])
def test_minutes_size_the_whole_sweep_although_good_settings_train_longer(fake_time, run_seconds):
    now = fake_time(lambda settings: run_seconds * (0.3 + max(peak(settings), 0) / 100))
    swept = sweep_formula(peak, "sweep.minutes=3", "workers=2")
    assert now[0] == pytest.approx(180, rel=0.15) and swept.verdict.best.interval

    before = now[0]
    (swept.store.folder / "verdict.json").touch()
    again = sweep_formula(peak, "sweep.minutes=3", "workers=2", store=swept.store)
    assert (again.verdict, now[0]) == (swept.verdict, before)


def test_each_algorithm_gets_its_share_of_the_minutes_at_its_own_pace(fake_time):
    now = fake_time(lambda settings: 1.0 if settings["algorithm"] == "ppo" else 0.04)
    swept = sweep_formula(peak, "algorithm=reinforce,ppo", "steps=100", "sweep.minutes=3", "workers=2")
    seconds = sum(trial.seconds for trial in swept.store.trials() if trial.params["algorithm"] == "ppo")
    assert (now[0], seconds) == pytest.approx((180, 90), rel=0.2)
    assert {trial.params["algorithm"] for trial in swept.store.trials("race1")} == {"reinforce", "ppo"}


def test_a_dry_run_writes_nothing_and_runs_no_users_trainer(capsys, project):
    Path("mine.py").write_text("open('imported', 'w')\ndef train(seed, x): return x\n")
    assert main(["sweep", "trainer=mine:train", "params.x=interval(0,1)", "sweep.runs=100", "--dry-run"]) == 0
    shown = capsys.readouterr().out
    assert "params.x=interval(0,1)" in shown and "unknown" in shown

    assert main(["sweep", "episodes=20", "sweep.runs=100", "--dry-run", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    runs = found["arms"][0]["runs"]
    assert (runs["search"] + runs["race"], runs["confirm"]) == (100, 40) and found["seconds"] > 0
    assert [path.name for path in project.iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("words", "rate"),
    [
        (["experiment=corridor", "lr=0.0005,100", "episodes=100", "sweep.finalists=0"], 0.0005),
        (["env=pendulum", "optimizer=sgd", "gamma=0.9", "lr=0.001,1e6", "steps=4000", "sweep.finalists=0"], 0.001),
    ],
)
def test_a_setting_whose_runs_are_lost_never_wins(words, rate):
    assert sweep(*words, "sweep.confirm_seeds=2").best["params"]["lr"] == rate


def test_a_dry_run_times_an_environment_after_it_has_cut_another_short(monkeypatch):
    monkeypatch.setattr("sweeps.execution.progress._STOPWATCH_SECONDS", 0)
    found = dry_run(make_plan("sweep", ["env=cartpole,acrobot", "env.compiled=false", "steps=300", "workers=2"]))
    assert found["seconds"] > clock.OVERHEAD_SECONDS


@pytest.mark.parametrize(("words", "unit", "has"), [((), "runs", 336), (("sweep=tpe",), "trials", 64)])
def test_environments_tuned_apart_are_extended_by_the_budget_of_each(words, unit, has):
    def plan(*budget):
        return make_plan("sweep", ["env=cartpole,cartpole500", "sweep.compare=env", *words, *budget])

    assert is_extension(Store("unfinished"), plan(), plan(f"sweep.{unit}={has + 1}"))
    with pytest.raises(InputError, match=f"has a budget of {has} {unit}"):
        is_extension(Store("unfinished"), plan(), plan(f"sweep.{unit}={has - 1}"))


def test_resume_reads_a_deleted_key_as_null():
    sweep("name=s", "sweep.trials=1", "sweep.timeout=500", *SHORT)
    assert plan_to_resume(["s", "~sweep.timeout"])[0].options.sweep.timeout is None
