"""Every form of a saved policy is held to the engine that trained it."""

import dataclasses
import importlib
import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from probe_envs import SPACES, AnySpace, Masked, env_id
from running import population

from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.actions import to_actions
from reinforce.envs.instance import Instance
from reinforce.envs.spaces import SQUASHED
from reinforce.errors import InputError, ReinforceError
from reinforce.export import loader
from reinforce.export.model import write_model
from reinforce.export.saved import SavedPolicy
from reinforce.rollouts.gymnasium_rollout import GymnasiumRollout
from reinforce.rollouts.quota import Quota, Quotas

MASKED, ANY = {"env.id": env_id(Masked)}, {"env.id": env_id(AnySpace)}
NORMALISED, MODULE = {"normalize_observations": True}, {"policy": "module", "policy.module": "probe_modules.Gated"}
KINDS = {
    "relu": {},
    "deep_tanh": {"env.id": "Acrobot-v1", "env.max_steps": 30, "policy.hidden": [9, 17], "policy.activation": "tanh"},
    "leaky_gaussian": {"env.id": "Pendulum-v1", "policy.activation": "leaky_relu"} | NORMALISED,
    "table": {"env.id": "FrozenLake-v1", "policy": "linear"},
    "scorer": MASKED | NORMALISED | {"policy": "scorer", "policy.hidden": [5]},
    "masked_dials": MASKED | {"env.kwargs": {"dials": True}},
    "nested": ANY | NORMALISED,
    "module": MODULE | {"policy.kwargs": {"width": 5}},
    "numpys_draws": {"env.id": "Pendulum-v1", "policy": "module", "policy.module": "probe_modules.RandomFeatures"},
    "nested_module": ANY | MODULE | NORMALISED,
    "shaped_module": ANY | NORMALISED | {"policy": "module", "policy.module": "probe_modules.Shaped"},
    "squashed": ANY,
}


def trained(flat):
    flat = {"episodes": 3} | flat
    trainer, state = population(flat, [3])
    return SavedPolicy(Settings.of(flat), 3, trainer.policy.export(trainer.advance(state)))


def exported(saved, project):
    write_model(saved, project / "model")
    return loader.load(project / "model" / "policy.npz")


def greedy_steps(saved):
    """The observations, masks and actions of the engine's own greedy rollout, and the network's outputs."""
    steps = []

    class Spy(gym.Wrapper):
        def reset(self, **arguments):
            self.seen, self.info = self.env.reset(**arguments)
            return self.seen, self.info

        def step(self, action):
            steps.append((self.seen, self.info.get("action_mask"), action))
            self.seen, *_, self.info = result = self.env.step(action)
            return result

    rollout = GymnasiumRollout(saved.policy, Quota(episodes=4), Purpose.EVALUATION, greedy=True)
    instance = Instance(saved.policy.task, saved.seed)
    instance.env = Spy(instance.env)
    state = saved.state | {"played.episodes": np.zeros(1, np.int64), "diverged": np.zeros(1, bool)}
    episodes = rollout.collect(state, Quotas(np.array([4]), np.array([200])), [instance])
    return *map(list, zip(*steps, strict=True)), episodes


def assert_same_actions(space, actions, expected):
    assert all(
        space.contains(np.asarray(action) if isinstance(space, gym.spaces.Box) else action) for action in actions
    )
    flat = [[gym.spaces.flatten(space, action).astype(float) for action in side] for side in (actions, expected)]
    np.testing.assert_allclose(*flat, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_acts_as_the_engine(kind, project):
    saved = trained(KINDS[kind])
    if kind == "squashed":  # DDPG would refuse these actions, so this also shows that loading builds no algorithm
        saved = SavedPolicy(Settings.of(ANY | {"algorithm": "ddpg"}), saved.seed, saved.arrays)
        assert SQUASHED in saved.policy.factors["kind"]
    task = saved.policy.task
    observations, masks, actions, episodes = greedy_steps(saved)

    acted = [saved.act(observation, mask, greedy=True) for observation, mask in zip(observations, masks, strict=True)]
    assert_same_actions(task.action_space, acted, actions)
    batch = {"observation": observations, "action_mask": masks} if task.masked else observations
    assert_same_actions(task.action_space, exported(saved, project).predict(batch), actions)

    expected, factors = episodes.outputs.copy(), saved.policy.factors
    for column, factor in enumerate(factors):
        if factor["kind"] >= 2:
            value = factor["center"] + factor["scale"] * episodes.actions[:, column]
            expected[:, factor["first_output"]] = value.clip(factor["low"], factor["high"])
    outputs, allowed = saved.to_torch()(torch.tensor(episodes.observations)).detach().numpy(), np.isfinite(expected)
    np.testing.assert_allclose(outputs[allowed], expected[allowed], atol=1e-5)


REMEMBERING = {
    "gru": {"env.id": "Pendulum-v1", "env.max_steps": 9, "policy": "gru", "policy.memory": 7} | NORMALISED,
    "masked_gru": MASKED | {"policy": "gru", "policy.hidden": []},
    "module": {"env.id": "Pendulum-v1", "env.max_steps": 9, "policy": "module", "policy.module": "probe_modules.Lstm"},
}


@pytest.mark.parametrize("kind", REMEMBERING)
def test_every_form_remembers_as_the_engine(kind, project):
    saved = trained(REMEMBERING[kind])
    space, model, module = saved.policy.task.action_space, exported(saved, project), saved.to_torch()
    observations, masks, actions, episodes = greedy_steps(saved)
    acted, predicted, from_torch = [], [], []
    for step, (observation, mask) in enumerate(zip(observations, masks, strict=True)):
        if step in episodes.episode_steps:
            saved.reset(), model.reset()
            memory = None
        acted.append(saved.act(observation, mask, greedy=True))
        row = observation if mask is None else {"observation": observation, "action_mask": mask}
        predicted.extend(model.predict([row]))
        outputs, memory = module(torch.tensor(episodes.observations[step : step + 1]), memory)
        outputs = outputs[0].detach().numpy()
        from_torch.append(outputs if mask is None else space.start + np.where(mask, outputs, -np.inf).argmax())
    for form in (acted, predicted, from_torch):
        assert_same_actions(space, form, actions)


@pytest.mark.parametrize("kind", ["gru", "module"])
def test_an_export_keeps_a_memory_for_each_row(kind, project):
    model, batch = exported(trained(REMEMBERING[kind]), project), [[1, 0, 0.5], [0, 1, -2]]
    first, second = model.predict(batch), model.predict(batch)
    assert np.abs(first - second).min() > 1e-4
    assert np.array_equal(model.predict(batch, {"reset": True}), first)
    with pytest.raises(ValueError, match="remembers the 2 rows"):
        model.predict(batch[:1])
    model.reset([1])
    np.testing.assert_allclose(model.predict(batch), [second[0], first[1]], atol=1e-6)


@pytest.mark.parametrize("name", SPACES)
def test_unusual_spaces_survive_export(name, project):
    saved = trained(ANY | {"env.kwargs": {"observations": name, "actions": name}})
    observations, _, actions, _ = greedy_steps(saved)
    model = exported(saved, project)
    assert model.observation_space == model.action_space == SPACES[name]
    assert_same_actions(SPACES[name], model.predict(observations), actions)


def test_an_mlp_is_a_plain_sequential_and_draws_nothing():
    before = torch.get_rng_state()
    module = trained({}).to_torch()
    assert [type(layer) for layer in module] == [torch.nn.Linear, torch.nn.ReLU, torch.nn.Linear]
    assert torch.equal(before, torch.get_rng_state())


def test_batches_come_in_many_forms(project):
    saved = trained(MASKED)
    observations, masks, actions, _ = greedy_steps(saved)
    rows, model = np.reshape(observations, (len(masks), -1)), exported(saved, project)
    records = [{"observation": o.tolist(), "action_mask": m.tolist()} for o, m in zip(observations, masks, strict=True)]
    for batch in (
        {"action_mask": np.array(masks), "observation": rows},
        records,
        pd.DataFrame(records),
        pd.DataFrame(rows).assign(action_mask=masks),
        pd.DataFrame(masks).add_prefix("action_mask_").join(pd.DataFrame(rows)),
    ):
        assert model.predict(batch).tolist() == actions

    saved = trained(ANY | {"env.kwargs": {"actions": "discrete_start"}})
    observations, _, actions, _ = greedy_steps(saved)
    numbers = [[o["z"][0], *o["z"][1], *o["a"]["bits"], *o["a"]["dials"]] for o in observations]
    assert_same_actions(SPACES["nested"], to_actions(SPACES["nested"], np.array(numbers)), observations)
    model = exported(saved, project)
    for batch in (np.array(numbers), pd.DataFrame(numbers), pd.DataFrame(observations)[["a", "z"]]):
        assert model.predict(batch).tolist() == actions
    assert len(model.predict([])) == 0


@pytest.mark.parametrize(
    ("flat", "observation", "mask", "complaint"),
    [
        ({}, [0, 0, 0], None, "3 numbers"),
        ({}, [0, 0, 0, np.nan], None, "not finite|no observation"),
        ({"env.id": "FrozenLake-v1"}, -1, None, "observation of Discrete"),
        ({"env.id": "Pendulum-v1"}, [0, 0, 0], [1], "needs Discrete"),
        (MASKED, np.zeros((5, 3)), None, "5 entries"),
        (MASKED, np.zeros((5, 3)), [0] * 5, "allows no action"),
    ],
)
def test_bad_inputs_are_refused(flat, observation, mask, complaint, project):
    saved = trained(flat)
    with pytest.raises(InputError, match=complaint):
        saved.act(observation, mask)
    with pytest.raises(ValueError, match=complaint):
        exported(saved, project).predict([{"observation": observation, "action_mask": mask or []}])


def test_act_samples_from_the_distribution():
    saved, observation, mask = trained(MASKED), np.ones((5, 3)), np.array([1, 0, 1, 1, 0])
    shares = np.bincount([saved.act(observation, mask) - 10 for _ in range(2000)], minlength=5) / 2000
    np.testing.assert_allclose(shares, saved.distribution([observation], [mask])[0], atol=0.04)
    assert shares[1] == shares[4] == 0


def test_a_diverged_policy_gives_no_action(project):
    saved = trained({})
    saved = dataclasses.replace(saved, arrays={name: array * np.nan for name, array in saved.arrays.items()})
    with pytest.raises(ReinforceError, match="diverged"):
        saved.act(np.zeros(4))
    with pytest.raises(ValueError, match="diverged"):
        exported(saved, project).predict(np.zeros((1, 4)))


def predict_elsewhere(project, observations, forbidden):
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({forbidden})); sys.path.insert(0, 'code');"
        "import reinforce_policy;"
        f"print(reinforce_policy._load_pyfunc('policy.npz').predict({np.array(observations).tolist()}).tolist())"
    )
    return json.loads(subprocess.check_output([sys.executable, "-I", "-c", script], cwd=project / "model"))


def required(project):
    return [line.partition("==")[0] for line in (project / "model" / "requirements.txt").read_text().split()]


def test_the_folder_runs_without_this_package_and_replaces_an_earlier_one(project):
    write_model(trained(MODULE), project / "model")
    saved = trained({})
    write_model(saved, project / "model")
    observations, _, actions, _ = greedy_steps(saved)
    assert predict_elsewhere(project, observations, ["reinforce", "torch", "numba", "pandas"]) == actions
    assert required(project) == ["gymnasium", "numpy"]
    assert [path.name for path in project.iterdir()] == ["model"]
    assert not (project / "model" / "code" / "probe_modules.py").exists()


def test_the_folder_carries_the_users_files(project):
    (project / "carried_nets").mkdir()
    (project / "carried_nets" / "small.py").write_text("import yaml\nfrom carried_parts import Linear as Net\n")
    (project / "carried_parts.py").write_text("from torch.nn import Linear\n")
    importlib.invalidate_caches()
    saved = trained({"policy": "module", "policy.module": "carried_nets.small:Net"})
    write_model(saved, project / "model")
    observations, _, actions, _ = greedy_steps(saved)
    assert predict_elsewhere(project, observations, ["reinforce", "numba"]) == actions
    assert required(project) == ["PyYAML", "gymnasium", "numpy", "torch"]


@pytest.mark.parametrize("kind", ["nested", "scorer"])
def test_the_model_samples_as_the_engine_does(kind, project):
    saved = trained(KINDS[kind])
    observation = greedy_steps(saved)[0][0]
    mask = np.array([1, 0, 1, 1, 0]) if saved.policy.task.masked else None
    write_model(saved, project / "model")
    row = observation if mask is None else {"observation": observation, "action_mask": mask}
    sides = (
        loader.load(project / "model/policy.npz", seed=0).predict([row] * 1500, greedy=False),
        [saved.act(observation, mask) for _ in range(1500)],
    )
    space = saved.policy.task.action_space
    found, expected = (np.array([gym.spaces.flatten(space, action) for action in side], float) for side in sides)
    tolerance = 0.15 * expected.std(axis=0)
    assert (abs(found.mean(axis=0) - expected.mean(axis=0)) <= tolerance).all()
    assert (abs(found.std(axis=0) - expected.std(axis=0)) <= tolerance).all()
