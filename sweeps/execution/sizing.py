"""How many runs train together."""

import math
from collections.abc import Sequence
from typing import TypeVar

from reinforce.errors import InputError
from reinforce.training.trainer import Trainer

T = TypeVar("T")

CHUNK_BYTES = 2**29  # the memory planned for one worker's runs
RUN_BYTES = 2**34  # a run that is sure to need more is refused
_CHUNK_STATE_BYTES = 2**24  # larger states fall out of the CPU's caches
_CHUNK_PRODUCTS = 2e10  # multiplications in one update; a kernel cannot be interrupted
_MOST_GYMNASIUM_RUNS = 64  # of a chunk whose environments Python steps


def chunk_limit(trainer: Trainer) -> int:
    rollout = trainer.rollout
    least_bytes = 3 * (trainer.state_bytes + rollout.steps_per_run(1) * rollout.widths.step_bytes)
    if least_bytes > RUN_BYTES:
        raise InputError(
            f"One run would need {least_bytes / 2**30:,.0f} GiB, and the limit is {RUN_BYTES // 2**30} GiB. "
            "Lower the episodes or steps of an update, or the size of the replay memory."
        )
    by_time = _CHUNK_PRODUCTS / (trainer.policy.network.size * rollout.steps_per_run(trainer.task.likely_steps))
    by_memory = CHUNK_BYTES / trainer.bytes_per_run
    by_cache = _CHUNK_STATE_BYTES / trainer.state_bytes
    by_gain = trainer.policy.network.most_runs if trainer.compiled else _MOST_GYMNASIUM_RUNS
    return max(1, int(min(by_time, by_memory, by_cache, by_gain)))


def split(runs: Sequence[T], slots: int, limit: int) -> list[Sequence[T]]:
    """Into chunks of about equal size, that fill the slots a whole number of times.

    Neighbours are seeds of one trial, which cost alike, so they go to different chunks of the same round.
    """
    rounds = math.ceil(len(runs) / (slots * limit))
    per_round = math.ceil(len(runs) / rounds)
    blocks = [runs[start : start + per_round] for start in range(0, len(runs), per_round)]
    return [block[slot::slots] for block in blocks for slot in range(min(slots, len(block)))]
