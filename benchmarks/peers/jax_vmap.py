"""Peer: REINFORCE in the PureJaxRL style (gymnax, jit, scan, vmap over runs).

usage: jax_vmap.py RUNS good|mixed [HIDDEN...]; prints one JSON line. Only steps inside an episode count.
good: gamma 0.99, lr 0.003. mixed: an 8 x 8 grid over gamma in [0.01, 0.99] and lr in [1e-4, 0.1], repeated.
"""

import json
import sys
import time
from itertools import pairwise

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import optax

RUNS, KIND, HIDDEN = int(sys.argv[1]), sys.argv[2], [int(h) for h in sys.argv[3:]] or [64]
CAP, EPISODES = 200, 300
env, env_params = gymnax.make("CartPole-v1")
env_params = env_params.replace(max_steps_in_episode=CAP)
adam = optax.scale_by_adam()


def logits(layers, x):
    for w, b in layers[:-1]:
        x = jax.nn.relu(x @ w + b)
    return x @ layers[-1][0] + layers[-1][1]


def train(key, gamma, lr):
    sizes, layers = [4, *HIDDEN, 2], []
    for n, m in pairwise(sizes):
        key, a, b = jax.random.split(key, 3)
        layers.append(
            tuple(jax.random.uniform(k, s, minval=-(n**-0.5), maxval=n**-0.5) for k, s in ((a, (n, m)), (b, (m,))))
        )

    def episode(carry, key):
        layers, moments = carry
        reset_key, key = jax.random.split(key)

        def step(carry, noise):
            obs, state, alive = carry
            action = jnp.argmax(logits(layers, obs) + noise)
            new_obs, state, *_ = env.step_env(reset_key, state, action, env_params)
            still = alive & ~env.is_terminal(state, env_params)
            return (jnp.where(still, new_obs, obs), state, still), (obs, action, alive)

        start = (*env.reset_env(reset_key, env_params), jnp.bool_(True))
        _, (obs, actions, alive) = jax.lax.scan(step, start, jax.random.gumbel(key, (CAP, 2)))
        _, to_go = jax.lax.scan(lambda g, r: (r + gamma * g,) * 2, 0.0, alive.astype(float), reverse=True)

        def loss(layers):
            logp = jax.nn.log_softmax(logits(layers, obs))
            return -(jnp.take_along_axis(logp, actions[:, None], 1)[:, 0] * to_go).sum()

        update, moments = adam.update(jax.grad(loss)(layers), moments)
        return (jax.tree.map(lambda p, u: p - lr * u, layers, update), moments), alive.sum()

    return jax.lax.scan(episode, (layers, adam.init(layers)), jax.random.split(key, EPISODES))[1]


if KIND == "good":
    gammas, lrs = np.full(RUNS, 0.99), np.full(RUNS, 0.003)
else:
    grid = np.meshgrid(np.linspace(0.01, 0.99, 8), np.logspace(-4, -1, 8))
    gammas, lrs = (np.resize(axis, RUNS) for axis in grid)
args = jax.random.split(jax.random.key(0), RUNS), jnp.asarray(gammas), jnp.asarray(lrs)
start = time.perf_counter()
compiled = jax.jit(jax.vmap(train)).lower(*args).compile()
compile_seconds, start = time.perf_counter() - start, time.perf_counter()
lengths = np.asarray(compiled(*args))
seconds = time.perf_counter() - start
print(
    json.dumps(
        {
            "compile_seconds": round(compile_seconds, 2),
            "seconds": round(seconds, 3),
            "steps_per_s": round(lengths.sum() / seconds),
            "last20": round(lengths[:, -20:].mean(), 1),
        }
    )
)
