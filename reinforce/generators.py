"""The random generators that belong to a whole process: Python's, NumPy's, numba's and torch's."""

import random
import sys
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, NamedTuple

import numpy as np

SEED_LIMIT = 2**64  # people give smaller seeds, and NumPy draws 128 bits where it is given none
_LIBRARIES = ("random", "numpy", "numba", "torch")
_unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()  # unlike NumPy's, they keep no trace of their seed


class _Generator(NamedTuple):
    seed: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]


def _generators(libraries: Iterable[str] = _LIBRARIES) -> dict[int, _Generator]:
    """The generators of those libraries that are loaded, each under a fixed number of its own."""
    found = {}
    if "random" in libraries:
        found[0] = _Generator(random.seed, random.getstate, random.setstate)
    if "numpy" in libraries:
        found[1] = _Generator(np.random.seed, np.random.get_state, np.random.set_state)
    if "numba" in libraries and (helpers := sys.modules.get("numba._helperlib")):  # `@njit` code has copies of both
        found[2] = _numba_generator(helpers, helpers.rnd_get_py_state_ptr())
        found[3] = _numba_generator(helpers, helpers.rnd_get_np_state_ptr())
    if "torch" in libraries and (torch := getattr(sys.modules.get("torch"), "default_generator", None)):
        found[4] = _Generator(torch.manual_seed, torch.get_state, torch.set_state)
    return found


def _numba_generator(helpers: Any, address: int) -> _Generator:
    return _Generator(
        lambda seed: helpers.rnd_seed(address, seed),
        lambda: helpers.rnd_get_state(address),
        lambda state: helpers.rnd_set_state(address, state),
    )


def seed_globals(seed: int, libraries: Iterable[str] = _LIBRARIES) -> None:
    """Gives each generator another seed, since they share one algorithm and would draw the same numbers."""
    _LateImports.seed = seed
    folded = (seed ^ seed >> 32) & 0xFFFFFFFF
    for index, generator in _generators(libraries).items():
        generator.seed((folded + index * 0x9E3779B9) & 0xFFFFFFFF)


def global_states() -> list[Any]:
    return [generator.get_state() for generator in _generators().values()]


def reseed(generators: Iterable[Any], name: str, seed: int) -> None:
    """Gives each generator a state that follows from `name`, `seed` and its place."""
    for index, generator in enumerate({id(each): each for each in generators}.values()):
        entropy = [seed, zlib.crc32(name.encode()), index]
        if isinstance(generator, random.Random):
            type(generator).setstate(generator, random.Random(str(entropy)).getstate())
        else:
            generator.state = type(generator)(entropy).state


def was_unseeded(value: Any) -> bool:
    """Whether it is a generator that was made with no seed."""
    if isinstance(value, np.random.BitGenerator):
        entropy = getattr(value.seed_seq, "entropy", None)
        return isinstance(entropy, int) and entropy >= SEED_LIMIT
    return isinstance(value, random.Random) and value in _unseeded


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Within the block, all that is drawn follows from this seed. Afterwards the generators are as they were."""
    with ExitStack() as restore:
        for generator in _generators().values():
            restore.callback(generator.set_state, generator.get_state())
        restore.callback(setattr, _LateImports, "seed", _LateImports.seed)
        seed_globals(seed)
        sys.meta_path.insert(0, _LateImports)
        restore.callback(sys.meta_path.remove, _LateImports)
        restore.enter_context(_entropy_from_the_global_generator())
        yield


class _LateImports:
    """Seeds a library that is first imported inside a function, as if it had been loaded all along."""

    seed = 0

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _LIBRARIES else None
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_seed(module: Any) -> None:
            del loader.exec_module
            drawn = random.getstate()  # the import may draw
            execute(module)
            random.setstate(drawn)
            seed_globals(cls.seed, [name])

        loader.exec_module = execute_and_seed
        return spec


@contextmanager
def _entropy_from_the_global_generator() -> Iterator[None]:
    """`default_rng()`, `random.Random()` and Gymnasium's unseeded `np_random` would ask the operating system."""
    numpy_entropy, seed_instance, seed_module = np.random.bit_generator.randbits, random.Random.seed, random.seed  # type: ignore[attr-defined]

    def seed_an_instance(self: random.Random, a: Any = None, version: int = 2) -> None:
        caller = sys._getframe(1).f_back
        if caller and caller.f_globals.get("__name__") == "tempfile":  # or workers would all choose the same names
            return seed_instance(self, a, version)
        seed_instance(self, or_drawn(a), version)
        if a is None:
            _unseeded.add(self)
        else:
            _unseeded.discard(self)

    def or_drawn(seed: Any) -> Any:
        return random.getrandbits(128) if seed is None else seed

    np.random.bit_generator.randbits = random.getrandbits  # type: ignore[attr-defined]
    random.Random.seed = seed_an_instance  # type: ignore[method-assign]
    random.seed = lambda a=None, version=2: seed_module(or_drawn(a), version)
    try:
        yield
    finally:
        np.random.bit_generator.randbits = numpy_entropy  # type: ignore[attr-defined]
        random.Random.seed = seed_instance  # type: ignore[method-assign]
        random.seed = seed_module
