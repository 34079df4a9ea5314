"""The settings that an explanation measures beside the winner."""

from typing import Any, NamedTuple

import numpy as np

from reinforce.config.schema import Flat, Role, spell
from sweeps.config.arm import Arm
from sweeps.config.space import Choice, Dimension, is_near, key_with_role, units
from sweeps.search.surrogate import Surrogate

_GAMMAS, _MOST_LISTED_GAMMAS = 6, 10
_MOST_LISTED_NUMBERS = 6


class Variant(NamedTuple):
    key: str  # the key in which it is meant to differ from the winner
    params: Flat
    is_profile: bool = False  # its other keys are tuned anew; otherwise they are the winner's


def profile_gammas(arm: Arm, winner: Flat) -> list[float]:
    """Evenly spaced on the scale of the search. The winner's own gamma is in the profile already."""
    key = key_with_role(arm.space, Role.DISCOUNT)
    if key is None or key not in winner:
        return []
    dimension = arm.space[key]
    values = _spaced(dimension, _MOST_LISTED_GAMMAS if isinstance(dimension, Choice) else _GAMMAS)
    return [value for value in values if value != winner[key]]


def ablations_by_key(arm: Arm, winner: Flat, surrogate: Surrogate) -> list[list[Variant]]:
    """The keys that the surrogate expects most of come first, for a budget that cannot pay for all."""
    by_key = []
    for key, dimension in arm.space.items():
        if key in winner:
            changed = (arm.changed(winner, {key: value}) for value in _other_values(dimension, winner[key]))
            by_key.append([Variant(key, params) for params in changed if params is not None])

    def least_expected(variants: list[Variant]) -> float:
        return float(surrogate.mean(np.array([units(arm.space, variant.params) for variant in variants])).min())

    return sorted(filter(None, by_key), key=least_expected)


def _other_values(dimension: Dimension, own: Any) -> list[Any]:
    """Every other choice of a short list; otherwise the ends and the middle."""
    if isinstance(dimension, Choice) and (not dimension.ordered or dimension.size <= _MOST_LISTED_NUMBERS):
        return [value for value in dimension.values if spell(value) != spell(own)]
    return [value for value in _spaced(dimension, 3) if not is_near(dimension, value, own)]


def _spaced(dimension: Dimension, count: int) -> list[Any]:
    return list(dict.fromkeys(dimension.value(unit) for unit in np.linspace(0, 1, count).tolist()))
