"""`sweep=bayes`, the default: a Latin hypercube, and then waves of Thompson sampling from the surrogate."""

import itertools
from collections.abc import Iterator

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution

from reinforce.config.schema import Flat, Role, spell
from sweeps.config.arm import Arm
from sweeps.config.budget import Budget
from sweeps.config.space import key_with_role, units
from sweeps.search.sampler import Sampler, categories, untried
from sweeps.search.selection import Evidence
from sweeps.search.thompson import ThompsonSampler
from sweeps.store.trial import Trial

_BOLDNESS, _LAST_BOLDNESS = 2.0, 0.6  # the last wave has no use for what it would learn


class Bayes(Sampler):
    """It tries the user's own values among the first, and no setting twice. A later wave has its favourites first."""

    def __init__(self, arm: Arm, seed: int, sign: int, start: Flat) -> None:
        super().__init__(arm, seed, sign)
        self._start = start
        self._unused: dict[tuple[float, ...], list[bool]] = {}  # by a point's listed keys

    def ask(self, trials: list[Trial], room: int, budget: Budget) -> list[Flat]:
        searched = [trial for trial in trials if trial.stage == "search"]
        random = np.random.default_rng([self._seed, 2, len(searched)])
        if len(searched) < budget.first_wave:
            size = min(room, budget.first_wave - len(searched))
            if new := untried(self._first_wave(size, searched, random), searched)[:size]:
                return new
        is_last = room < 1.4 * budget.wave
        evidence = Evidence(self._space, trials, self._sign, {each.number for each in searched[: budget.first_wave]})
        size, boldness = (room, _LAST_BOLDNESS) if is_last else (budget.wave, _BOLDNESS)
        known, wave = {spell(trial.params) for trial in searched}, []
        for params in self._draws(evidence, evidence.points, {}, boldness, random):
            if spell(params) not in known:  # two points may round to one setting
                known.add(spell(params))
                wave.append(params)
            if len(wave) == size:
                break
        points = np.reshape([units(self._space, params) for params in wave], (-1, len(self._space)))
        return [wave[place] for place in np.argsort(-evidence.surrogate.mean(points), kind="stable")]

    def best_with(
        self, pinned: Flat, evidence: Evidence, count: int, boldness: float, random: np.random.Generator
    ) -> list[Flat]:
        """Promising settings that have these values, whether tried or not."""
        return list(itertools.islice(self._draws(evidence, np.empty(0), pinned, boldness, random), count))

    def _draws(
        self, evidence: Evidence, excluded: np.ndarray, pinned: Flat, boldness: float, random: np.random.Generator
    ) -> Iterator[Flat]:
        def settle(points: np.ndarray) -> np.ndarray:
            points = self._settled(points)
            for key, value in pinned.items():
                points[:, list(self._space).index(key)] = self._space[key].unit(value)
            return points

        cube: dict[str, BaseDistribution] = dict.fromkeys(self._space, FloatDistribution(0, 1))
        sampler = ThompsonSampler(cube, evidence.surrogate, evidence.points, excluded, settle, boldness, random)
        study = optuna.create_study(sampler=sampler)
        while not sampler.is_exhausted:
            yield self._params(study.ask(cube).params.values()) | pinned

    def _first_wave(self, size: int, searched: list[Trial], random: np.random.Generator) -> list[Flat]:
        """First the ends of the discount's range, and then the starting values, unless they have been tried."""
        points = self._hypercube(max(size, 3), random)
        proposals = list(map(self._params, (points if searched else self._with_both_ends_first(points)).tolist()))
        if not self._start or any(self._start.items() <= trial.params.items() for trial in searched):
            return proposals
        discount = key_with_role(self._space, Role.DISCOUNT)
        ends = [params[discount] for params in proposals[:2]] if discount and not searched else []
        own_discount = self._start.get(discount or "")
        place = ends.index(own_discount) if own_discount in ends else len(ends)
        middle = {key: dimension.value(0.5) for key, dimension in self._space.items()}
        proposals[place] = self._arm.applicable(middle | proposals[place] | self._start)
        return proposals

    def _settled(self, points: np.ndarray) -> np.ndarray:
        """Whole numbers and choices take their own places, and keys that do not apply lie in the middle."""
        points = points.copy()
        listed = []
        for column, dimension in enumerate(self._space.values()):
            if dimension.size is not None:
                points[:, column] = [dimension.unit(dimension.value(unit)) for unit in points[:, column].tolist()]
            if categories(dimension):
                listed.append(column)
        if not listed or self._arm.is_own_trainer:
            return points
        for point in points:
            choices = tuple(point[listed].tolist())
            if choices not in self._unused:
                used = self._params(point.tolist())
                self._unused[choices] = [key not in used for key in self._space]
            point[self._unused[choices]] = 0.5
        return points
