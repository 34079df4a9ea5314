"""Turns proposals into stored trials. A trial that is already stored is read back, which is all that resuming needs."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence

from reinforce.config.schema import Flat
from sweeps.config.arm import Arm
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator, Outcome, Proposal
from sweeps.evaluators.recording import record
from sweeps.evaluators.watch import Watch
from sweeps.execution.progress import Progress
from sweeps.search.adding_seeds import joined
from sweeps.search.clock import Clock
from sweeps.store.folder import Store
from sweeps.store.trial import Trial, split_key, trial_key
from sweeps.store.wave import Pruner, Wave


class Ledger:
    """`recovered` holds the params, by key, of runs in a checkpoint whose wave is not stored."""

    def __init__(
        self, plan: Plan, store: Store, evaluator: Evaluator, progress: Progress, recovered: dict[str, Flat]
    ) -> None:
        self.plan, self.store, self.evaluator, self.progress = plan, store, evaluator, progress
        self._recovered = recovered
        self._watch = Watch(store, evaluator, progress)
        progress.on_tick = self._watch.look
        self._top_score = -math.inf  # signed
        self._waves = [store.waves(index) for index in range(len(plan.arms))]
        self.clock = Clock([wave for waves in self._waves for wave in waves])

    @property
    def is_settled(self) -> bool:
        """Whether the clock has no more say, as a finished sweep is only being rebuilt."""
        return self.plan.options.sweep.minutes is not None and self.store.is_finished()

    def deadline(self, arm: Arm) -> float:
        """Seconds into the sweep, under `sweep.minutes`. Arms share the time that the latest budget added."""
        plan = self.plan
        starts = [wave.seconds_used for wave in self._waves[0] if wave.budget == plan.budget_in_words]
        start, end = min(starts, default=self.clock.seconds_used), 60 * (plan.options.sweep.minutes or 0)
        return start + (end - start) * (plan.arms.index(arm) + 1) / len(plan.arms)

    def waves(self, arm: Arm) -> list[Wave]:
        return self._waves[self.plan.arms.index(arm)]

    def save_wave(self, arm: Arm, wave: Wave) -> Wave:
        """Returns it as stored. What has been trained under a trial's key keeps its params, whatever the wave says."""
        entries = []
        for entry in wave.entries:
            key = trial_key(wave.stage, entry.number)
            params = self.store.trial(key).params if self.store.has(key) else self._recovered.get(key, entry.params)
            entries.append(dataclasses.replace(entry, params=params))
        wave, index = dataclasses.replace(wave, entries=entries), self.plan.arms.index(arm)
        self.store.save_wave(index, len(self._waves[index]), wave)
        self._waves[index].append(wave)
        return wave

    def stored_numbers(self, stage: str) -> set[int]:
        return {number for own_stage, number in map(split_key, self.store.keys()) if own_stage == stage}

    def calibrate(self, proposals: Sequence[Proposal]) -> None:
        self.progress.stage("training the first wave on each environment")
        self._watch.follow(proposals)
        self.evaluator.calibrate(proposals)

    def begin_arm(self) -> None:
        """The pace and the top score of the arm before say nothing about this one."""
        self.clock.forget_the_pace()
        self._top_score = -math.inf

    def train(self, arm: Arm, wave: Wave) -> list[Trial]:
        """The wave's trials, in its order."""
        trials = self.trials(proposals_of(arm, wave), wave.pruner)
        self.clock.measure(sum(trial.cost for trial in trials), sum(trial.seconds for trial in trials))
        return trials

    def trials(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> list[Trial]:
        """In the order of the proposals."""
        trials = {p.key: self.store.trial(p.key) for p in proposals if self.store.has(p.key)}
        self.progress.skip(sum(trial.runs for trial in trials.values()))
        missing = [proposal for proposal in proposals if proposal.key not in trials]
        for outcome in self._evaluate(missing, pruner):
            trials[outcome.proposal.key] = self._save(outcome)
        self._show_top_score(trials.values())
        return [trials[proposal.key] for proposal in proposals]

    def training(self, proposal: Proposal) -> Trial:
        """Trains only the seeds that the folder lacks."""
        store = self.store
        if store.has(proposal.key) and len(store.trial(proposal.key).seeds) < len(proposal.seeds):
            store.set_seeds_aside(proposal.key)
        aside = None if store.has(proposal.key) else store.seeds_set_aside()
        if aside is None:
            (trial,) = self.trials([proposal])
        else:
            trial, arrays = aside
            self.progress.skip(len(trial.seeds))
            if added := proposal.seeds[len(trial.seeds) :]:
                for outcome in self._evaluate([dataclasses.replace(proposal, seeds=added)]):
                    trial = self._save(joined(proposal, trial, arrays, outcome))
            else:
                store.save_trial(trial, arrays)
        store.earlier_seeds.unlink(missing_ok=True)
        return trial

    def _evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        self._watch.follow(proposals)
        yield from self.evaluator.evaluate(proposals, pruner)
        self._watch.follow(())

    def _show_top_score(self, trials: Iterable[Trial]) -> None:
        sign = self.evaluator.objective.sign
        scores = [sign * trial.score for trial in trials if trial.stage == "search" and trial.score is not None]
        self._top_score = max([self._top_score, *scores])
        self.progress.top_score = f"top trial so far {sign * self._top_score:.4g}" if scores else ""

    def _save(self, outcome: Outcome) -> Trial:
        return record(self.plan, self.store, self.evaluator, outcome)


def proposals_of(arm: Arm, wave: Wave) -> list[Proposal]:
    return [
        Proposal(wave.stage, e.number, e.params, arm.settings(e.params), range(e.first_seed, e.first_seed + e.seeds))
        for e in wave.entries
        if e.seeds
    ]
