"""The gamma profile, the ablations and each key's effect, from the measurements."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from reinforce.config.schema import Flat, Role
from sweeps.analysis.intervals import estimate_of_runs
from sweeps.analysis.measurements import Measurements
from sweeps.config.arm import Arm
from sweeps.config.plan import Plan
from sweeps.config.space import key_with_role
from sweeps.store.estimate import Estimate
from sweeps.store.verdict import Ablation, Broken, Effect, Measured, ProfilePoint, Winner

_VAGUE = 0.5  # of the range of all scores


class Finder:
    """`known` are scores that any run has had."""

    def __init__(self, plan: Plan, arm: Arm, found: Measurements, known: Sequence[float], sign: int) -> None:
        self._plan, self._arm, self._found, self._known, self._sign = plan, arm, found, known, sign

    def gamma_profile(self, best: Winner) -> list[ProfilePoint]:
        """By gamma. The winner's point is its confirmation, so that the verdict has one score for it."""
        key = key_with_role(self._arm.space, Role.DISCOUNT)
        rows = [row for row in self._found.rows if row.is_profile and not self._found.is_broken(row)]
        if key is None or not rows:
            return []
        own = self._measured(best.params, Estimate(0.0, [0.0, 0.0]), best.seeds or None)
        if best.score is not None:
            own = dataclasses.replace(own, score=best.score, score_interval=best.interval)
        others = [self._measured(row.params, self._found.difference(row)) for row in rows]
        points = [ProfilePoint(**vars(each), gamma=each.params[key]) for each in (own, *others)]
        return sorted(points, key=lambda point: point.gamma)

    def ablations(self) -> list[Ablation]:
        rows = [row for row in self._found.rows if not row.is_profile and not self._found.is_broken(row)]
        measured = (self._measured(row.params, self._found.difference(row)) for row in rows)
        return [
            Ablation(**vars(each), key=row.key, value=row.params[row.key])
            for row, each in zip(rows, measured, strict=True)
        ]

    def broken(self) -> list[Broken]:
        found = self._found
        rows = filter(found.is_broken, found.rows)
        return [Broken(row.key, row.params[row.key], found.seeds(row.params), row.is_profile) for row in rows]

    def _measured(self, params: Flat, gap: Estimate, seeds: int | None = None) -> Measured:
        runs = self._found.runs(params)
        scores, lost = runs.scores[:seeds], runs.lost[:seeds]
        found = estimate_of_runs(scores, [False] * len(scores), self._known, self._sign)
        command = self._plan.command(self._arm.settings(params), params, runs.seeds[:seeds])
        score_range = float(np.ptp(np.r_[self._known, scores]))
        is_vague = not gap.excludes_zero and max(map(abs, gap.interval or [np.inf])) > _VAGUE * score_range
        return Measured(params, found.mean, found.interval, len(scores), int(np.sum(lost)), gap, command, is_vague)


def effects(keys: Sequence[str], ablations: Sequence[Ablation], broken: Sequence[Broken]) -> dict[str, Effect]:
    """A key's importance is its largest claimed difference, as a share of all keys' together."""
    claimed = {key: [abs(a.gap.mean) for a in ablations if a.key == key and a.gap.excludes_zero] for key in keys}
    total = sum(max(sizes, default=0) for sizes in claimed.values())
    found = {}
    for key, sizes in claimed.items():
        ends = [abs(end) for ablation in ablations if ablation.key == key for end in ablation.gap.interval or ()]
        breaks = any(each.key == key and not each.is_profile for each in broken)
        found[key] = Effect(bool(sizes) or breaks, max(sizes, default=0) / (total or 1), max(ends, default=None))
    return found


def tied_gammas(profile: Sequence[ProfilePoint], winner: float) -> list[float]:
    """The range of the profile around the winner, up to the first gamma on each side that is not shown to be close."""
    others = [point.gamma for point in profile if point.gap.excludes_zero or point.is_vague]
    below = max((gamma for gamma in others if gamma < winner), default=-np.inf)
    above = min((gamma for gamma in others if gamma > winner), default=np.inf)
    tied = [point.gamma for point in profile if below < point.gamma < above]
    return [min(tied), max(tied)]
