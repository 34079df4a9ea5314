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

CATEGORICAL, BERNOULLI, GAUSSIAN = range(3)
SQUASHED = 3  # DDPG's exploration: tanh(output) plus Gaussian noise, clipped to [-1, 1]
UNIFORM = 4  # the random policy's bounded real action

FACTOR = np.dtype(
    [(name, np.int64) for name in ("kind", "first_output", "outputs", "spread_at", "learns_spread")]
    + [(name, np.float64) for name in ("center", "scale", "low", "high")]
)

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
    drawn, choice = uniform(stream, 0.0, 1.0) * mass, 0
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
    for index in range(len(factors) if finite else 0):
        factor = factors[index]
        own = outputs[factor.first_output : factor.first_output + factor.outputs]
        if factor.kind == CATEGORICAL:
            action[index] = _choose(own, greedy, stream, scratch)
        elif factor.kind == BERNOULLI:
            action[index] = (0.5 if greedy else uniform(stream, 0.0, 1.0)) * (1.0 + math.exp(-own[0])) < 1.0
        elif factor.kind == UNIFORM:
            action[index] = uniform(stream, -1.0, 1.0)
        else:
            noise = 0.0 if greedy else math.exp(weights[factor.spread_at]) * normal(stream)
            action[index] = own[0] + noise if factor.kind == GAUSSIAN else min(max(math.tanh(own[0]) + noise, -1), 1)
            finite &= math.isfinite(action[index])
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
    output_gradient: np.ndarray,
    spread_gradient: np.ndarray,
    log_probability: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Differentiates each run's loss, -Σ_t (credit_t log π(a_t) + entropy_weight H(π_t)).

    `credit` has one column, or one for each factor. Also writes each step's log π, and each run's (loss, ΣH) to `sums`.
    """
    for run in range(len(weights)):
        bonus = np.float32(entropy_weight[run])
        loss = entropies = 0.0
        for t in range(offsets[run], offsets[run + 1]):
            log_probability[t] = 0.0
            for index in range(len(factors)):
                factor = factors[index]
                first, end = factor.first_output, factor.first_output + factor.outputs
                own, gradient = outputs[t, first:end], output_gradient[t, first:end]
                action, weight = actions[t, index], credit[t, min(index, credit.shape[1] - 1)]
                if factor.kind == CATEGORICAL:
                    log_pi, entropy = _categorical(own, int(action), weight, bonus, gradient)
                elif factor.kind == BERNOULLI:
                    log_pi, entropy = _bernoulli(own[0], action, weight, bonus, gradient)
                else:
                    log_spread = weights[run, factor.spread_at]
                    precision = math.exp(-log_spread)
                    z = (action - own[0]) * precision
                    log_pi, entropy = -0.5 * z * z - log_spread - _LOG_ROOT_TWO_PI, 0.5 + log_spread + _LOG_ROOT_TWO_PI
                    gradient[0] = -weight * z * precision
                    if factor.learns_spread:
                        spread_gradient[run, factor.spread_at] -= weight * (z * z - 1.0) + bonus
                log_probability[t] += log_pi
                loss -= weight * log_pi + bonus * entropy
                entropies += entropy
        sums[0, run], sums[1, run] = loss, entropies


@inlined
def _categorical(
    logits: np.ndarray, action: int, weight: np.float32, bonus: np.float32, gradient: np.ndarray
) -> tuple[float, float]:
    largest = _largest(logits)
    mass = expected_logit = np.float32(0.0)
    for k in range(len(logits)):
        gradient[k] = _odds(logits[k] - largest)
        mass += gradient[k]
        expected_logit += gradient[k] * max(logits[k] - largest, _LOG_NEGLIGIBLE)
    log_mass, share = math.log(mass), np.float32(1.0) / mass
    expected_logit *= share
    for k in range(len(logits)):
        surprise = max(logits[k] - largest, _LOG_NEGLIGIBLE) - expected_logit  # log p_k + H
        probability = gradient[k] * share
        gradient[k] = weight * (probability - np.float32(k == action)) + bonus * probability * surprise
    return float(logits[action] - largest - log_mass), float(log_mass - expected_logit)


@inlined
def _bernoulli(logit: float, action: float, weight: float, bonus: float, gradient: np.ndarray) -> tuple[float, float]:
    softplus = max(logit, 0.0) + math.log1p(math.exp(-abs(logit)))
    probability = math.exp(logit - softplus)
    gradient[0] = weight * (probability - action) + bonus * logit * probability * (1.0 - probability)
    return action * logit - softplus, softplus - probability * logit


def parameters(factors: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Outputs as a person reads them: the probability of each choice, or a real action's mean in its own units."""
    readable = outputs.astype(np.float64)
    for factor in factors[factors["kind"] == CATEGORICAL]:
        logits = readable[:, factor["first_output"] :][:, : factor["outputs"]]
        logits[:] = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    flags = factors[factors["kind"] == BERNOULLI]["first_output"]
    readable[:, flags] = np.exp(-np.logaddexp(0, -readable[:, flags]))
    reals = factors[factors["kind"] >= GAUSSIAN]
    means = readable[:, reals["first_output"]]
    means = np.where(reals["kind"] == SQUASHED, np.tanh(means), means)
    readable[:, reals["first_output"]] = reals["center"] + reals["scale"] * means
    return readable
