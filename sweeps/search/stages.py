"""Search, race, confirm. Each stage has its own seeds, and those of the last choose nothing."""

from collections import Counter
from dataclasses import dataclass

from reinforce.config.schema import Flat
from sweeps.config.plan import Arm, Plan
from sweeps.evaluators.objective import Objective
from sweeps.evaluators.population import Job, Runner
from sweeps.search.sampler import Search, waves
from sweeps.search.selection import Evidence, pruning_bar
from sweeps.store.folder import Trial


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    objective: Objective
    search: list[Trial]
    unled: list[Trial]  # those that no score had a say in
    race: list[Trial]
    evidence: Evidence
    winner: int
    confirmation: Trial | None


class Stages:
    def __init__(self, plan: Plan, arm: Arm, runner: Runner) -> None:
        self._plan, self._arm, self._runner, self._options = plan, arm, runner, plan.arm_options
        self._prefix = "".join(f"{name}: " for name in arm.fixed.values())
        self._objective = runner.objective(arm.structures()[0])

    def run(self) -> ArmResult:
        search = self._search()
        race, evidence, winner = self._race(search)
        confirmation = None
        if self._options.confirm_seeds:
            self._announce(f"confirming trial {winner} on {self._options.confirm_seeds} fresh seeds")
            job = self._job("confirm", winner, evidence.first[winner].params, self._options.confirm_seeds)
            (confirmation,) = self._runner.run([job])
        is_led = self._options.name == "tpe" and not self._arm.is_grid
        unled = search[: self._options.first_wave] if is_led or any(not t.scores for t in search) else search
        if self._arm.is_grid:  # a round of the race that left no trial out chose nothing either
            rounds = Counter(trial.stage for trial in race)
            unled = unled + [trial for trial in race if rounds[trial.stage] == len(search)]
        objective = self._runner.objective(self._arm.settings(evidence.first[winner].params))
        return ArmResult(self._arm, objective, search, unled, race, evidence, winner, confirmation)

    def _search(self) -> list[Trial]:
        arm, options, numbers = self._arm, self._options, self._plan.trial_numbers(self._arm)
        if arm.is_grid:
            self._announce(f"trying a grid of {len(numbers)} settings on {options.seeds} seeds each")
            grid = zip(numbers, arm.grid(), strict=True)
            return self._runner.run([self._job("search", number, params, options.seeds) for number, params in grid])
        search = Search(arm.space, options, self._plan.options.seed, self._objective.sign)
        trials: list[Trial] = []
        for wave in waves(len(numbers), options):
            self._announce(f"searching, trials {wave.start + 1} to {wave.stop} of {len(numbers)}")
            proposed = zip(wave, map(arm.applicable, search.propose(wave)), strict=True)
            jobs = [self._job("search", numbers[index], params, options.seeds) for index, params in proposed]
            done = self._runner.run(jobs, pruning_bar(trials) if options.prune and self._objective.is_return else None)
            search.tell(done)
            trials += done
        return trials

    def _race(self, search: list[Trial]) -> tuple[list[Trial], Evidence, int]:
        race: list[Trial] = []
        evidence = self._evidence(search)
        field = list(evidence.first)
        for stage, size, seeds in self._plan.race_rounds(len(field)):
            field = evidence.best(field, size)
            self._announce(f"racing {len(field)} trials on {seeds} new seeds each")
            race += self._runner.run([self._job(stage, n, evidence.first[n].params, seeds) for n in sorted(field)])
            evidence = self._evidence(search + race)
        return race, evidence, evidence.best(field, 1)[0]

    def _evidence(self, trials: list[Trial]) -> Evidence:
        return Evidence(self._arm.space, trials, self._objective.sign, self._objective.random_scores.mean())

    def _job(self, stage: str, number: int, params: Flat, seeds: int) -> Job:
        return Job(stage, number, params, self._arm.settings(params), self._plan.seeds(stage, number, seeds))

    def _announce(self, what: str) -> None:
        self._runner.progress.stage(self._prefix + what)


def train(plan: Plan, runner: Runner) -> Trial:
    seeds = plan.seeds("train", 0, plan.options.seeds)
    runner.progress.stage(f"training on {len(seeds)} seed{'s' * (len(seeds) > 1)}")
    return runner.run([Job("train", 0, {}, plan.arms[0].settings({}), seeds)])[0]
