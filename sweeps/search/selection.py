"""What the trials so far say of each setting, and which of them go on to the next stage."""

from collections.abc import Container, Iterable, Sequence
from functools import cached_property

import numpy as np

from reinforce.config.schema import spell
from sweeps.config.space import Space, units
from sweeps.search.disasters import expected_losses
from sweeps.search.sampler import categories
from sweeps.search.surrogate import Sample, Surrogate
from sweeps.store.trial import Trial

_WORTH_OF_A_PREDICTION = 1 / 3  # of a run that was stopped early, in runs


class Evidence:
    """All runs so far of one arm's settings, from the search and the race, signed so that higher is better.

    Trials of the same setting pool their seeds, under the number of the first. A lost run, which is one that failed or
    diverged, counts as worse than any that finished. `unselected` are the numbers of the first wave.
    """

    def __init__(self, space: Space, trials: Sequence[Trial], sign: int, unselected: Container[int] = ()) -> None:
        self._space, self._sign, self._unselected = space, sign, unselected
        self._stopped = [trial for trial in trials if trial.state == "pruned"]
        self._trials: dict[int, list[Trial]] = {}
        numbers_by_setting: dict[str, int] = {}
        for trial in trials:
            if trial.state != "pruned":
                number = numbers_by_setting.setdefault(spell(trial.params), trial.number)
                self._trials.setdefault(number, []).append(trial)
        self.first_trials = {number: own[0] for number, own in self._trials.items()}
        self.points = np.array([units(space, trial.params) for trial in self.first_trials.values()])

        runs = np.concatenate([self._runs(own) for own in self._trials.values()])
        runs = _with_lost_runs_last(_useful_outputs(runs))
        ends = np.cumsum([sum(len(trial.seeds) for trial in own) for own in self._trials.values()])
        self._scores = dict(zip(self._trials, np.split(runs, ends[:-1]), strict=True))

    @cached_property
    def surrogate(self) -> Surrogate:
        samples = [
            Sample(point, scores.mean(axis=0), len(scores), number in self._unselected)
            for point, (number, scores) in zip(self.points.tolist(), self._scores.items(), strict=True)
        ]
        return Surrogate(samples + self._predictions(), list(map(categories, self._space.values())))

    @property
    def contenders(self) -> list[int]:
        """The settings of which a run finished. Without any, those that have a score at all."""
        scored = [number for number, trial in self.first_trials.items() if trial.scores]
        return [number for number in scored if self.has_finished(number)] or scored

    def has_finished(self, number: int) -> bool:
        return not all(lost for trial in self._trials[number] for lost in trial.lost)

    def estimate(self, number: int) -> float:
        """Of this trial's true mean score."""
        return self._estimates[number]

    def best(self, among: Iterable[int], count: int) -> list[int]:
        """By the surrogate's estimate. Trials that share the top score, as at a return cap, rank by learning speed."""
        means = {number: float(f"{self._scores[number][:, -1].mean():.12g}") for number in among}
        estimates = {number: self.estimate(number) for number in means}
        top_mean = max(means.values())
        at_the_top = [number for number, mean in means.items() if mean == top_mean]
        if len(at_the_top) > 1 and all(len(self._scores[number]) > 1 for number in at_the_top):
            estimates |= dict.fromkeys(at_the_top, max(estimates[number] for number in at_the_top))

        def rank(number: int) -> tuple[float, float, float, int]:
            last = self._trials[number][-1]
            speed = self._sign * _early_mean(last) if last.mean_return is None else last.mean_return
            return -estimates[number], np.inf if np.isnan(speed) else -speed, -self.estimate(number), number

        return sorted(means, key=rank)[:count]

    @cached_property
    def _estimates(self) -> dict[int, float]:
        """Where the seeds of the better settings agree far more closely than the surface fits them, they decide."""
        fitted, runs = self.surrogate.mean(self.points), [scores[:, -1] for scores in self._scores.values()]
        means = np.array([own.mean() for own in runs])
        better = [row for row in np.flatnonzero(fitted >= np.median(fitted)) if len(runs[row]) > 1]
        seed_error = sum(runs[row].var(ddof=1) / len(runs[row]) for row in better)
        is_rough = len(better) > 1 and 10 * seed_error < np.square(means - fitted)[better].sum()
        losses = expected_losses(self.points, self.surrogate.categories, runs, self.surrogate.disaster_below)
        return dict(zip(self.first_trials, ((means if is_rough else fitted) - losses).tolist(), strict=True))

    def _runs(self, trials: list[Trial]) -> np.ndarray:
        """[runs, 2]: the return late in training, and the score. NaN for a lost run, and for what is unknown."""
        rows = []
        for trial in trials:
            unknown = [None] * len(trial.seeds)
            columns = np.array([trial.late_returns or unknown, trial.scores or unknown], float)
            rows.append(np.where(trial.lost, np.nan, self._sign * columns).T)
        return np.concatenate(rows)

    def _predictions(self) -> list[Sample]:
        """A trial that was stopped early gets the scores of the finished trials that were nearest to it by then."""
        early = {number: _early_mean(trial) for number, trial in self.first_trials.items()}
        known = [number for number in early if np.isfinite(early[number])]
        early_means = np.array([early[number] for number in known])
        outputs = np.array([self._scores[number].mean(axis=0) for number in known])
        samples = []
        for trial in self._stopped:
            if known and np.isfinite(own := _early_mean(trial)):
                nearest = np.argsort(np.abs(early_means - own), kind="stable")[: max(3, len(known) // 8)]
                scores, worth = np.median(outputs[nearest], axis=0), _WORTH_OF_A_PREDICTION * len(trial.seeds)
                samples.append(Sample(units(self._space, trial.params), scores, worth, False))
        return samples


def _early_mean(trial: Trial) -> float:
    return float(np.array(trial.early_returns or [None], float).mean())


def _useful_outputs(runs: np.ndarray) -> np.ndarray:
    """Without the late return, unless most finished runs have one. Where one lacks it, its score stands in."""
    late, scores = runs.T
    if np.isfinite(late).sum() <= 0.9 * np.isfinite(scores).sum():
        return scores[:, None]
    return np.stack([np.where(np.isfinite(late), late, scores), scores], axis=1)


def _with_lost_runs_last(runs: np.ndarray) -> np.ndarray:
    finished = runs[np.isfinite(runs[:, -1])]
    if not len(finished):
        return np.zeros_like(runs)
    margin = np.ptp(finished, axis=0) / 10
    return np.where(np.isfinite(runs), runs, finished.min(axis=0) - np.where(margin, margin, 1))
