"""Packs episodes that each run has written to its own stretch of a buffer."""

import functools
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from reinforce.compiled.jit import inlined, kernel
from reinforce.rollouts.episodes import Episodes


@inlined
def rooms(buffer: Episodes) -> tuple[int, int]:
    """The steps and the episodes that each stretch has room for."""
    runs = len(buffer.run_steps) - 1
    return len(buffer.rewards) // runs, len(buffer.terminated) // runs


@kernel
def close_gaps(out: Episodes, diverged: np.ndarray) -> None:
    """Moves the runs' rows together, and drops those of runs that diverged.

    On entry the offsets hold counts: each run's steps and episodes, and each episode's end within its run.
    """
    step_room, episode_room = rooms(out)
    for run in range(len(diverged)):
        steps, episodes = (0, 0) if diverged[run] else (out.run_steps[run + 1], out.run_episodes[run + 1])
        step, episode = out.run_steps[run], out.run_episodes[run]
        _copy_steps(out, run * step_room, out, step, steps)
        _copy_ends(out, run * episode_room, out, episode, episodes)
        for k in range(1, episodes + 1):
            out.episode_steps[episode + k] = step + out.episode_steps[run * episode_room + k]
        out.run_steps[run + 1], out.run_episodes[run + 1] = step + steps, episode + episodes


@inlined
def append_episode(source: Episodes, index: int, out: Episodes, run: int) -> bool:
    """Copies the one episode of a stretch of `source` to the end of a run's stretch. False if that has no room."""
    step_room, episode_room = rooms(out)
    first, steps = index * rooms(source)[0], source.run_steps[index + 1]
    if out.run_steps[run + 1] + steps > step_room:
        return False
    episode = run * episode_room + out.run_episodes[run + 1]
    _copy_steps(source, first, out, run * step_room + out.run_steps[run + 1], steps)
    _copy_ends(source, index, out, episode, 1)
    out.run_steps[run + 1] += steps
    out.run_episodes[run + 1] += 1
    out.episode_steps[episode + 1] = out.run_steps[run + 1]
    return True


@inlined
def _copy_steps(source: Episodes, first: int, target: Episodes, at: int, count: int) -> None:
    _copy_rows(source.observations, first, target.observations, at, count)
    _copy_rows(source.outputs, first, target.outputs, at, count)
    _copy_rows(source.actions, first, target.actions, at, count)
    _copy_rows(source.rewards, first, target.rewards, at, count)
    _copy_rows(source.terms, first, target.terms, at, count)
    _copy_rows(source.seats, first, target.seats, at, count)


@inlined
def _copy_ends(source: Episodes, first: int, target: Episodes, at: int, count: int) -> None:
    _copy_rows(source.terminated, first, target.terminated, at, count)
    _copy_rows(source.final_observations, first, target.final_observations, at, count)


@intrinsic
def _copy_rows(typing: Any, source: Any, first: Any, target: Any, at: Any, count: Any) -> Any:
    """target[at : at + count] = source[first : first + count]. numba would allocate, as these may overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        read, written = (context.make_array(source)(context, builder, arguments[index]) for index in (0, 2))
        row_bytes = functools.reduce(builder.mul, cgutils.unpack_tuple(builder, read.shape)[1:], read.itemsize)
        origin = cgutils.pointer_add(builder, read.data, builder.mul(arguments[1], row_bytes))
        destination = cgutils.pointer_add(builder, written.data, builder.mul(arguments[3], row_bytes))
        cgutils.raw_memmove(builder, destination, origin, arguments[4], row_bytes)

    return types.void(source, types.intp, source, types.intp, types.intp), generate
