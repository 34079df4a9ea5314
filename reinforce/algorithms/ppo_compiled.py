"""An epoch of PPO as one kernel, for the built-in MLP and loss: what `Ppo._learn` does, from the same parts.

A minibatch passes tile by tile through a network and straight back, while its hidden values are still in the cache.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from reinforce.algorithms.ppo_objective import (
    GRADIENT_NORM,
    MEAN_ENTROPY,
    Objective,
    Steps,
    Tally,
    clipped_objective,
    tally_minibatch,
)
from reinforce.arrays import aligned_empty
from reinforce.compiled.jit import inlined, kernel
from reinforce.learning.critic import ValueNetwork
from reinforce.learning.hyperparameters import CRITIC_LR, LR, decayed
from reinforce.learning.minibatches import Epoch, epochs
from reinforce.learning.optimizers import Descent, Optimizer, step_run
from reinforce.policies.dense import TILE, backward_rows, forward_rows, start_backward
from reinforce.policies.distributions import differentiate_steps
from reinforce.policies.network import Mlp, Network
from reinforce.policies.policy import Policy
from reinforce.state import State


class _Learner(NamedTuple):
    """An MLP, with room for one run's gradient and for a tile of steps."""

    layers: np.ndarray
    scratch: np.ndarray
    gradient: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    output_gradient: np.ndarray

    @classmethod
    def of(cls, network: Network) -> Self:
        assert isinstance(network, Mlp)
        inputs, outputs = network.sizes[0], network.sizes[-1]
        tiles = (aligned_empty(TILE, columns) for columns in (inputs, outputs, outputs))
        return cls(network.layers, network.scratch, aligned_empty(network.size), *tiles)


class _Choices(NamedTuple):
    """The factors of an action, with room for a tile of steps."""

    factors: np.ndarray
    actions: np.ndarray
    advantages: np.ndarray
    credit: np.ndarray
    log_ratio: np.ndarray
    log_std_gradient: np.ndarray

    @classmethod
    def of(cls, policy: Policy) -> Self:
        actions, credit = aligned_empty(TILE, len(policy.factors)), aligned_empty(TILE, 1)
        return cls(policy.factors, actions, np.empty((TILE, 1)), credit, np.empty(TILE), np.empty(policy.real_actions))


def is_plain_mlp(network: Network) -> bool:
    return isinstance(network, Mlp) and network.copies == 1


class CompiledEpochs:
    def __init__(self, policy: Policy, optimizer: Optimizer, critic: ValueNetwork) -> None:
        self._work = _Learner.of(policy.network), _Learner.of(critic.network), _Choices.of(policy)
        self._actor_optimizer, self._critic_optimizer = optimizer, critic.optimizer

    def learn(self, state: State, objective: Objective, steps: Steps, offsets: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the means of the metrics."""
        actor_descent = self._actor_optimizer.descent(state, decayed(state, LR))
        critic_descent = self._critic_optimizer.descent(state, decayed(state, CRITIC_LR))
        tally = Tally.empty(len(offsets) - 1)
        for epoch in epochs(state, offsets):
            _learn_epoch(*self._work, actor_descent, critic_descent, objective, steps, epoch, tally)
        return tally.means()


@kernel
def _learn_epoch(
    actor: _Learner,
    critic: _Learner,
    choices: _Choices,
    actor_descent: Descent,
    critic_descent: Descent,
    objective: Objective,
    steps: Steps,
    epoch: Epoch,
    tally: Tally,
) -> None:
    for run in range(len(tally.stopped)):
        for minibatch in range(len(epoch.cuts) - 1):
            rows = epoch.order[epoch.cuts[minibatch, run] : epoch.cuts[minibatch + 1, run]]
            if len(rows) == 0 or tally.stopped[run]:
                break
            _policy_gradient(actor, actor_descent.weights[run], choices, objective, steps, rows, run, tally)
            if tally.stopped[run]:
                break
            norm, _ = step_run(actor_descent, run, actor.gradient)
            tally.sums[run, GRADIENT_NORM] += norm
            _critic_gradient(critic, critic_descent.weights[run], steps, rows)
            step_run(critic_descent, run, critic.gradient)


@inlined
def _policy_gradient(
    actor: _Learner,
    weights: np.ndarray,
    choices: _Choices,
    objective: Objective,
    steps: Steps,
    rows: np.ndarray,
    run: int,
    tally: Tally,
) -> None:
    """Leaves the gradient of this minibatch in `actor.gradient`, and tallies it."""
    size, log_std_gradient = len(rows), choices.log_std_gradient
    loss = approximate_kl = clip_fraction = entropy = 0.0
    start_backward(actor.layers, weights, actor.gradient, actor.scratch)
    log_std_gradient[:] = 0
    for first in range(0, size, TILE):
        tile = rows[first : first + TILE]
        _forward(actor, weights, steps, tile)
        _take(steps.actions, tile, choices.actions)
        _take(steps.advantages, tile, choices.advantages)
        _compare(actor, weights, choices, steps, tile)
        log_ratio = choices.log_ratio[: len(tile)]
        figures = clipped_objective(log_ratio, choices.advantages, objective.clip[run], size, choices.credit)
        loss += figures[0]
        approximate_kl += figures[1]
        clip_fraction += figures[2]
        entropy += _differentiate(actor, weights, choices, len(tile), objective.entropy_weight[run] / size)
        _backward(actor, weights, len(tile))
    for action in range(len(log_std_gradient)):
        actor.gradient[action] = log_std_gradient[action]
    tally.sums[run, MEAN_ENTROPY] += entropy / size
    tally_minibatch(objective, run, loss, approximate_kl, clip_fraction, tally)


@inlined
def _compare(actor: _Learner, weights: np.ndarray, choices: _Choices, steps: Steps, tile: np.ndarray) -> None:
    """Masks the outputs, and writes as `log_ratio` each log π less what it was when the action was drawn."""
    for t, row in enumerate(tile):
        for k in range(steps.forbidden.shape[1]):
            if steps.forbidden[row, k]:
                actor.outputs[t, k] = -np.inf
        choices.log_ratio[t] = -steps.log_probability[row]
        choices.credit[t, 0] = 0
    _differentiate(actor, weights, choices, len(tile), 0.0)  # with no credit, this only adds log π


@inlined
def _differentiate(actor: _Learner, weights: np.ndarray, choices: _Choices, rows: int, entropy_weight: float) -> float:
    """Turns the credit into the gradient of the outputs. Returns the entropy, summed over the rows."""
    unused = actor.gradient[:0]
    _, entropy = differentiate_steps(
        choices.factors,
        weights,
        actor.outputs,
        choices.actions,
        0,
        rows,
        choices.credit,
        entropy_weight,
        unused,
        actor.output_gradient,
        choices.log_std_gradient,
        choices.log_ratio,
        unused,
    )
    return entropy


@inlined
def _critic_gradient(critic: _Learner, weights: np.ndarray, steps: Steps, rows: np.ndarray) -> None:
    """Leaves the gradient of the mean of ½ (output - target)² in `critic.gradient`."""
    start_backward(critic.layers, weights, critic.gradient, critic.scratch)
    for first in range(0, len(rows), TILE):
        tile = rows[first : first + TILE]
        _forward(critic, weights, steps, tile)
        for t, row in enumerate(tile):
            critic.output_gradient[t, 0] = (critic.outputs[t, 0] - steps.value_targets[row, 0]) / len(rows)
        _backward(critic, weights, len(tile))


@inlined
def _forward(learner: _Learner, weights: np.ndarray, steps: Steps, tile: np.ndarray) -> None:
    inputs, outputs = learner.inputs[: len(tile)], learner.outputs[: len(tile)]
    _take(steps.inputs, tile, inputs)
    forward_rows(learner.layers, weights, inputs, outputs, learner.scratch)


@inlined
def _backward(learner: _Learner, weights: np.ndarray, rows: int) -> None:
    inputs, output_gradient = learner.inputs[:rows], learner.output_gradient[:rows]
    backward_rows(learner.layers, weights, inputs, output_gradient, learner.gradient, learner.scratch)


@inlined
def _take(source: Any, rows: np.ndarray, out: np.ndarray) -> None:
    for j in range(source.shape[1]):
        for t in range(len(rows)):
            out[t, j] = source[np.uint64(rows[t]), j]
