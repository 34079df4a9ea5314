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
from reinforce.compiled.jit import inlined, kernel, subroutine
from reinforce.compiled.simd import copy_row, prefetch
from reinforce.learning.critic import ValueNetwork
from reinforce.learning.hyperparameters import CRITIC_LR, LR, decayed
from reinforce.learning.minibatches import Epoch, epochs
from reinforce.learning.optimizers import Descent, Optimizer, step_run
from reinforce.policies.dense import TILE, backward_rows, forward_rows, start_backward
from reinforce.policies.distributions import differentiate_steps
from reinforce.policies.network import Mlp, Network
from reinforce.policies.policy import Policy
from reinforce.state import State

_FEW_COLUMNS = 8  # rows this short are copied faster by a loop down each column


class _Learner(NamedTuple):
    """An MLP, with room for one run's gradient and for the outputs of a tile."""

    layers: np.ndarray
    scratch: np.ndarray
    gradient: np.ndarray
    outputs: np.ndarray
    output_gradient: np.ndarray

    @classmethod
    def of(cls, network: Network) -> Self:
        assert isinstance(network, Mlp)
        outputs, output_gradient = (aligned_empty(TILE, network.sizes[-1]) for _ in range(2))
        return cls(network.layers, network.scratch, aligned_empty(network.size), outputs, output_gradient)


class _Distribution(NamedTuple):
    """The factors of an action, with room for what a tile makes of them."""

    factors: np.ndarray
    log_ratio: np.ndarray
    credit: np.ndarray
    log_std_gradient: np.ndarray

    @classmethod
    def of(cls, policy: Policy) -> Self:
        return cls(policy.factors, np.empty(TILE), aligned_empty(TILE, 1), np.empty(policy.real_actions))


def is_plain_mlp(network: Network) -> bool:
    return isinstance(network, Mlp) and network.copies == 1


class CompiledEpochs:
    def __init__(self, policy: Policy, optimizer: Optimizer, critic: ValueNetwork) -> None:
        self._parts = _Learner.of(policy.network), _Learner.of(critic.network), _Distribution.of(policy)
        self._actor_optimizer, self._critic_optimizer = optimizer, critic.optimizer

    def learn(self, state: State, objective: Objective, steps: Steps, offsets: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the means of the metrics."""
        actor_descent = self._actor_optimizer.descent(state, decayed(state, LR))
        critic_descent = self._critic_optimizer.descent(state, decayed(state, CRITIC_LR))
        tally = Tally.empty(len(offsets) - 1)
        room = Steps._make(map(np.empty_like, steps))  # for a minibatch; rows that are never written cost no memory
        for epoch in epochs(state, offsets):
            _learn_epoch(*self._parts, actor_descent, critic_descent, objective, steps, epoch, room, tally)
        return tally.means()


@kernel
def _learn_epoch(
    actor: _Learner,
    critic: _Learner,
    distribution: _Distribution,
    actor_descent: Descent,
    critic_descent: Descent,
    objective: Objective,
    steps: Steps,
    epoch: Epoch,
    minibatch: Steps,
    tally: Tally,
) -> None:
    for run in range(len(tally.stopped)):
        if not tally.stopped[run]:
            _prefetch(steps, slice(epoch.cuts[0, run], epoch.cuts[-1, run]))
        for k in range(len(epoch.cuts) - 1):
            rows = epoch.order[epoch.cuts[k, run] : epoch.cuts[k + 1, run]]
            if len(rows) == 0 or tally.stopped[run]:
                break
            _take(steps, rows, minibatch)
            _policy_gradient(
                actor, actor_descent.weights[run], distribution, objective, minibatch, len(rows), run, tally
            )
            if tally.stopped[run]:
                break
            norm, _ = step_run(actor_descent, run, actor.gradient)
            tally.sums[run, GRADIENT_NORM] += norm
            _critic_gradient(critic, critic_descent.weights[run], minibatch, len(rows))
            step_run(critic_descent, run, critic.gradient)


@inlined
def _policy_gradient(
    actor: _Learner,
    weights: np.ndarray,
    distribution: _Distribution,
    objective: Objective,
    minibatch: Any,
    size: int,
    run: int,
    tally: Tally,
) -> None:
    """Leaves the gradient of the first `size` steps in `actor.gradient`, and tallies them."""
    _, log_ratio, credit, log_std_gradient = distribution
    loss = approximate_kl = clip_fraction = entropy = 0.0
    start_backward(actor.layers, weights, actor.gradient, actor.scratch)
    log_std_gradient[:] = 0
    for first in range(0, size, TILE):
        tile = slice(first, min(first + TILE, size))
        inputs, actions, rows = minibatch.inputs[tile], minibatch.actions[tile], tile.stop - first
        forward_rows(actor.layers, weights, inputs, actor.outputs, actor.scratch)
        _forbid(minibatch.forbidden[tile], actor.outputs)

        for t, old_log_probability in enumerate(minibatch.log_probability[tile]):
            log_ratio[t] = -old_log_probability
            credit[t, 0] = 0
        _differentiate(actor, weights, distribution, actions, 0.0)  # with no credit, this only adds log π
        figures = clipped_objective(log_ratio[:rows], minibatch.advantages[tile], objective.clip[run], size, credit)
        loss += figures[0]
        approximate_kl += figures[1]
        clip_fraction += figures[2]

        entropy += _differentiate(actor, weights, distribution, actions, objective.entropy_weight[run] / size)
        backward_rows(actor.layers, weights, inputs, actor.output_gradient[:rows], actor.gradient, actor.scratch)
    for action in range(len(log_std_gradient)):
        actor.gradient[action] = log_std_gradient[action]
    tally.sums[run, MEAN_ENTROPY] += entropy / size
    tally_minibatch(objective, run, loss, approximate_kl, clip_fraction, tally)


@inlined
def _forbid(forbidden: np.ndarray, outputs: np.ndarray) -> None:
    for k in range(forbidden.shape[1]):
        for t in range(len(forbidden)):
            outputs[t, k] = -np.inf if forbidden[t, k] else outputs[t, k]


@inlined
def _differentiate(
    actor: _Learner, weights: np.ndarray, distribution: _Distribution, actions: np.ndarray, entropy_weight: float
) -> float:
    """Turns the credit into the gradient of the outputs, and adds each log π to `log_ratio`. Returns ΣH."""
    unused = actor.gradient[:0]
    _, entropy = differentiate_steps(
        distribution.factors,
        weights,
        actor.outputs,
        actions,
        0,
        len(actions),
        distribution.credit,
        entropy_weight,
        unused,
        actor.output_gradient,
        distribution.log_std_gradient,
        distribution.log_ratio,
        unused,
    )
    return entropy


@inlined
def _critic_gradient(critic: _Learner, weights: np.ndarray, minibatch: Any, size: int) -> None:
    """Leaves the gradient of the mean of ½ (output - target)² in `critic.gradient`."""
    start_backward(critic.layers, weights, critic.gradient, critic.scratch)
    for first in range(0, size, TILE):
        tile = slice(first, min(first + TILE, size))
        inputs, targets = minibatch.inputs[tile], minibatch.value_targets[tile]
        errors = critic.output_gradient[: len(inputs)]
        forward_rows(critic.layers, weights, inputs, critic.outputs, critic.scratch)
        for t in range(len(inputs)):
            errors[t, 0] = (critic.outputs[t, 0] - targets[t, 0]) / size
        backward_rows(critic.layers, weights, inputs, errors, critic.gradient, critic.scratch)


@inlined
def _prefetch(steps: Any, rows: slice) -> None:
    """The other runs have pushed a run's steps out of the cache, and minibatches read them at random."""
    prefetch(steps.inputs[rows])
    prefetch(steps.actions[rows])
    prefetch(steps.log_probability[rows])
    prefetch(steps.advantages[rows])
    prefetch(steps.value_targets[rows])


@inlined
def _take(steps: Any, rows: np.ndarray, out: Any) -> None:
    """As `Steps.take`, into the first rows of `out`. In short loops, more of the cache misses overlap."""
    _take_rows(steps.inputs, rows, out.inputs)
    _take_rows(steps.actions, rows, out.actions)
    _take_rows(steps.forbidden, rows, out.forbidden)
    for t in range(len(rows)):
        row = np.uint64(rows[t])
        out.log_probability[t] = steps.log_probability[row]
        out.advantages[t, 0] = steps.advantages[row, 0]
        out.value_targets[t, 0] = steps.value_targets[row, 0]


@subroutine
def _take_rows(source: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    if source.shape[1] <= _FEW_COLUMNS:
        for column in range(source.shape[1]):
            for t in range(len(rows)):
                out[t, column] = source[np.uint64(rows[t]), column]
    else:
        for t in range(len(rows)):
            copy_row(source[np.uint64(rows[t])], out[t])
