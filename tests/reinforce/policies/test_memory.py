"""Policies with a memory are held to torch's nn.GRU, and to a task that only a memory solves."""

from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
import torch
from engine_support import assert_close, collect
from probe_envs import Steady
from running import TESTS, answer, interrupt_after, population, train

import sweeps
from reinforce.arrays import join
from reinforce.errors import InputError
from reinforce.learning.minibatches import epochs
from reinforce.policies.memory import Sequences
from sweeps.evaluators.conventions import conventions

GRU = {"policy": "gru", "policy.hidden": [8], "policy.memory": 32}
MODULE = {"policy": "module", "policy.module": "probe_modules.Gru"}
NETWORKS = {
    "gru": GRU,
    "gru, padded": GRU | {"policy.memory": 37, "policy.init": "orthogonal"},
    "module": MODULE,
    "module, one run at a time": MODULE | {"policy.kwargs": {"batched": False}},
}
LOSSES = TESTS.parent / "examples" / "losses.py"


class Cue(Steady):
    """Shows a door at the first step only, and pays for opening it at the fourth. A third door is always masked."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(3)

    def __init__(self):
        super().__init__(length=4)

    def observe(self):
        if self.time == 0:
            self.door = self.np_random.integers(2)
        return np.float32([2 * self.door - 1 if self.time == 0 else 0])

    def info(self):
        return {"action_mask": np.int8([1, 1, 0])}

    def reward(self, action):
        assert action != 2
        return float(self.time == self.length and action == self.door)


class Reference(torch.nn.Module):
    """With nn.GRU, which unrolls a sequence by itself."""

    def __init__(self, named):
        super().__init__()
        self.gru = torch.nn.GRU(named["gru.weight_ih"].shape[1], named["gru.weight_hh"].shape[1])
        hidden, last = (torch.nn.Linear(*named[f"head.{at}.weight"].shape[::-1]) for at in (0, 2))
        self.head = torch.nn.Sequential(hidden, torch.nn.ReLU(), last)
        self.names = {name: name + "_l0" * ("gru" in name) for name in named}
        self.load_state_dict({self.names[name]: torch.tensor(array) for name, array in named.items()})

    def gradients(self):
        return [self.get_parameter(name).grad for name in self.names.values()]

    def forward(self, inputs, memory=None):
        return self.head(self.gru(torch.tensor(inputs), None if memory is None else torch.tensor(memory)[None])[0])


def spans(offsets):
    return [slice(*pair) for pair in pairwise(offsets)]


@pytest.mark.parametrize("name", NETWORKS)
def test_outputs_and_gradients_through_time_are_torchs(name):
    trainer, state = population(NETWORKS[name] | {"env.id": "Pendulum-v1"}, [0, 1, 2])
    network, weights, random = trainer.policy.network, state["policy"], np.random.default_rng(0)
    starts, offsets = np.array([0, 1, 41, 44, 50, 57]), np.array([0, 44, 44, 57])
    inputs, errors, memory = (random.normal(size=(57, n)).astype(np.float32) for n in (3, 1, network.memory_size))
    sequences = Sequences(inputs, np.isin(np.arange(57), starts), memory)
    outputs = network.forward(weights, sequences, offsets)
    gradient = network.backward(weights, sequences, offsets, errors)
    for run, own in ((0, starts[:4]), (2, starts[3:])):
        reference = Reference(network.unpack(weights[run]))
        for rows in spans(own):
            expected = reference(inputs[rows], memory[rows.start])
            np.testing.assert_allclose(outputs[rows], expected.detach(), atol=1e-5)
            expected.backward(torch.tensor(errors[rows]))
        assert_close(network.unpack(gradient[run]), reference.gradients())


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("name", ["gru", "module"])
def test_each_episode_is_played_from_a_blank_memory(name, compiled):
    trainer, state = population(NETWORKS[name] | {"env.compiled": compiled, "episodes_per_update": 3}, [0, 1])
    episodes = collect(trainer, state, 3)
    for episode, rows in enumerate(spans(episodes.episode_steps)):
        reference = Reference(trainer.policy.network.unpack(state["policy"][episode // 3]))
        np.testing.assert_allclose(episodes.outputs[rows], reference(episodes.observations[rows]).detach(), atol=1e-5)


def test_reinforce_descends_the_gradient_through_whole_episodes():
    trainer, state = population(GRU | {"optimizer": "sgd", "lr": 1, "gamma": 1, "episodes_per_update": 2}, [0])
    network, before, episodes = trainer.policy.network, state["policy"][0].copy(), collect(trainer, state, 2)
    reference = Reference(network.unpack(before))
    for rows in spans(episodes.episode_steps):
        policy = torch.distributions.Categorical(logits=reference(episodes.observations[rows]))
        to_go = torch.arange(rows.stop - rows.start, 0, -1)
        (-(policy.log_prob(torch.tensor(episodes.actions[rows, 0])) * to_go).sum() / 2).backward()
    trainer.algorithm.update(state, episodes)
    assert_close(network.unpack(before - state["policy"][0]), reference.gradients())


@pytest.mark.parametrize("name", ["gru", "module"])
def test_ppo_starts_each_piece_from_the_memory_that_acted(name):
    flat = {"algorithm": "ppo", "algorithm.sequence": 5, "algorithm.minibatch": 7, "algorithm.steps_per_update": 60}
    trainer, state = population(NETWORKS[name] | flat, [0, 1])
    network, episodes = trainer.policy.network, collect(trainer, state, 3)
    offsets = episodes.run_steps
    sequences = network.in_sequences(state["policy"], episodes.observations, offsets, episodes.episode_steps, 5)
    assert sequences.depths().max() == 4
    dealt = []
    for epoch in epochs(state, offsets, np.flatnonzero(sequences.first)):
        for rows, bounds in epoch.minibatches(stopped=np.zeros(2, bool)):
            outputs = network.forward(state["policy"], sequences.take(rows), bounds)
            np.testing.assert_allclose(outputs, episodes.outputs[rows], atol=1e-5)
            dealt.append(rows[: bounds[1]])
    dealt = np.concatenate(dealt).reshape(10, -1)  # the first run's rows in each epoch
    assert (np.sort(dealt) == np.arange(offsets[1])).all() and len(np.unique(dealt, axis=0)) == 10
    assert (np.diff(dealt) == 1)[~sequences.first[dealt[:, 1:]]].all()


def test_the_critic_values_a_cut_episodes_end_with_its_memory():
    flat = {"algorithm": "ppo", "algorithm.critic_hidden": [8], "env.id": "Pendulum-v1", "env.max_steps": 6}
    trainer, state = population(GRU | flat, [0, 1])
    critic, episodes = trainer.algorithm.critic, collect(trainer, state, 2)
    steps = critic.read(state, episodes, episodes.observations, 4)
    ends = critic.read_ends(state, episodes, episodes.final_observations, steps)
    for episode, output in enumerate(critic.outputs(state, ends, episodes.run_episodes)):
        seen = np.concatenate([episodes.observations[6 * episode :][:6], episodes.final_observations[[episode]]])
        expected = Reference(critic.network.unpack(state["value"][episode // 2]))(seen)[-1]
        np.testing.assert_allclose(output, expected.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("flat", "loss"),
    [
        ({"baseline": "value", "episodes_per_update": 2}, "reinforce"),
        ({"algorithm": "ppo", "algorithm.sequence": 5, "algorithm.epochs": 2, "algorithm.minibatch": 20}, "ppo"),
    ],
)
def test_a_users_loss_reaches_through_the_memory(flat, loss):
    flat = GRU | flat | {"optimizer": "sgd", "lr": 0.01}
    (built_in, state), (own, own_state) = (
        population(flat, [0, 1]),
        population(flat | {"loss": f"{LOSSES}:{loss}"}, [0, 1]),
    )
    before, episodes = join([state]), collect(built_in, state, 2)
    built_in.algorithm.update(state, episodes), own.algorithm.update(own_state, episodes)
    change = state["policy"] - before["policy"]
    np.testing.assert_allclose(own_state["policy"] - before["policy"], change, atol=1e-3 * np.abs(change).max())


PPO_ON_CUES = "algorithm=ppo algorithm.steps_per_update=128 algorithm.epochs=4 lr=0.01"


@pytest.mark.parametrize(
    ("overrides", "remembers"),
    [
        ("policy=gru episodes_per_update=8 lr=0.01", True),
        (f"policy=gru {PPO_ON_CUES}", True),
        (f"policy=module policy.module=probe_modules.Lstm {PPO_ON_CUES}", True),
        (f"policy=mlp {PPO_ON_CUES}", False),
    ],
)
def test_only_a_memory_finds_the_door(overrides, remembers):
    results = train(f"env={__name__}:Cue", "env.max_steps=4", "steps=2000", "seeds=1", *overrides.split())
    score = results.evaluate(60, greedy=True)["score"]
    assert score == 1 if remembers else score < 0.75


@pytest.mark.parametrize("policy", ["policy=gru", "policy=module policy.module=probe_modules.Lstm"])
def test_resuming_is_exact(policy, monkeypatch):
    overrides = f"env=reinforce/CartPoleNoVel-v0 algorithm=ppo {policy} steps=300 seeds=2 algorithm.epochs=1".split()
    overrides.append("algorithm.steps_per_update=50")
    whole = train("name=whole", *overrides)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(2, patch)
        train("name=parted", *overrides)
    resumed = sweeps.resume("parted")
    assert answer(resumed)[0] == answer(whole)[0]
    for name, array in whole.policy().arrays.items():
        assert np.array_equal(resumed.policy().arrays[name], array)


def test_the_verdict_says_what_an_environments_measures_see():
    (label, text), *_ = conventions(population({"env.id": "reinforce/ShortCorridor-v0", "policy": "gru"}, [0])[0])
    assert label == "Memory" and "episode's start" in text


@pytest.mark.parametrize(
    ("flat", "complaint"),
    [
        ({"algorithm": "ddpg", "env.id": "Pendulum-v1"}, "can have no memory"),
        ({"env.id": "reinforce/KuhnPoker-v0"}, "show each player what the other has seen"),
        ({"policy.init": "zeros", "policy.hidden": []}, "without a gradient"),
    ],
)
def test_a_memory_is_refused_where_it_would_be_wrong(flat, complaint):
    with pytest.raises(InputError, match=complaint):
        population(GRU | flat, [0])
