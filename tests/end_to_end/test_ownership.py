"""Whatever an environment remembers, draws or shares, a run's result is that of the run trained alone."""

import json
import random

import numpy as np
import pytest
import stateful_envs
import torch  # noqa: F401  (loaded here, so that no run has to)
from running import NO_VIEWS, SMALL_SWEEP, answer, command, interrupt_after, sweep, train

import sweeps

RESTARTED = "start again from their seeds"


def returns(results):
    return [frame["return"].tolist() for _, frame in results.episodes.groupby("seed")]


@pytest.mark.parametrize(
    "name",
    [
        *("Curriculum", "ClassCurriculum", "CachedCurriculum", "CurriculumInAVariable"),
        *("Shared", "SharedInC", "LateDraw", "Everything", "Days"),
    ],
)
def test_a_run_among_others_is_the_run_alone(name):
    job = (f"env=stateful_envs:{name}-v0", "episodes=260", "lr=0.03")
    alone = [returns(train(*job, f"seed={seed}"))[0] for seed in (0, 2)]
    assert returns(train(*job, "seeds=3"))[::2] == alone


def test_only_runs_that_affect_each_other_are_parted(caplog):
    train("env=stateful_envs:Curriculum-v0", "episodes=5", "seeds=2")
    train("env=stateful_envs:Drawn-v0", "episodes=5", "seeds=2")
    assert "process of its own" not in caplog.text
    train("env=stateful_envs:Shared-v0", "episodes=5", "seeds=2")
    assert "may change stateful_envs.SIMULATOR, so each run trains in a process of its own" in caplog.text


@pytest.mark.parametrize("name", ["Curriculum", "ClassCurriculum"])
def test_no_run_of_a_sweep_inherits_a_level(name):
    results = sweep(f"env=stateful_envs:{name}-v0", *SMALL_SWEEP, "sweep.prune=true", "episodes=28")
    assert 0 < results.runs.score.max() <= 1
    confirmation = results.records[-1]
    assert train(*confirmation.command.split()[2:]).records[0].scores == confirmation.scores


@pytest.mark.parametrize("source", ["numpy", "random", "torch", "numba", "unseeded", "module", "legacy", "space"])
def test_every_generator_follows_the_runs_seed(source):
    job = ("env=stateful_envs:Noisy-v0", f"env.kwargs.source={source}", "episodes=4")
    first, second = returns(train(*job, "seeds=2"))
    assert len({*first, *second}) == 8
    assert returns(train(*job, "seed=1")) == [second]


def test_what_a_module_draws_as_it_is_imported_repeats():
    job = ("train", "env=stateful_envs:Noisy-v0", "env.kwargs.source=module", "episodes=2", "--json", *NO_VIEWS)
    assert json.loads(command(*job).stdout)["runs"] == json.loads(command(*job).stdout)["runs"]


@pytest.mark.parametrize("workers", [0, 1])
def test_the_callers_generators_are_left_as_they_were(workers, monkeypatch):
    monkeypatch.setitem(stateful_envs.SIMULATOR, "side", 0)
    before = random.getstate(), np.random.get_state()[1].tolist()
    train("env=stateful_envs:Everything-v0", "episodes=3", f"workers={workers}").evaluate(2)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert np.random.default_rng().bit_generator.seed_seq.entropy and random.getstate() == before[0]


def test_evaluation_meets_the_problem_that_the_run_drew():
    results = train("env=stateful_envs:Drawn-v0", "episodes=300", "lr=0.05", "seeds=4")
    assert [results.evaluate(5, greedy=True, seed=seed)["score"] for seed in range(4)] == [1] * 4
    assert len({results.policy(seed).act(0, greedy=True) for seed in range(4)}) > 1


def test_a_problem_drawn_from_a_modules_generator_is_met_again():
    results = train("env=stateful_envs:Level-v0", "env.kwargs.from_module=true", "episodes=2", "seeds=2")
    scores = results.records[0].scores
    assert scores[0] != scores[1] and results.evaluate(1, seed=1)["score"] == scores[1]


def test_the_random_policy_plays_the_problems_that_the_runs_drew():
    results = train("env=stateful_envs:Level-v0", "episodes=2", "seeds=5")
    assert results.verdict.random_score == pytest.approx(results.best["score"]) and not results.verdict.best.learned


def test_an_environment_that_cannot_be_made_for_some_seeds_fails_only_those():
    (trial,) = train("env=stateful_envs:Maze-v0", "episodes=2", "seeds=6").records
    assert trial.failed == [random.Random(seed).random() > 0.8 for seed in range(6)] and trial.failed[0]


SELF_CONTAINED = {
    "a set of text": ("NAMES = list({str(number) for number in range(99)})", "float(NAMES[0])"),
    "Python's generator": ("import random; OWN = random.Random()", "OWN.random()"),
    "torch, imported late": ("", "__import__('torch').rand(1).item()"),
    "a table too large to watch": (
        "CELLS = [[0] for _ in range(30_000)]",
        "CELLS[-1].append(0) or len(CELLS[-1])",
    ),
    "a thread": (
        "from concurrent.futures import ThreadPoolExecutor; POOL = ThreadPoolExecutor(1); POOL.submit(int).result()",
        "POOL.submit(self.np_random.random).result()",
    ),
}


@pytest.mark.parametrize("case", SELF_CONTAINED)
def test_a_seed_gives_the_same_in_any_command(case, project):
    module, pay = SELF_CONTAINED[case]
    (project / "own.py").write_text(
        f"from habit_envs import Plain\n{module}\n"
        f"class Own(Plain):\n    def step(self, action): return self.seen, {pay}, True, False, {{}}"
    )
    job = ("train", "env=own:Own", "episodes=3", "sweep.timeout=30", "--json", *NO_VIEWS)
    first, second = json.loads(command(*job, "seeds=2", "workers=1", env={"PYTHONHASHSEED": "1"}).stdout)["runs"]
    assert [second] == json.loads(command(*job, "seed=1", env={"PYTHONHASHSEED": "2"}).stdout)["runs"]
    assert (first["returns"] == second["returns"]) == case.startswith(("a set", "a table"))


def test_evaluation_walks_through_the_data_as_training_does():
    results = train("env=stateful_envs:Days-v0", "episodes=200")
    assert results.best["score"] == results.evaluate()["score"] == 9.5


def test_each_run_keeps_the_random_map_that_it_drew():
    job = ("env=FrozenLake-v1", "env.kwargs.map_name=null", "episodes=5")
    together = train(*job, "seeds=2")
    assert not together.manifest.compiled
    assert together.episodes.query("seed == 1").length.tolist() == train(*job, "seed=1").episodes.length.tolist()


def test_a_simulator_that_keeps_its_world_repeats():
    job = (
        "env=BipedalWalker-v3",
        "env.max_steps=40",
        "episodes=4",
        "sweep.objective=evaluation",
        "sweep.evaluation_episodes=2",
    )
    assert train(*job, "seeds=3").records[0].scores[2:] == train(*job, "seed=2").records[0].scores


@pytest.mark.parametrize(
    ("env", "restarts"),
    [
        ("stateful_envs:Sides-v0", False),
        ("stateful_envs:Drawn-v0", False),
        ("stateful_envs:Shared-v0", False),
        ("stateful_envs:Noisy-v0 env.kwargs.source=numpy", False),
        ("CartPole-v1 env.compiled=false", False),
        ("LunarLander-v3 env.max_steps=20", False),
        ("Hopper-v5 env.max_steps=20", False),
        ("poker env.compiled=false episodes_per_update=1", False),
        ("stateful_envs:Curriculum-v0", True),
        ("stateful_envs:ClassCurriculum-v0", True),
        ("stateful_envs:CachedCurriculum-v0", True),
        ("stateful_envs:Everything-v0", True),
        ("stateful_envs:Days-v0", True),
        ("BipedalWalker-v3 env.max_steps=5", True),  # its last episode replays, but its world remembers the others
    ],
)
def test_a_resumed_run_goes_on_where_it_can_and_else_starts_again(env, restarts, monkeypatch, caplog):
    job = (*f"env={env}".split(), "episodes=35", "seeds=2")
    whole = train(*job)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(12, patch)
        train(*job, "name=cut")
    resumed = sweeps.resume("cut")
    assert answer(resumed) == answer(whole) and resumed.episodes.equals(whole.episodes)
    assert (RESTARTED in caplog.text) == restarts
