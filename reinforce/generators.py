"""The random generators that belong to a whole process: Python's, NumPy's, numba's and torch's."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np


class _Generator(NamedTuple):
    seed: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]


def _generators() -> list[_Generator]:
    """Those of the libraries that are loaded."""
    found = [
        _Generator(random.seed, random.getstate, random.setstate),
        _Generator(np.random.seed, np.random.get_state, np.random.set_state),
    ]
    if helpers := sys.modules.get("numba._helperlib"):  # `@njit` code has its own copy of both
        found += [_numba_generator(helpers, helpers.rnd_get_py_state_ptr())]
        found += [_numba_generator(helpers, helpers.rnd_get_np_state_ptr())]
    if torch := getattr(sys.modules.get("torch"), "default_generator", None):
        found += [_Generator(torch.manual_seed, torch.get_state, torch.set_state)]
    return found


def _numba_generator(helpers: Any, address: int) -> _Generator:
    return _Generator(
        lambda seed: helpers.rnd_seed(address, seed),
        lambda: helpers.rnd_get_state(address),
        lambda state: helpers.rnd_set_state(address, state),
    )


def seed_globals(seed: int) -> None:
    """Each gets another seed, since they share one algorithm and would draw the same numbers."""
    folded = (seed ^ seed >> 32) & 0xFFFFFFFF
    for index, generator in enumerate(_generators()):
        generator.seed((folded + index * 0x9E3779B9) & 0xFFFFFFFF)


def global_states() -> list[Any]:
    return [generator.get_state() for generator in _generators()]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Within the block, all that is drawn follows from this seed. Afterwards the generators are as they were."""
    with ExitStack() as restore:
        for generator in _generators():
            restore.callback(generator.set_state, generator.get_state())
        seed_globals(seed)
        restore.enter_context(_entropy_from_the_global_generator())
        yield


@contextmanager
def _entropy_from_the_global_generator() -> Iterator[None]:
    """`default_rng()`, `random.Random()` and Gymnasium's unseeded `np_random` would ask the operating system."""
    numpy_entropy, seed_instance, seed_module = np.random.bit_generator.randbits, random.Random.seed, random.seed  # type: ignore[attr-defined]

    def or_drawn(seed: Any) -> Any:
        return random.getrandbits(128) if seed is None else seed

    np.random.bit_generator.randbits = random.getrandbits  # type: ignore[attr-defined]
    random.Random.seed = lambda self, a=None, version=2: seed_instance(self, or_drawn(a), version)  # type: ignore[method-assign]
    random.seed = lambda a=None, version=2: seed_module(or_drawn(a), version)
    try:
        yield
    finally:
        np.random.bit_generator.randbits = numpy_entropy  # type: ignore[attr-defined]
        random.Random.seed = seed_instance  # type: ignore[method-assign]
        random.seed = seed_module
