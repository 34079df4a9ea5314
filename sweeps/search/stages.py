"""Search, race, confirm. Each stage has its own seeds, and those of the last choose nothing.

A sweep is a list of waves. Those that the folder holds are replayed, and each new one follows from all before it, so
running, resuming and extending are the same code. An extension has more to spend, and goes through the stages again.
"""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reinforce.config.schema import Flat
from sweeps.config.arm import Arm
from sweeps.config.budget import Budget, enough_settings, seeds_to_spread
from sweeps.config.options import MOST_SEEDS
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Proposal
from sweeps.search.bayes import Bayes
from sweeps.search.ledger import Ledger, proposals_of
from sweeps.search.pruning import median_pruner, safe_pruner
from sweeps.search.sampler import Grid, Sampler, Uniform, wave_of
from sweeps.search.selection import Evidence
from sweeps.search.tpe import Tpe
from sweeps.store.trial import EXPLAINING, Trial, is_race, seed_block
from sweeps.store.wave import Entry, Pruner, Wave

log = logging.getLogger(__name__)

_FEWEST_SETTINGS_OF_AN_EXTENSION = 20
_FEWEST_SETTINGS_FOR_A_SCALE = 8


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    budget: Budget
    search: list[Trial]
    race: list[Trial]
    unselected: list[Trial]  # those proposed before any score was known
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
    proposal = _training(ledger.plan)
    seeds = len(proposal.seeds)
    ledger.progress.stage("training on 1 seed" if seeds == 1 else f"training on {seeds} seeds")
    return ledger.training(proposal)


def first_proposals(ledger: Ledger) -> list[Proposal]:
    """Of every arm's first wave, which no score has a say in."""
    if ledger.plan.kind == "train":
        return [_training(ledger.plan)]
    return [proposal for arm in ledger.plan.arms for proposal in proposals_of(arm, _Stages(ledger, arm).first_wave())]


def choose(ledger: Ledger, arm: Arm) -> ArmResult:
    ledger.begin_arm()
    return _Stages(ledger, arm).run()


def _training(plan: Plan) -> Proposal:
    return Proposal("train", 0, {}, plan.arms[0].settings({}), plan.seeds("train", 0, plan.options.seeds))


class _Stages:
    def __init__(self, ledger: Ledger, arm: Arm) -> None:
        self._ledger, self._arm, self._plan = ledger, arm, ledger.plan
        self._sign = ledger.evaluator.objective.sign
        self._waves: list[Wave] = []
        self._search: list[Trial] = []
        self._race: list[Trial] = []
        self._confirmations: dict[int, Trial] = {}
        self._known_evidence: Evidence | None = None

    def run(self) -> ArmResult:
        for stored in self._ledger.waves(self._arm):
            if stored.stage not in EXPLAINING:
                self._train(stored)
        if not self._ledger.is_settled:
            for next_wave in (self._search_wave, self._race_wave, self._confirm_wave):
                while wave := next_wave(self._budget()):
                    self._train(self._ledger.save_wave(self._arm, wave))
        budget, winner = self._budget(), self._winner()
        if self._plan.options.sweep.minutes:
            budget = self._plan.budget(self._arm, round(self._spent))
        confirmation = self._confirmations.get(winner.number)
        unselected = self._unselected()
        return ArmResult(self._arm, budget, self._search, self._race, unselected, self._evidence, winner, confirmation)

    def first_wave(self) -> Wave:
        if not self._ledger.waves(self._arm) and (wave := self._search_wave(self._budget())):
            self._ledger.save_wave(self._arm, wave)
        return self._ledger.waves(self._arm)[0]

    def _train(self, wave: Wave) -> None:
        self._announce(wave)
        trials = self._ledger.train(self._arm, wave)
        self._waves.append(wave)
        if wave.stage == "confirm":
            self._confirmations |= {trial.number: trial for trial in trials}
        else:
            (self._search if wave.stage == "search" else self._race).extend(trials)
            self._known_evidence = None
        if wave.pruner and self._plan.budget(self._arm).runs is not None:  # what pruning saved is spent later
            self._ledger.progress.add(sum(len(trial.seeds) - trial.cost for trial in trials))

    @property
    def _evidence(self) -> Evidence:
        if self._known_evidence is None:
            first = {trial.number for trial in self._unselected()}
            self._known_evidence = Evidence(self._arm.space, self._search + self._race, self._sign, first)
        return self._known_evidence

    @property
    def _spent(self) -> float:
        return sum(trial.cost for trial in (*self._search, *self._race))

    def _since_extension(self) -> list[Wave]:
        return [wave for wave in self._waves if wave.budget == self._plan.budget_in_words]

    def _budget(self) -> Budget:
        """Under `sweep.minutes`, the largest that the time left can pay for."""
        plan, clock, spent = self._plan, self._ledger.clock, self._spent
        if plan.options.sweep.minutes is None:
            return plan.budget(self._arm)
        return plan.budget_within(self._arm, spent + clock.runs_until(self._ledger.deadline(self._arm)))

    def _search_wave(self, budget: Budget) -> Wave | None:
        if any(wave.stage != "search" for wave in self._since_extension()):
            return None
        numbers = self._plan.trial_numbers(self._arm)[len(self._search) :]
        budget, seeds, room = self._sizes(budget)
        room = min(room, len(numbers))
        proposals = self._sampler(budget).ask(self._search + self._race, room, budget) if room > 0 else []
        if not proposals:
            return None
        numbers = numbers[: len(proposals)]
        entries = [self._entry("search", *each, seeds) for each in zip(numbers, proposals, strict=True)]
        reads_scores = budget.sampler in ("bayes", "tpe") and len(self._search) >= budget.first_wave
        return self._wave("search", entries, pruner=self._pruner(budget, numbers), is_unselected=not reads_scores)

    def _sizes(self, budget: Budget) -> tuple[Budget, int, int]:
        """The budget for the next wave, the seeds of its settings, and how many settings the search has room for."""
        tried, sweep = len(self._search), self._plan.options.sweep
        if budget.runs is None:
            return budget, budget.seeds, budget.trials - tried
        if sweep.minutes is not None and not tried:  # a few runs, to learn the pace
            fewest = _FEWEST_SETTINGS_FOR_A_SCALE if self._plan.suite else 2
            return self._plan.budget(self._arm, 1), sweep.seeds or 1, max(fewest, self._plan.cores)
        left, seeds = budget.search_runs - self._spent, budget.seeds
        if budget.has_free_seeds and tried >= budget.first_wave:
            before = tried - sum(len(wave.entries) for wave in self._since_extension())
            most = max(enough_settings(len(self._arm.space)), before + _FEWEST_SETTINGS_OF_AN_EXTENSION)
            seeds = seeds_to_spread(left, max(most - tried, 1), lambda seeds: math.ceil(seeds - 0.1))
        room = min(int(left / seeds + 1e-9), budget.trials - tried)
        if budget.sampler == "bayes" and tried >= budget.first_wave and left < budget.wave * budget.seeds / 3:
            return budget, seeds, 0  # the race has more use for the rest than a tiny wave has
        return budget, seeds, room if tried else max(room, 1)

    def _sampler(self, budget: Budget) -> Sampler:
        if budget.sampler == "bayes":
            return self._bayes
        kinds: dict[str, type[Sampler]] = {"tpe": Tpe, "random": Uniform, "grid": Grid}
        return kinds[budget.sampler](self._arm, self._plan.options.seed, self._sign)

    @cached_property
    def _bayes(self) -> Bayes:
        start = self._arm.within_space(self._ledger.evaluator.starting_values() | self._arm.start)
        return Bayes(self._arm, self._plan.options.seed, self._sign, start)

    def _pruner(self, budget: Budget, numbers: range) -> Pruner | None:
        evaluator, tried = self._ledger.evaluator, len(self._search)
        if tried < budget.first_wave or not evaluator.can_prune:
            return None
        if budget.prunes:
            complete = tried if budget.sampler == "bayes" else wave_of(tried, budget.first_wave, budget.wave).start
            return median_pruner(self._search[:complete], self._sign)
        return safe_pruner(self._search, self._sign, numbers) if budget.stops_early and evaluator.stops_freely else None

    def _race_wave(self, budget: Budget) -> Wave | None:
        waves = self._since_extension()
        raced = [wave for wave in waves if is_race(wave.stage)]
        if waves and waves[-1].stage == "confirm":
            return None
        contenders = self._evidence.contenders
        spent_in_race = sum(entry.seeds for wave in raced for entry in wave.entries)
        rounds = budget.race(len(contenders), (budget.runs or 0) - self._spent + spent_in_race)
        if len(raced) >= len(rounds):
            return None
        size, seeds = rounds[len(raced)]
        stage = f"race{1 + sum(is_race(wave.stage) for wave in self._waves)}"
        numbers = sorted(self._best(stage, self._field(raced, budget), size))
        entrants = [self._evidence.first_trials[number] for number in numbers]
        entries = [self._entry(stage, trial.number, trial.params, seeds) for trial in entrants]
        entries = [entry for entry in entries if entry.seeds]
        return self._wave(stage, entries) if entries else None

    def _confirm_wave(self, budget: Budget) -> Wave | None:
        """An extension confirms on as many seeds as before, since its winner may be confirmed already."""
        if not budget.confirm_seeds or any(wave.stage == "confirm" for wave in self._since_extension()):
            return None
        winner, earlier = self._winner(), list(self._confirmations.values())
        seeds = len(earlier[0].seeds) if earlier else budget.confirm_seeds
        runs_left = self._ledger.clock.runs_until(self._ledger.deadline(self._arm))
        if self._plan.options.sweep.minutes and 1.5 * runs_left < seeds:
            log.warning("The sweep will overrun sweep.minutes, since it has yet to confirm on %s seeds.", seeds)
        return self._wave("confirm", [self._entry("confirm", winner.number, winner.params, seeds)])

    def _winner(self) -> Trial:
        waves = [wave for wave in self._since_extension() if wave.stage != "search"]
        if waves and waves[-1].stage == "confirm":
            return self._evidence.first_trials[waves[-1].entries[0].number]
        (number,) = self._best("confirm", self._field(waves, self._budget()), 1)
        return self._evidence.first_trials[number]

    def _field(self, rounds: list[Wave], budget: Budget) -> list[int]:
        """Who may go on after these rounds. In an open race, others overtake finalists that prove lucky."""
        contenders = self._evidence.contenders
        if not (rounds and budget.has_nested_race):
            return contenders
        return [entry.number for entry in rounds[-1].entries if entry.number in contenders] or contenders

    def _best(self, stage: str, among: list[int], count: int) -> list[int]:
        """A trial that the folder holds without its wave, as in format 1, was chosen before, and stays chosen."""
        claimed = self._confirmations if stage == "confirm" else ()
        stored = self._ledger.stored_numbers(stage).difference(claimed)
        return sorted(self._evidence.best(among, len(among)), key=lambda number: number not in stored)[:count]

    def _entry(self, stage: str, number: int, params: Flat, seeds: int) -> Entry:
        """A later round of the race takes the seeds of its block that the trial has not had."""
        if is_race(stage):
            own = [trial for trial in self._race if trial.number == number]
            used = sum(len(trial.seeds) for trial in own if seed_block(trial.stage) == seed_block(stage))
            block = self._plan.seeds(stage, number, MOST_SEEDS)[used:]
            return Entry(number, params, block.start, min(seeds, len(block)))
        return Entry(number, params, self._plan.seeds(stage, number, seeds).start, seeds)

    def _wave(self, stage: str, entries: list[Entry], **fields: Any) -> Wave:
        return Wave(stage, entries, self._plan.budget_in_words, seconds_used=self._ledger.clock.seconds_used, **fields)

    def _unselected(self) -> list[Trial]:
        numbers = {e.number for wave in self._waves if wave.is_unselected and not wave.pruner for e in wave.entries}
        return [trial for trial in self._search if trial.number in numbers]

    def _announce(self, wave: Wave) -> None:
        count, seeds, tried = len(wave.entries), wave.entries[0].seeds, len(self._search)
        if wave.stage == "search":
            what = f"searching, trials {tried + 1} to {tried + count}"
        elif wave.stage == "confirm":
            what = f"confirming trial {wave.entries[0].number} on {seeds} fresh seeds"
        else:
            what = f"racing {count} trials on {seeds} new {'seed' if seeds == 1 else 'seeds'} each"
        self._ledger.progress.stage(self._arm.label + what)
