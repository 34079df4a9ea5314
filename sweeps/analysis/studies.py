"""Sums methods up over environments, and compares them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sweeps.analysis.aggregates import interquartile_mean, probability_of_improvement
from sweeps.analysis.intervals import ERROR_RATE, sum_of_means
from sweeps.store.estimate import Estimate
from sweeps.store.study import Gap, Method, OnEnvironment, Scale, Study

_ROUNDING = 1e-12


class Sample(NamedTuple):
    """One method's runs on one environment, on seeds that chose nothing."""

    seeds: Sequence[int]
    scores: Sequence[float]
    score: Estimate


Samples = Mapping[str, Sample]  # by environment


def summarize(
    methods: Mapping[str, Samples],
    scales: Mapping[str, Scale],
    sign: int,
    pairs: Sequence[tuple[str, str]],
    error_rate: float,
) -> Study:
    """`error_rate` is each pair's. `sign` is that of the scores before any scale, after which higher is better."""
    sign = 1 if scales else sign
    common = {name: _on_scales(own, scales) for name, own in methods.items()}
    summaries = [
        Method(
            name,
            _weighted_mean(common[name], []) if scales else common[name][0].score,
            interquartile_mean([np.array(sample.scores) for sample in common[name]]),
            {env: OnEnvironment(own[env].score, list(own[env].scores)) for env in scales or own},
        )
        for name, own in methods.items()
    ]
    gaps = [Gap(a, b, *_compare(common[a], common[b], sign, error_rate)) for a, b in pairs]
    return Study(dict(scales), sorted(summaries, key=lambda method: -sign * method.mean.mean), gaps)


def difference_of_means(a: Samples, b: Samples, scales: Mapping[str, Scale], error_rate: float) -> Estimate:
    return _weighted_mean(_on_scales(a, scales), _on_scales(b, scales), error_rate)


def _on_scales(samples: Samples, scales: Mapping[str, Scale]) -> list[Sample]:
    scaled = [
        samples[env]._replace(scores=scale.normalize(list(samples[env].scores)).tolist())
        for env, scale in scales.items()
    ]
    return scaled or list(samples.values())


def _compare(a: list[Sample], b: list[Sample], sign: int, error_rate: float) -> tuple[Estimate, Estimate]:
    signed = ([sign * np.array(sample.scores) for sample in side] for side in (a, b))
    return _weighted_mean(a, b, error_rate), probability_of_improvement(*signed)


def _weighted_mean(added: list[Sample], subtracted: list[Sample], error_rate: float = ERROR_RATE) -> Estimate:
    """The mean over environments of one side, less the other's. Runs with the same seed start alike, so are paired."""
    by_seeds: dict[tuple[int, ...], np.ndarray] = {}
    for weight, side in ((1, added), (-1, subtracted)):
        for sample in side:
            seeds = tuple(sample.seeds)
            by_seeds[seeds] = by_seeds.get(seeds, 0) + weight * np.array(sample.scores) / len(side)
    found = sum_of_means(list(by_seeds.values()), error_rate)
    if found.interval is None or np.ptp(found.interval) > _ROUNDING:
        return found
    return Estimate(round(found.mean, 12), None)  # equal scores are no sign of certainty
