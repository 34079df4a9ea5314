"""Packs episodes that each run has written to its own stretch of a buffer."""

import functools
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from reinforce.compiled.jit import kernel
from reinforce.rollouts.episodes import Episodes


@kernel
def close_gaps(out: Episodes, diverged: np.ndarray) -> None:
    """Moves the runs' rows together, and drops those of runs that diverged.

    On entry the offsets hold counts: each run's steps and episodes, and each episode's end within its run.
    """
    step_room, episode_room = len(out.rewards) // len(diverged), len(out.terminated) // len(diverged)
    for run in range(len(diverged)):
        steps, episodes = (0, 0) if diverged[run] else (out.run_steps[run + 1], out.run_episodes[run + 1])
        step, episode = out.run_steps[run], out.run_episodes[run]
        _move_rows(out.observations, run * step_room, step, steps)
        _move_rows(out.outputs, run * step_room, step, steps)
        _move_rows(out.actions, run * step_room, step, steps)
        _move_rows(out.rewards, run * step_room, step, steps)
        _move_rows(out.terms, run * step_room, step, steps)
        _move_rows(out.seats, run * step_room, step, steps)
        _move_rows(out.terminated, run * episode_room, episode, episodes)
        _move_rows(out.final_observations, run * episode_room, episode, episodes)
        for k in range(1, episodes + 1):
            out.episode_steps[episode + k] = step + out.episode_steps[run * episode_room + k]
        out.run_steps[run + 1], out.run_episodes[run + 1] = step + steps, episode + episodes


@intrinsic
def _move_rows(typing: Any, array: Any, source: Any, target: Any, count: Any) -> Any:
    """array[target : target + count] = array[source : source + count]. numba would allocate, as these may overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = context.make_array(array)(context, builder, arguments[0])
        row_bytes = functools.reduce(builder.mul, cgutils.unpack_tuple(builder, rows.shape)[1:], rows.itemsize)
        source, target = (cgutils.pointer_add(builder, rows.data, builder.mul(at, row_bytes)) for at in arguments[1:3])
        cgutils.raw_memmove(builder, target, source, arguments[3], row_bytes)

    return types.void(array, types.intp, types.intp, types.intp), generate
