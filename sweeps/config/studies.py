"""The methods that a command compares, and the checks that keep the comparison fair."""

import logging
import math
from typing import Any

from reinforce.config.schema import Flat, number, spell
from reinforce.config.settings import Settings
from reinforce.errors import InputError, suggest
from sweeps.config.arm import Arm
from sweeps.config.keys import SPACE
from sweeps.config.options import OPTIONS, SCORING
from sweeps.config.request import Request
from sweeps.config.space import Choice, Space, corners

log = logging.getLogger(__name__)

_MOST_ARMS = 256
_TASK_KEYS = ("env.max_steps", "env.kwargs", "env.test_kwargs", "env.wrappers")
_REFERENCES = "sweep.reference_scores"


def fixings(request: Request) -> list[Flat]:
    """Each combination of the compared keys' values. The environment varies slowest."""
    for key in request.compared:
        listed = request.searched.get(key)
        if not isinstance(listed, Choice) or listed.size < 2:
            raise InputError(f"sweep.compare={key} needs two or more values to compare. List them, as in {key}=a,b.")
    keys = sorted(dict.fromkeys(["algorithm", *request.compared]), key=lambda key: key != "env")
    lists: Space = {key: request.searched[key] for key in keys if key in request.searched}
    if math.prod(listed.size or 1 for listed in lists.values()) > _MOST_ARMS:
        raise InputError(f"The lists of {', '.join(lists)} make over {_MOST_ARMS} combinations, which is the limit.")
    return list(corners(lists))


def require_comparable(arms: list[Arm]) -> None:
    """On each environment, all methods must have the same task and the same budget, unless those are compared."""
    compared = {key for arm in arms for key in arm.fixed}
    if not any(arm.suite or "env" in arm.fixed for arm in arms):
        _require_one_id([settings for arm in arms for settings in arm.structures()])
    for rivals in _by_environment(arms).values():
        _require_one_id(rivals)
        has_algorithms = len({settings.algorithm.name for settings in rivals}) > 1
        if len(rivals) > 1 and (has_algorithms or "algorithm" in compared) and not all(each.steps for each in rivals):
            raise InputError("Algorithms are compared at equal environment steps. Give a budget such as steps=100000.")
        for key in (*_TASK_KEYS, "steps", "episodes"):
            values = dict.fromkeys(spell(settings.flat.get(key)) for settings in rivals)
            is_compared = any(f"{other}.".startswith(f"{key}.") for other in compared)
            if len(values) > 1 and not is_compared:
                raise InputError(
                    f"The compared methods differ in {key} ({' and '.join(values)}), which is not fair. "
                    f"Give them all the same, with {key}=VALUE."
                )


def require_one_objective(request: Request, arms: list[Arm]) -> None:
    places = [arm.fixed | {"env": env} for arm in arms for env in arm.suite] or [arm.fixed for arm in arms]
    composed = [OPTIONS.defaults | request.composed(request.first_presets() | place) for place in places]
    for key in SCORING:
        if len(values := dict.fromkeys(spell(each[key]) for each in composed)) > 1:
            raise InputError(
                f"The listed presets differ in {key} ({' and '.join(values)}), but a study has one. Give {key}=VALUE."
            )


def warn_of_searched_definitions(request: Request, arms: list[Arm]) -> None:
    """A preset pins nothing, so a value by which an experiment differs from its rivals may be searched over."""
    for arm in arms:
        if "experiment" not in arm.fixed:
            continue
        presets = request.first_presets() | arm.fixed
        own, plain = request.composed(presets), request.composed(presets | {"experiment": None})
        for key in arm.space:
            if own.get(key) != plain.get(key) and key not in request.searched:
                log.warning(
                    "%s is searched, although experiment=%s sets it. To keep it, give that preset %s: null.",
                    key,
                    arm.fixed["experiment"],
                    SPACE + key,
                )


def reference_scores(request: Request, arms: list[Arm], given: dict[str, Any]) -> dict[str, float]:
    """The given scores, under the listed names. The user may also name an environment by its id or its class."""
    listed = request.environments
    names: dict[str, str] = {}
    if listed:
        for env, (settings, *_) in _by_environment(arms).items():
            names |= {alias.lower(): env for alias in (settings.env.id, settings.env.id.rpartition(":")[2])}
    names |= {env.lower(): env for env in listed}
    is_typed = any(key.startswith(_REFERENCES) for key in request.typed)
    scores = {}
    for name, score in given.items():
        if known := names.get(str(name).lower()):
            scores[known] = number().check(f"{_REFERENCES}.{name}", score)
        elif is_typed and not listed:
            raise InputError(f"{_REFERENCES} has no effect on one environment. List several, as in env=a,b.")
        elif listed and (is_typed or "env" not in request.typed):  # a file may know of more than are typed
            raise InputError(f"{_REFERENCES}.{name}: env lists {', '.join(listed)}.{suggest(str(name), listed)}")
    return scores


def _by_environment(arms: list[Arm]) -> dict[str, list[Settings]]:
    """A setting of each arm that trains there. A lone environment has an empty name."""
    found: dict[str, list[Settings]] = {}
    for arm in arms:
        for env in arm.suite or [arm.fixed.get("env", "")]:
            found.setdefault(env, []).append(arm.first_settings(env))
    return found


def _require_one_id(settings: list[Settings]) -> None:
    if len(ids := dict.fromkeys(each.env.id for each in settings)) > 1:
        raise InputError(
            f"These presets train on {' and '.join(ids)}, whose returns are on different scales. "
            "Name one environment for all, or list them as env=a,b."
        )
