"""Looks at the runs under way every few seconds, for the progress log and the terminal."""

import time
from collections.abc import Sequence

import numpy as np

from reinforce.arrays import Arrays
from sweeps.evaluators.interface import Evaluator, Proposal
from sweeps.execution.progress import Progress
from sweeps.store.curve_points import Point, budget_of, curve_points, last_values, shown_curves
from sweeps.store.folder import Store
from sweeps.store.progress_log import Moment, Subject, append_moment
from sweeps.store.trial import trial_key

# All in seconds.
_FIRST_LOOK = 1.0
_SHORTEST_PAUSE, _PAUSE_FOR_EACH_CURVE = 2.0, 0.3  # so that MLflow's work stays a small share of the time
_LONG_TRIAL = 4.0  # a shorter one is not worth watching
_LONGEST_SILENCE = 7.0  # of a curve

_MOST_CURVES = 16
_MOST_SEEDS = 16  # that are read for one curve


class Watch:
    def __init__(self, store: Store, evaluator: Evaluator, progress: Progress) -> None:
        self._store, self._evaluator, self._progress = store, evaluator, progress
        self._proposals: Sequence[Proposal] = ()
        self._first_seen: dict[str, float] = {}  # by the subject's id
        self._curves: dict[str, _Curve] = {}
        self._due = time.time() + _FIRST_LOOK

    def follow(self, proposals: Sequence[Proposal]) -> None:
        self._proposals = [part for proposal in proposals for part in self._evaluator.parts(proposal)]
        self._first_seen, self._curves = {}, {}
        self._progress.current_score = ""

    def look(self) -> None:
        """It returns at once unless a look is due."""
        now = time.time()
        if now < self._due:
            return
        watched, subjects, points = self._watched(now), {}, {}
        pause = max(_SHORTEST_PAUSE, _PAUSE_FOR_EACH_CURVE * len(watched))
        for name, (proposal, seeds) in watched.items():
            if name not in self._curves:
                self._curves[name] = _Curve(proposal, self._evaluator.objective.name, now)
                subjects[name] = Subject(
                    trial_key(proposal.stage, proposal.number),
                    seeds.start,
                    len(seeds),
                    seeds == proposal.seeds and proposal.part is None,
                    proposal.params,
                    proposal.settings.flat,
                    self._first_seen[name],
                )
            can_be_drawn = self._evaluator.has_curves(proposal, seeds[:_MOST_SEEDS])
            runs = self._evaluator.curves_so_far(proposal, seeds[:_MOST_SEEDS]) if can_be_drawn else None
            points[name] = self._curves[name].grow(runs, now, now + pause, len(seeds) <= _MOST_SEEDS) if runs else []
        self._show_score([self._curves[name] for name in watched])
        progress = self._progress
        append_moment(
            self._store, Moment(now, progress.description, progress.share, progress.time_left, points, subjects)
        )
        self._due = now + pause

    def _watched(self, now: float) -> dict[str, tuple[Proposal, range]]:
        """The trials under way, and by themselves the seeds of those whose mean cannot be drawn yet."""
        under_way: dict[str, dict[int, float]] = {}
        for (key, seed), start in self._evaluator.under_way().items():
            under_way.setdefault(key, {})[seed] = start
        found = {}
        for proposal in self._proposals:
            started = under_way.get(proposal.key)
            if not started:
                continue
            candidates = {f"{proposal.key} {proposal.seeds}": (proposal.seeds, min(started.values()))}
            read_seeds = proposal.seeds[:_MOST_SEEDS]
            is_apart = len(read_seeds) > 1 and not self._evaluator.has_curves(proposal, read_seeds)
            for seed in list(started)[:_MOST_SEEDS]:
                is_alone = is_apart and self._evaluator.has_curves(proposal, range(seed, seed + 1))
                if is_alone or f"{proposal.key} {seed}" in self._curves:
                    candidates[f"{proposal.key} {seed}"] = range(seed, seed + 1), started[seed]
            for name, (seeds, start) in candidates.items():
                is_a_training = proposal.stage == "train" and seeds == proposal.seeds
                if now - self._first_seen.setdefault(name, start) > _LONG_TRIAL or is_a_training:
                    found[name] = proposal, seeds
        return {name: found[name] for name in sorted(found, key=lambda name: name not in self._curves)[:_MOST_CURVES]}

    def _show_score(self, curves: list["_Curve"]) -> None:
        known = [curve for curve in curves if curve.latest is not None]
        if known and self._proposals[0].part is None:  # environments have no top score in common
            sign = 1 if known[0].main == "return" else self._evaluator.objective.sign
            best = max((curve.latest or 0 for curve in known), key=lambda score: sign * score)
            name = f"top {known[0].main}" if len(known) > 1 else known[0].main
            self._progress.current_score = f"{name} {best:.4g}"


class _Curve:
    """The growing curve of one subject.

    Its points are those that the finished trial will have, if they come often enough. Otherwise it has one for each
    look, from the episodes since the last.
    """

    def __init__(self, proposal: Proposal, objective: str, now: float) -> None:
        self._stage, self._settings, self._objective = proposal.stage, proposal.settings.flat, objective
        self.main = "return" if budget_of(self._settings) else "score"
        self.latest: float | None = None
        self._last_steps: dict[str, int] = {}
        self._grew_at = now - _SHORTEST_PAUSE
        self._is_provisional = False
        self._totals = np.zeros(3)  # episodes, their returns, and their steps

    def grow(self, runs: Arrays, now: float, next_look: float, has_all_seeds: bool) -> list[Point]:
        curves, spent = shown_curves(runs, self._stage, self._objective), float(runs["progress"].min())
        new = self._new(curve_points(curves, self._stage, self._settings, spent))
        if self.main == "score":
            self.latest = next((point.value for point in reversed(new) if point.key == "curve/score"), self.latest)
        elif recent := self._recent(curves, runs["progress"]):
            self._is_provisional |= not has_all_seeds or (not new and next_look - self._grew_at > _LONGEST_SILENCE)
            new = self._new(recent) if self._is_provisional else new
        if new:
            self._grew_at = now
            self._last_steps |= {point.key: point.step for point in new}
        return new

    def _new(self, points: list[Point]) -> list[Point]:
        return [point for point in points if point.step > self._last_steps.get(point.key, -1)]

    def _recent(self, curves: Arrays, progress: np.ndarray) -> list[Point]:
        episodes, steps = curves["curve.episodes"], curves["curve.steps"][:, -1]
        returns = np.nansum(curves["curve.return"].astype(float) * np.diff(episodes, prepend=0))
        totals = np.array([episodes[:, -1].sum(), returns, steps.sum()])
        (count, gained, played), self._totals = totals - self._totals, totals
        if count <= 0:
            return []
        values = {name: _mean_of_last(array) for name, array in curves.items() if name != "curve.steps"}
        values["curve.return"] = self.latest = float(gained / count)
        if "curve.length" in values:
            values["curve.length"] = float(played / count)
        if self._stage != "train":
            del values["curve.episodes"]
        slowest, budget = progress.argmin(), budget_of(self._settings) or 0
        step = int(steps[slowest] if self._stage == "train" else progress[slowest] * budget)
        return [Point(name.replace(".", "/", 1), value, step) for name, value in values.items() if np.isfinite(value)]


def _mean_of_last(curves: np.ndarray) -> float:
    last = last_values(curves)
    return float(np.mean(last)) if last else np.nan
