"""PPO and DDPG get populations, sweeps, resuming and export with no code of their own."""

import numpy as np
import pytest
from algorithm_support import DIALS
from running import answer, population, sweep, train

import sweeps
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.export import loader
from reinforce.export.model import write_model
from reinforce.training.trainer import Run, Trainer
from sweeps.execution import local, sizing
from sweeps.execution.progress import Progress

SMALL = {
    "ppo": {"algorithm": "ppo", "algorithm.steps_per_update": 40, "normalize_advantages": True},
    "ddpg": {"algorithm": "ddpg", "algorithm.warmup": 10, "algorithm.replay_size": 70},
}
OWN_KEYS = {
    "ppo": {"algorithm.epochs": 3, "algorithm.clip": 0.05, "algorithm.gae_lambda": 0.5, "entropy": 0.1},
    "ddpg": {"algorithm.tau": 0.5, "algorithm.warmup": 30, "algorithm.updates_per_step": 0.5},
}
SHARED_KEYS = {"gamma": 0.5, "lr": 0.01, "lr_decay": 1, "clip_norm": 0.01, "steps": 70}
SHARED_KEYS |= {"algorithm.minibatch": 7, "algorithm.critic_lr": 0.02}
VARIED = {"env.id": DIALS, "env.kwargs": {"varied": True}, "env.max_steps": 6, "steps": 120}
VARIED |= {"normalize_observations": True, "policy.hidden": [9], "algorithm.critic_hidden": [9]}
SHORT_PENDULUM = ("env=pendulum", "env.max_steps=20", "steps=200")
SHORT = {"ppo": "algorithm.steps_per_update=40", "ddpg": "algorithm.warmup=40"}

both = pytest.mark.parametrize("algorithm", ["ppo", "ddpg"])


def assert_same_run(together, run, alone):
    for name, array in alone.items():
        np.testing.assert_array_equal(together[name][run], array[0], err_msg=name)


@both
def test_a_run_heeds_its_own_keys_and_neither_neighbours_nor_pauses(algorithm):
    changes = [{}, *({key: value} for key, value in (SHARED_KEYS | OWN_KEYS[algorithm]).items())]
    runs = [Run(Settings.of(VARIED | SMALL[algorithm] | change), 5) for change in changes]
    runs += [Run(runs[0].settings, 6)]
    assert len({run.settings.structure for run in runs}) == 1
    trainer = Trainer(runs[0].settings)
    together = trainer.advance(trainer.start(runs))
    assert len({weights.tobytes() for weights in together["policy"]}) == len(runs)
    for index, run in enumerate(runs):
        alone = Trainer(run.settings).start([run])
        for until in (0.2, 0.55, 1):
            alone = trainer.advance(alone, until)
        assert_same_run(together, index, alone)


@both
@pytest.mark.parametrize("rate", ["lr", "algorithm.critic_lr"])
def test_a_run_that_diverges_leaves_the_others_alone(algorithm, rate):
    flat = VARIED | SMALL[algorithm] | {"optimizer": "sgd"}
    wild, tame = Run(Settings.of(flat | {rate: 1e38}), 0), Run(Settings.of(flat), 1)
    trainer = Trainer(tame.settings)
    together = trainer.advance(trainer.start([wild, tame]))
    assert together["diverged"].tolist() == [True, False]
    assert_same_run(together, 1, trainer.advance(trainer.start([tame])))


@both
def test_a_users_module_learns_as_the_compiled_network_does(algorithm):
    flat = VARIED | SMALL[algorithm] | {"policy.hidden": [64], "optimizer": "sgd", "lr": 0.02}
    compiled, state = population(flat, [0])
    module, twin = population(flat | {"policy": "module", "policy.module": "probe_modules.plain"}, [0])
    start = compiled.policy.export(state)
    twin |= {name: module.policy.restore(start)["policy"] for name in ("policy", "target.policy") if name in twin}
    expected, found = compiled.policy.export(compiled.advance(state)), module.policy.export(module.advance(twin))
    assert np.abs(expected["policy.network.2.weight"] - start["policy.network.2.weight"]).max() > 1e-3
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5, err_msg=name)


@both
def test_a_training_resumes_exactly_and_exports_what_it_learned(algorithm, monkeypatch, project):
    overrides = (f"algorithm={algorithm}", SHORT[algorithm], *SHORT_PENDULUM, "seeds=2", "normalize_observations=true")
    whole, slices = train(*overrides), iter(range(3))

    def interrupt_once(self, runs, seconds):
        if next(slices, None) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(local, "REPORT_SECONDS", 0)
    monkeypatch.setattr(Progress, "advance", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        train(*overrides, "name=cut")
    assert (project / "outputs/cut/checkpoint.npz").exists()
    resumed = sweeps.resume("cut")
    assert resumed.episodes.equals(whole.episodes) and resumed.curves.equals(whole.curves)

    write_model(resumed.policy(), project / "model")
    exported, observations = loader.load(project / "model/policy.npz"), np.float32([[1, 0, 0.5], [0, -1, -2]])
    np.testing.assert_allclose(exported.predict(observations), whole.policy().distribution(observations), atol=1e-5)


def test_each_algorithm_gets_an_equal_share_its_own_keys_and_a_winner():
    sizes = ("sweep.trials=12", "sweep.first_wave=3", "sweep.seeds=1", "sweep.finalists=2", "sweep.race_seeds=1")
    overrides = ("algorithm=reinforce,ppo,ddpg", *SHORT_PENDULUM, *SHORT.values(), *sizes, "sweep.confirm_seeds=3")
    results = sweep(*overrides)
    summary = results.to_json()
    own_keys = {"reinforce": set(), "ppo": {"algorithm.gae_lambda"}, "ddpg": {"algorithm.tau"}}
    assert [trial["params"]["algorithm"] for trial in summary["trials"]] == [*own_keys] * 4
    for trial in summary["trials"]:
        assert {key for key in trial["params"] if "algorithm." in key} == own_keys[trial["params"]["algorithm"]]
    assert summary["objective"] == "evaluation" and set(results.runs["steps"]) == {200}
    assert {winner["params"]["algorithm"] for winner in summary["winners"] if winner["interval"]} == set(own_keys)
    for confirmed in (trial for trial in results.records if trial.stage == "confirm"):
        again = train(*confirmed.command.split()[2:], "sweep.objective=evaluation")
        assert again.records[0].scores == confirmed.scores
    assert answer(sweep(*overrides, "workers=2")) == answer(results)


def test_two_presets_of_one_algorithm_are_compared():
    sizes = ("sweep.trials=4", "sweep.seeds=1", "sweep.finalists=0", "sweep.confirm_seeds=2")
    results = sweep("algorithm=ddpg,dpg", *SHORT_PENDULUM, *sizes)
    confirmed = {trial.params["algorithm"]: trial.settings for trial in results.records if trial.stage == "confirm"}
    assert (confirmed["dpg"]["policy"], confirmed["dpg"]["algorithm.tau"]) == ("linear", 1)
    assert confirmed["ddpg"]["policy"] == "mlp" and confirmed["ddpg"]["algorithm.tau"] < 1


def test_replay_counts_towards_the_memory_of_a_group():
    flat = {"algorithm": "ddpg", "env.id": "Pendulum-v1"}
    small, large = (population(flat | {"algorithm.replay_size": size}, [0])[0] for size in (1000, 1_001_000))
    assert large.state_bytes - small.state_bytes == 10**6 * 4 * (3 + 1 + 1 + 1 + 3)
    assert sizing.chunk_limit(large) < sizing.chunk_limit(small)


def test_an_algorithm_that_does_not_fit_is_refused_before_anything_is_written(project):
    with pytest.raises(InputError, match="needs real actions"):
        sweep("env=cartpole", "algorithm=reinforce,ppo,ddpg", "steps=1000")
    with pytest.raises(InputError, match="no effect with algorithm=ppo"):
        train("algorithm=ppo", "algorithm.tau=0.1")
    assert not list(project.iterdir())
