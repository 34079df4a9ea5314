"""The distribution of an action: a product of independent factors, each read from some of the network's outputs.

    factor        outputs   log π(a)                             ∂ log π / ∂ output
    categorical   logits z  z_a - logsumexp(z)                   [k = a] - p_k
    Bernoulli     logit z   a z - softplus(z)                    a - p
    Gaussian      mean m    -(a - m)² / 2s² - log s - log √2π    (a - m) / s²

A masked choice has the logit -inf. A Gaussian's log s is a column of the run's weights, the same in every state.
An action is one float32 a factor: the index of a choice, or a real number that `to_environment` scales and clips.
"""

import math

import numpy as np

from reinforce.compiled.jit import inlined, kernel
from reinforce.compiled.streams import normal, uniform
from reinforce.envs import spaces  # as a module, so that an edit to its constants recompiles these kernels

_LARGEST_ACTION = 1e12  # a larger one counts as divergence; sent on, it would overflow and look like an environment bug
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_LOG_NEGLIGIBLE = np.float32(-60.0)  # rarer choices count as impossible, which keeps slow denormals out of gradients


@inlined
def _largest(logits: np.ndarray) -> np.float32:
    largest = logits[0]
    for k in range(1, len(logits)):
        largest = max(largest, logits[k])
    return largest


@inlined
def _odds(shifted_logit: np.float32) -> np.float32:
    return np.float32(math.exp(shifted_logit)) if shifted_logit > _LOG_NEGLIGIBLE else np.float32(0.0)


@inlined
def _choose(logits: np.ndarray, greedy: bool, stream: np.ndarray, cumulative: np.ndarray) -> int:
    largest = _largest(logits)
    if greedy:
        for k in range(len(logits)):
            if logits[k] == largest:
                return k
    mass = np.float32(0.0)
    for k in range(len(logits)):
        mass += _odds(logits[k] - largest)
        cumulative[k] = mass
    drawn = uniform(stream, 0.0, 1.0) * mass
    choice = 0  # counts the cumulative masses that the draw has passed, with no branch to mispredict
    for k in range(len(logits) - 1):
        choice += cumulative[k] <= drawn
    return choice


@inlined
def sample(
    factors: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
    mask: np.ndarray,
    greedy: bool,
    stream: np.ndarray,
    action: np.ndarray,
    scratch: np.ndarray,
) -> bool:
    """Masks one step's outputs and draws its action. False means that the policy has diverged."""
    finite = True
    for k in range(len(outputs)):
        finite &= math.isfinite(outputs[k])
    for k in range(len(mask)):
        outputs[k] = outputs[k] if mask[k] else -np.inf
    if not finite:
        return False
    for index in range(len(factors)):
        factor = factors[index]
        at = np.uint64(factor.first_output)
        if factor.kind == spaces.BERNOULLI or (factor.kind == spaces.CATEGORICAL and factor.outputs == 2):
            # P(logit > logistic noise) = sigmoid(logit). The CPU can draw the noise before the outputs are ready.
            drawn = 0.5 if greedy else uniform(stream, 2.0**-53, 1.0 - 2.0**-53)
            noise = math.log(np.float32(drawn / (1.0 - drawn)))
            logit = outputs[at] if factor.kind == spaces.BERNOULLI else outputs[at + np.uint64(1)] - outputs[at]
            action[index] = np.float32(1.0) if logit > noise else np.float32(0.0)
        elif factor.kind == spaces.CATEGORICAL:
            action[index] = _choose(outputs[at : at + np.uint64(factor.outputs)], greedy, stream, scratch)
        elif factor.kind == spaces.UNIFORM:
            action[index] = uniform(stream, -1.0, 1.0)
        else:
            noise = 0.0 if greedy else math.exp(weights[factor.log_std_at]) * normal(stream)
            if factor.kind == spaces.SQUASHED:
                action[index] = min(max(math.tanh(outputs[at]) + noise, -1.0), 1.0)
            else:
                action[index] = outputs[at] + noise
            finite &= abs(action[index]) < _LARGEST_ACTION
    return finite


@inlined
def to_environment(factors: np.ndarray, action: np.ndarray, command: np.ndarray) -> None:
    """The action in the environment's own units and bounds."""
    for index in range(len(factors)):
        factor = factors[index]
        command[index] = min(max(factor.center + factor.scale * action[index], factor.low), factor.high)


@kernel
def differentiate(
    factors: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
    actions: np.ndarray,
    offsets: np.ndarray,
    credit: np.ndarray,
    entropy_weight: np.ndarray,
    entropy_slope: np.ndarray,
    output_gradient: np.ndarray,
    log_std_gradient: np.ndarray,
    log_probability: np.ndarray,
    step_entropy: np.ndarray,
    losses: np.ndarray,
    entropies: np.ndarray,
) -> None:
    """Differentiates each run's loss, -Σ_t (credit_t log π(a_t) + (entropy_weight - entropy_slope_t) H(π_t)).

    `credit` has one column, or one for each factor. Each step's log π and H are added to `log_probability` and
    `step_entropy`, and each run's loss and ΣH go to `losses` and `entropies`. `entropy_slope` and `step_entropy` may be
    empty.
    """
    for run in range(len(weights)):
        losses[run], entropies[run] = differentiate_steps(
            factors,
            weights[run],
            outputs,
            actions,
            offsets[run],
            offsets[run + 1],
            credit,
            entropy_weight[run],
            entropy_slope,
            output_gradient,
            log_std_gradient[run],
            log_probability,
            step_entropy,
        )


@inlined
def differentiate_steps(
    factors: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
    actions: np.ndarray,
    first: int,
    end: int,
    credit: np.ndarray,
    entropy_weight: float,
    entropy_slope: np.ndarray,
    output_gradient: np.ndarray,
    log_std_gradient: np.ndarray,
    log_probability: np.ndarray,
    step_entropy: np.ndarray,
) -> tuple[float, float]:
    """The same for one run's steps from `first` to `end`. Adds to `log_std_gradient`, and returns the loss and ΣH."""
    run_bonus = np.float32(entropy_weight)
    steps = range(np.uint64(first), np.uint64(end))
    loss = total_entropy = 0.0
    for index in range(len(factors)):
        factor = factors[index]
        column = np.uint64(min(index, credit.shape[1] - 1))
        kind, at, size = factor.kind, np.uint64(factor.first_output), np.uint64(factor.outputs)
        log_std = weights[factor.log_std_at] if kind == spaces.GAUSSIAN else 0.0
        inverse_std = math.exp(-log_std)
        log_std_slope = 0.0
        for t in steps:
            action, weight = actions[t, index], credit[t, column]
            bonus = run_bonus - entropy_slope[t] if len(entropy_slope) else run_bonus
            if kind == spaces.GAUSSIAN:
                z = (action - outputs[t, at]) * inverse_std
                log_pi = -0.5 * z * z - log_std - _LOG_ROOT_TWO_PI
                entropy = 0.5 + log_std + _LOG_ROOT_TWO_PI
                output_gradient[t, at] = -weight * z * inverse_std
                log_std_slope -= weight * (z * z - 1.0) + bonus
            elif kind == spaces.BERNOULLI:
                log_pi, entropy, output_gradient[t, at] = _binary(outputs[t, at], action, weight, bonus)
            elif size == 2:  # a Bernoulli on the logits' difference, at half the cost of a softmax
                second = at + np.uint64(1)
                log_pi, entropy, slope = _binary(outputs[t, second] - outputs[t, at], action, weight, bonus)
                output_gradient[t, at], output_gradient[t, second] = -slope, slope
            else:
                logits, gradient = outputs[t, at : at + size], output_gradient[t, at : at + size]
                log_pi, entropy = _categorical(logits, int(action), weight, bonus, gradient)
            log_probability[t] += log_pi
            if len(step_entropy):
                step_entropy[t] += entropy
            loss -= weight * log_pi + bonus * entropy
            total_entropy += entropy
        if kind == spaces.GAUSSIAN and factor.learns_std:
            log_std_gradient[factor.log_std_at] += log_std_slope
    return loss, total_entropy


@inlined
def _categorical(
    logits: np.ndarray, action: int, weight: np.float32, bonus: np.float32, gradient: np.ndarray
) -> tuple[float, float]:
    """Returns log π and the entropy H, and writes the loss's gradient in the logits."""
    largest = _largest(logits)
    mass = expected_logit = np.float32(0.0)
    for k in range(len(logits)):
        gradient[k] = _odds(logits[k] - largest)
        mass += gradient[k]
        expected_logit += gradient[k] * max(logits[k] - largest, _LOG_NEGLIGIBLE)
    log_mass = math.log(mass)
    inverse_mass = np.float32(1.0) / mass
    expected_logit *= inverse_mass
    for k in range(len(logits)):
        centered_logit = max(logits[k] - largest, _LOG_NEGLIGIBLE) - expected_logit  # log p_k + H
        probability = gradient[k] * inverse_mass
        gradient[k] = weight * (probability - np.float32(k == action)) + bonus * probability * centered_logit
    return float(logits[action] - largest - log_mass), float(log_mass - expected_logit)


@inlined
def _binary(logit: np.float32, action: float, weight: np.float32, bonus: np.float32) -> tuple[float, float, float]:
    """log π, H and the loss's slope, from the odds of the less likely choice so that neither tail loses accuracy."""
    margin = min(abs(logit), -_LOG_NEGLIGIBLE)
    sign = math.copysign(np.float32(1.0), logit)
    odds = _odds(-margin)
    log_mass = math.log(np.float32(1.0) + odds)
    rare = odds / (np.float32(1.0) + odds)  # the probability of the less likely choice
    took_rare = abs(action - np.float32(0.5) * (np.float32(1.0) + sign))  # 0 or 1, with no branch to mispredict
    slope = sign * (weight * (took_rare - rare) + bonus * margin * rare * (np.float32(1.0) - rare))
    return float(-log_mass - took_rare * margin), float(log_mass + rare * margin), float(slope)


def parameters(factors: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Outputs as a person reads them: the probability of each choice, or a real action's mean in its own units."""
    readable = outputs.astype(np.float64)
    for factor in factors[factors["kind"] == spaces.CATEGORICAL]:
        logits = readable[:, factor["first_output"] :][:, : factor["outputs"]]
        logits[:] = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    flags = factors[factors["kind"] == spaces.BERNOULLI]["first_output"]
    readable[:, flags] = np.exp(-np.logaddexp(0, -readable[:, flags]))
    reals = factors[factors["kind"] >= spaces.GAUSSIAN]
    means = readable[:, reals["first_output"]]
    means = np.where(reals["kind"] == spaces.SQUASHED, np.tanh(means), means)
    readable[:, reals["first_output"]] = reals["center"] + reals["scale"] * means
    return readable
