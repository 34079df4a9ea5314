"""Search, race, confirm. Each stage has its own seeds, and those of the last choose nothing."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from reinforce.config.schema import Flat
from sweeps.config.plan import Arm
from sweeps.evaluators.interface import Proposal
from sweeps.search.ledger import Ledger
from sweeps.search.pruning import median_pruner
from sweeps.search.sampler import Sampler, waves
from sweeps.search.selection import Evidence
from sweeps.store.trial import Trial


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    search: list[Trial]
    race: list[Trial]
    unselected: list[Trial]  # those proposed before any score was known, on which a key's effect can be tested
    evidence: Evidence
    winner: Trial  # its search trial
    confirmation: Trial | None

    @property
    def trials(self) -> list[Trial]:
        return [*self.search, *self.race, *filter(None, [self.confirmation])]

    @property
    def last_trial(self) -> Trial:
        """The winner at the last stage that gave it a score."""
        return [trial for trial in self.trials if trial.number == self.winner.number and trial.scores][-1]


def run_training(ledger: Ledger) -> Trial:
    plan = ledger.plan
    seeds = plan.seeds("train", 0, plan.options.seeds)
    ledger.progress.stage("training on 1 seed" if len(seeds) == 1 else f"training on {len(seeds)} seeds")
    (trial,) = ledger.trials([Proposal("train", 0, {}, plan.arms[0].settings({}), seeds)])
    return trial


def run_sweep(ledger: Ledger) -> list[ArmResult]:
    return [_Stages(ledger, arm).run() for arm in ledger.plan.arms]


class _Stages:
    def __init__(self, ledger: Ledger, arm: Arm) -> None:
        self._ledger, self._arm = ledger, arm
        self._plan, self._options = ledger.plan, ledger.plan.arm_options
        self._sign = ledger.evaluator.objective.sign

    def run(self) -> ArmResult:
        search = self._search_grid() if self._arm.is_grid else self._search_in_waves()
        race, evidence, winner = self._race(search)
        return ArmResult(
            self._arm, search, race, self._unselected(search, race), evidence, winner, self._confirm(winner)
        )

    def _search_grid(self) -> list[Trial]:
        numbers, seeds = self._plan.trial_numbers(self._arm), self._options.seeds
        self._announce(f"trying a grid of {len(numbers)} settings on {seeds} seeds each")
        grid = zip(numbers, self._ledger.proposed(numbers, self._arm.grid), strict=True)
        return self._ledger.trials([self._propose("search", number, params, seeds) for number, params in grid])

    def _search_in_waves(self) -> list[Trial]:
        options, numbers = self._options, self._plan.trial_numbers(self._arm)
        sampler = Sampler(self._arm.space, options, self._plan.options.seed, self._sign)
        prunes = options.prune and self._ledger.evaluator.can_prune
        trials: list[Trial] = []
        for wave in waves(len(numbers), options):
            self._announce(f"searching, trials {wave.start + 1} to {wave.stop} of {len(numbers)}")
            proposals = self._propose_wave(sampler, wave)
            finished = self._ledger.trials(proposals, median_pruner(trials, self._sign) if prunes else None)
            sampler.tell(finished)
            trials += finished
        return trials

    def _propose_wave(self, sampler: Sampler, wave: range) -> list[Proposal]:
        numbers = self._plan.trial_numbers(self._arm)[wave.start : wave.stop]
        params = self._ledger.proposed(numbers, lambda: list(map(self._arm.applicable, sampler.ask(wave))))
        return [self._propose("search", *trial, self._options.seeds) for trial in zip(numbers, params, strict=True)]

    def _race(self, search: list[Trial]) -> tuple[list[Trial], Evidence, Trial]:
        """Returns the race's trials, the evidence after it, and the winner's search trial."""
        race: list[Trial] = []
        evidence = self._evidence(search)
        contenders = evidence.contenders
        for stage, size, seeds in self._plan.race_rounds(len(contenders)):
            contenders = evidence.best(contenders, size)
            self._announce(f"racing {len(contenders)} trials on {seeds} new seeds each")
            entrants = [evidence.first_trials[number] for number in sorted(contenders)]
            race += self._ledger.trials([self._propose(stage, t.number, t.params, seeds) for t in entrants])
            evidence = self._evidence(search + race)
        (winner,) = evidence.best(contenders, 1)
        return race, evidence, evidence.first_trials[winner]

    def _confirm(self, winner: Trial) -> Trial | None:
        seeds = self._options.confirm_seeds
        if not seeds:
            return None
        self._announce(f"confirming trial {winner.number} on {seeds} fresh seeds")
        (confirmation,) = self._ledger.trials([self._propose("confirm", winner.number, winner.params, seeds)])
        return confirmation

    def _unselected(self, search: list[Trial], race: list[Trial]) -> list[Trial]:
        if self._arm.is_grid:  # a round of the race that left no trial out selected nothing either
            round_sizes = Counter(trial.stage for trial in race)
            return search + [trial for trial in race if round_sizes[trial.stage] == len(search)]
        any_pruned = any(trial.state == "pruned" for trial in search)
        if self._options.name != "random" or any_pruned:
            return search[: self._options.first_wave]
        return search

    def _evidence(self, trials: list[Trial]) -> Evidence:
        reference = self._ledger.evaluator.reference(self._arm.structures()[0])
        floor = self._sign * reference.random_score if reference else -np.inf
        return Evidence(self._arm.space, trials, self._sign, floor)

    def _propose(self, stage: str, number: int, params: Flat, seeds: int) -> Proposal:
        return Proposal(stage, number, params, self._arm.settings(params), self._plan.seeds(stage, number, seeds))

    def _announce(self, what: str) -> None:
        arm_names = "".join(f"{name}: " for name in self._arm.fixed.values())
        self._ledger.progress.stage(arm_names + what)
