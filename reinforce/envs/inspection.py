"""Finds out what an environment offers, by playing it a little with random actions, in a process of its own."""

import dataclasses
import functools
import itertools
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, Literal

import gymnasium as gym

from reinforce.config.settings import EnvSettings
from reinforce.envs import contract, mask_sources
from reinforce.envs.dynamics import CompiledEnv
from reinforce.envs.making import Blueprint, layers
from reinforce.envs.random_play import Step, random_steps
from reinforce.envs.spaces import CATEGORICAL, action_factors, leaves
from reinforce.envs.task import Task
from reinforce.envs.twins import has_twin, twin_of
from reinforce.errors import ContractError, InputError, ReinforceError, user_traceback
from reinforce.generators import seed_globals, seeded
from reinforce.isolation import pulse
from reinforce.isolation.child import Died
from reinforce.isolation.failures import FAILURES
from reinforce.isolation.fingerprint import fingerprint
from reinforce.isolation.shared_state import SharedState
from reinforce.isolation.supervision import isolated, supervisor

# The limits imposed on an environment that has none: where random play ends by itself, and where it does not.
LONGEST_EPISODE = 100_000
ENDLESS_EPISODE = 10_000

_SEEDS_TRIED = 3  # so that a fault of one episode in thousands is not taken for a plain bug
_SEAT_STEPS, _SEAT_EPISODES = 2000, 20
_INTERFERENCE_STEPS, _INTERFERENCE_SECONDS = 200, 1.0

_tasks: dict[bytes, Task] = {}


def inspect(settings: EnvSettings) -> Task:
    key, blueprint = pickle.dumps(settings), Blueprint.of(settings)
    if key not in _tasks or _tasks[key].blueprint.spec != blueprint.spec:  # a notebook may register an id again
        _tasks[key] = _inspect(blueprint)
    return _tasks[key]


def forget_inspections() -> None:
    """Between two commands of a notebook, the user may have changed anything."""
    _tasks.clear()


def _inspect(blueprint: Blueprint) -> Task:
    """Each finding stands even if a later probe hangs or crashes: the runs that meet such a fault will report it."""
    for seed in range(_SEEDS_TRIED):
        found: dict[str, Any] = {}
        try:
            for finding in isolated(functools.partial(_findings, blueprint, seed), trusted=blueprint.is_stock):
                found |= finding
        except Died as death:
            problem = ReinforceError(f"The environment {blueprint.settings.id} {death.what}")
        except ReinforceError as error:
            problem = error
        if found:
            return Task(blueprint, **found)
    raise problem


def _findings(blueprint: Blueprint, seed: int) -> Iterator[dict[str, Any]]:
    """The fields of a Task: first all of them, on the safe side, and then what further play shows."""
    shared = None if blueprint.is_stock else SharedState(blueprint.makers())
    with pulse.running(seed), closing(_make(blueprint, seed)) as env:
        try:
            compiled_as = _compiled_as(blueprint, env)
            if compiled_as and not _are_alike(blueprint, _dynamics_of, count=8):
                compiled_as = None
            task = _first_look(blueprint, env, seed)
        except FAILURES as error:
            raise _explained(blueprint, error) from None
        yield {field.name: getattr(task, field.name) for field in dataclasses.fields(task) if field.name != "blueprint"}
        if task.two_seats and not isinstance(env.unwrapped, CompiledEnv):
            yield {"two_seats": _seats_alternate(task, env)}
        if task.capped:
            yield _time_limit(task, env)
    if compiled_as and not (shared and shared.changed_variables()):
        yield {"compiled_as": compiled_as, "shares_state": None}
        return
    yield {"draws_its_problem": _draws_its_problem(blueprint)}
    if shared and blueprint.settings.together:
        yield {"shares_state": _interference(task, shared)}


def _make(blueprint: Blueprint, seed: int) -> gym.Env[Any, Any]:
    with seeded(seed):
        return blueprint.make(blueprint.time_limit or LONGEST_EPISODE + 1, innermost=contract.Checked)


def _explained(blueprint: Blueprint, error: BaseException) -> BaseException:
    name = blueprint.settings.id
    if isinstance(error, ContractError):
        return InputError(f"The environment {name} {error}")
    if isinstance(error, ReinforceError) or supervisor().in_process:
        return error
    return ReinforceError(f"The environment {name} fails at once:\n{user_traceback(error)}")


def _first_look(blueprint: Blueprint, env: gym.Env[Any, Any], seed: int) -> Task:
    """The task as its spaces and its first steps show it."""
    settings, own = blueprint.settings, env.unwrapped
    if not all(isinstance(getattr(env, name, None), gym.Space) for name in ("observation_space", "action_space")):
        raise ContractError(f"needs an observation_space and an action_space from gymnasium.spaces. {contract.SHIMMY}")
    factors = action_factors(env.action_space)
    if not list(leaves(env.observation_space, "observation")) or not len(factors):
        raise ContractError("has an empty observation or action space.")
    steps = random_steps(env, factors, seed, masked=settings.masks)
    info = next(steps).info
    masked = settings.masks and mask_sources.gives_masks(env, info)
    if masked and (factors["kind"] != CATEGORICAL).any():
        raise ContractError(
            f"gives an action mask, which needs Discrete or MultiDiscrete actions. {mask_sources.TURN_OFF}"
        )
    next(steps)
    if blueprint.is_stock:
        shares_state = None
    else:
        shares_state = "failed while it was tested for shared state" if settings.together else "has env.together=false"
    return Task(
        blueprint,
        env.observation_space,
        env.action_space,
        factors,
        max_steps=blueprint.time_limit or LONGEST_EPISODE,
        likely_steps=blueprint.time_limit or ENDLESS_EPISODE,
        mask_source=mask_sources.mask_source(env, info) if masked else None,
        two_seats="seat" in info,
        measures=_measures(env),
        describes=contract.accepts(getattr(own, "describe", None), None),
        influence=getattr(own, "influence", None),
        render_modes=tuple(own.metadata.get("render_modes", ())),
        compiled_as=None,
        draws_its_problem=False,
        shares_state=shares_state,
    )


def _measures(env: gym.Env[Any, Any]) -> dict[str, str | None]:
    """A `measure` without `measures` beside it is a method of the environment's own."""
    own: Any = env.unwrapped
    if not isinstance(getattr(own, "measures", None), Mapping) or not callable(getattr(own, "measure", None)):
        return {}
    if (env.observation_space, env.action_space) != (own.observation_space, own.action_space):
        raise ContractError("measures a policy in its own spaces, which a wrapper has changed. Remove that wrapper.")
    return dict(own.measures)


def _further_steps(task: Task, env: gym.Env[Any, Any]) -> Iterator[Step]:
    """More random steps. They end early at a fault, which may be a rare one that only some runs will meet."""
    with suppress(*FAILURES):
        yield from random_steps(env, task.factors, seed=_SEEDS_TRIED, masked=task.masked)


def _seats_alternate(task: Task, env: gym.Env[Any, Any]) -> bool:
    """A seat that never changes within an episode is some other fact of a single agent."""
    seats: set[str] = set()
    episodes = 0
    for step in itertools.islice(_further_steps(task, env), _SEAT_STEPS):
        if step.ended:
            seats, episodes = set(), episodes + 1
        elif "seat" in step.info:
            seats.add(str(step.info["seat"]))
        if len(seats) > 1 or episodes == _SEAT_EPISODES:
            break
    return len(seats) > 1


def _time_limit(task: Task, env: gym.Env[Any, Any]) -> dict[str, int]:
    for length, step in enumerate(_further_steps(task, env)):
        if length > LONGEST_EPISODE:
            return {"max_steps": ENDLESS_EPISODE}
        if step.ended:
            return {"likely_steps": max(length, ENDLESS_EPISODE)}
    return {}


def _compiled_as(blueprint: Blueprint, env: gym.Env[Any, Any]) -> Literal["twin", "dynamics"] | None:
    settings, own = blueprint.settings, env.unwrapped
    *wrappers, _ = map(type, layers(env))
    is_bare = wrappers == [gym.wrappers.TimeLimit, contract.Checked]
    if not settings.compiled or not is_bare:
        return None
    if isinstance(own, CompiledEnv):
        keeps_the_rules = type(own).step is CompiledEnv.step and type(own).reset is CompiledEnv.reset
        return "dynamics" if keeps_the_rules and (settings.masks or not own.masked) else None
    return "twin" if blueprint.is_stock and has_twin(own, blueprint.spec.kwargs | settings.kwargs) else None


def _dynamics_of(env: gym.Env[Any, Any]) -> Any:
    """Compiled runs share these, so they must not be drawn anew for each instance, as a random map is."""
    own = env.unwrapped
    return own.dynamics if isinstance(own, CompiledEnv) else twin_of(own)


def _draws_its_problem(blueprint: Blueprint) -> bool:
    try:
        with pulse.running(pulse.ANY_RUN):
            return not _are_alike(blueprint, lambda env: env, count=3)
    except FAILURES:  # with another seed, it could be made
        return True


def _are_alike(blueprint: Blueprint, part: Callable[[gym.Env[Any, Any]], Any], count: int) -> bool:
    """Whether this part is the same in new instances."""
    fingerprints = set()
    for seed in range(count):
        with closing(_make(blueprint, seed)) as env:
            fingerprints.add(fingerprint(part(env)))
        if len(fingerprints) > 1:
            return False
    return True


def _interference(task: Task, shared: SharedState) -> str | None:
    """Python's variables are watched all through training. A C library's show only in how instances disturb another."""
    if changed := shared.changed_variables():
        return f"may change {next(iter(changed))}"
    seed_globals(0)
    shared = SharedState(task.blueprint.makers())
    deadline = time.monotonic() + _INTERFERENCE_SECONDS
    with pulse.running(0):
        with closing(_make(task.blueprint, 0)) as env:
            steps = itertools.islice(_further_steps(task, env), _INTERFERENCE_STEPS)
            alone = [step.outcome for step in itertools.takewhile(lambda _: time.monotonic() < deadline, steps)]
        if change := shared.first_change():
            return change
        try:
            with closing(_make(task.blueprint, 0)) as env, closing(_make(task.blueprint, 1)) as neighbour:
                pairs = zip(
                    _further_steps(task, env), random_steps(neighbour, task.factors, 1, task.masked), strict=False
                )
                together = [step.outcome for step, _ in itertools.islice(pairs, len(alone))]
        except FAILURES:
            return task.shares_state
    return shared.first_change() if together == alone else "plays otherwise beside another instance"
