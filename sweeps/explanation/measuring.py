"""Trains the gamma profile and the ablations, in waves that are stored like those of the search.

Every variant gets a first look on the first few of the confirmation's seeds, which chose nothing. The other runs
go, in two more looks, to the variants that are still in doubt.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from reinforce.config.schema import Flat, Role, spell
from sweeps.analysis.measurements import Measurements
from sweeps.config.options import MOST_SEEDS
from sweeps.config.space import key_with_role
from sweeps.explanation.variants import Variant, ablations_by_key, profile_gammas
from sweeps.search.bayes import Bayes
from sweeps.search.ledger import Ledger
from sweeps.search.selection import Evidence
from sweeps.search.stages import ArmResult
from sweeps.store.wave import Entry, Wave

_FEWEST_SEEDS = 6  # of a variant. With fewer, all-or-nothing scores agree by chance too often.
_FEWEST_TUNING_RUNS, _MOST_TUNING_RUNS = 4, 200  # at one gamma
_TUNING_SHARE, _FIRST_LOOK_SHARE, _MOST_FOR_A_FIRST_LOOK = 0.25, 0.3, 0.55


class _Look(NamedTuple):
    runs: float  # its share of those that are left
    focus: float  # how closely it keeps to the variants that are near a claim
    error: float  # its share of the error rate that the first look left


_LATER_LOOKS = (_Look(0.55, 0.5, 0.28), _Look(1.0, 3.0, 0.72))
_TUNING_WAVES, _SETTINGS_A_WAVE = 2, 4
_BOLDNESS = 1.5


def explain(ledger: Ledger, result: ArmResult) -> Measurements:
    return _Explainer(ledger, result).run()


class _Explainer:
    def __init__(self, ledger: Ledger, result: ArmResult) -> None:
        self._ledger, self._plan, self._result, self._arm = ledger, ledger.plan, result, result.arm
        self._winner, self._sign = result.winner.params, ledger.evaluator.objective.sign
        self._discount = key_with_role(self._arm.space, Role.DISCOUNT) or ""
        self._runs = self._plan.explain_runs(self._arm, result.budget)
        self._stored = [wave for wave in ledger.waves(self._arm) if wave.budget == self._plan.explanation_in_words]
        self._found = Measurements(self._arm.space, self._winner, self._sign, result.trials, len(self._plan.arms))
        if result.confirmation:
            self._found.add(result.confirmation)

    def run(self) -> Measurements:
        gammas, by_key = profile_gammas(self._arm, self._winner), self._ablations()
        wants_profile = bool(gammas)
        tuning = _FEWEST_TUNING_RUNS if len(self._arm.space) > 1 else 0
        self._found.runs_for_all = self._least(len(gammas) + sum(map(len, by_key))) + tuning * len(gammas)
        if self._stored:  # under `sweep.minutes` the runs may have been others then
            gammas = gammas if self._stored[0].stage == "tune" else []
        elif self._runs < self._least(len(gammas)) + tuning * len(gammas):
            gammas = []
        if gammas and tuning:
            self._tune(gammas, by_key)
        first = self._train("explain", lambda: self._first_look(gammas, by_key))
        if first and first.error_share < 1:
            for look in _LATER_LOOKS:
                self._train("explain", functools.partial(self._later_look, look, 1 - first.error_share))
        measured = {row.key for row in self._found.rows if not row.is_profile}
        lacks_profile = wants_profile and not any(row.is_profile for row in self._found.rows)
        self._found.unmeasured = ["the gamma profile"] if lacks_profile else []
        self._found.unmeasured += [ablations[0].key for ablations in by_key if ablations[0].key not in measured]
        return self._found

    def _ablations(self) -> list[list[Variant]]:
        if not self._arm.space:
            return []
        return ablations_by_key(self._arm, self._winner, self._result.evidence.surrogate)

    def _least(self, variants: int) -> int:
        """The fewest runs that measure this many variants against the winner."""
        return _FEWEST_SEEDS * variants + max(_FEWEST_SEEDS - self._found.seeds(self._winner), 0)

    def _tune(self, gammas: list[float], by_key: list[list[Variant]]) -> None:
        """A brief search at each gamma. They share one surrogate, so each helps its neighbours."""
        spare = self._runs - self._least(len(gammas) + sum(map(len, by_key)))
        runs = min(max(min(_TUNING_SHARE * self._runs, spare) / len(gammas), _FEWEST_TUNING_RUNS), _MOST_TUNING_RUNS)
        settings = min(int(runs / _TUNING_WAVES), _SETTINGS_A_WAVE)
        seeds = int(runs / _TUNING_WAVES / settings)

        def decide() -> Wave:
            proposals = [params for found in self._promising(gammas, settings) for params in found]
            numbered = zip(self._numbers("tune"), proposals, strict=False)
            return self._wave(
                "tune", [Entry(n, own, self._plan.seeds("tune", n, seeds).start, seeds) for n, own in numbered]
            )

        for _ in range(_TUNING_WAVES):
            self._train("tune", decide)

    def _evidence(self) -> Evidence:
        result = self._result
        if not self._found.tuning:
            return result.evidence
        # Their numbers start anew, and must not be taken for the search's.
        tuning = [dataclasses.replace(trial, number=-1 - trial.number) for trial in self._found.tuning]
        unselected = {trial.number for trial in result.unselected}
        return Evidence(self._arm.space, [*result.search, *result.race, *tuning], self._sign, unselected)

    def _promising(self, gammas: list[float], count: int) -> list[list[Flat]]:
        """The settings to try at each gamma. The first wave includes the winner's values of the other keys."""
        evidence, sampler = self._evidence(), Bayes(self._arm, self._plan.options.seed, self._sign, start={})
        random = np.random.default_rng([self._plan.options.seed, 3, len(self._found.tuning)])
        found = []
        for gamma in gammas:
            own = [] if self._found.tuning else [self._winner | {self._discount: gamma}]
            found.append(
                own + sampler.best_with({self._discount: gamma}, evidence, count - len(own), _BOLDNESS, random)
            )
        return found

    def _tuned(self, gammas: list[float]) -> list[Flat]:
        """At each gamma, the best of the settings that were tried there."""
        evidence, found = self._evidence(), []
        for gamma in gammas:
            tried = [n for n in evidence.contenders if evidence.first_trials[n].params[self._discount] == gamma]
            is_tuned = tried and len(self._arm.space) > 1
            best = evidence.first_trials[max(tried, key=evidence.estimate)].params if is_tuned else self._winner
            found.append(best | {self._discount: gamma})
        return found

    def _first_look(self, gammas: list[float], by_key: list[list[Variant]]) -> Wave:
        """If the first look needs most of the runs, it gets all of them, and all of the error rate."""
        left = self._runs_left() if self._runs else 0
        profile = self._tuned(gammas) if gammas else []
        variants = [Variant(self._discount, params, is_profile=True) for params in profile]
        for ablations in by_key:
            if self._least(_distinct([*variants, *ablations])) <= left:
                variants += ablations
        if not variants:
            return self._wave("explain", [])
        count, own = _distinct(variants), self._found.seeds(self._winner)
        is_only = self._least(count) > _MOST_FOR_A_FIRST_LOOK * left
        affordable = int(min(left / count, (left + own) / (count + 1)))
        seeds = min(affordable if is_only else max(int(_FIRST_LOOK_SHARE * affordable), _FEWEST_SEEDS), MOST_SEEDS)
        error_share = 1.0 if is_only else max(0.1, (seeds / affordable) ** 2)
        return self._wave("explain", self._entries([(variant, seeds) for variant in variants]), error_share)

    def _later_look(self, look: _Look, error_left: float) -> Wave:
        found, left, focus = self._found, look.runs * self._runs_left(), look.focus
        weights = [_weight(row, near, focus) for row, near in zip(found.rows, found.nearness(), strict=True)]
        had = [found.seeds(row.params) for row in found.rows]

        def seeds(step: float) -> list[int]:
            return [min(count + int(step * weight), MOST_SEEDS) for count, weight in zip(had, weights, strict=True)]

        def cost(step: float) -> int:
            return sum(seeds(step)) - sum(had) + max(max(seeds(step)) - found.seeds(self._winner), 0)

        step = left / sum(weights)
        while step > 0 and cost(step) > left:
            step = math.floor(0.97 * step)
        variants = [Variant(row.key, row.params, row.is_profile) for row in found.rows]
        entries = self._entries(list(zip(variants, seeds(step), strict=True)))
        return self._wave("explain", [entry for entry in entries if entry.seeds], look.error * error_left)

    def _runs_left(self) -> float:
        sweep = self._plan.options.sweep
        if sweep.minutes and sweep.explain_runs is None:  # the last waves make up for what the others were off by
            return self._ledger.clock.runs_until(self._ledger.deadline(self._arm))
        return self._runs - sum(len(trial.seeds) for trial in (*self._found.tuning, *self._found.explaining_trials))

    def _entries(self, wanted: Sequence[tuple[Variant, int]]) -> list[Entry]:
        """Brings each variant to its number of seeds, and the winner to the largest. No run is trained twice."""
        entries = []
        had: dict[str, int] = {}
        winner = Variant("", self._winner), max(seeds for _, seeds in wanted)
        for number, (variant, seeds) in zip(self._numbers("explain"), [*wanted, winner], strict=False):
            before = had.setdefault(spell(variant.params), self._found.seeds(variant.params))
            had[spell(variant.params)] = max(before, seeds)
            block = self._plan.seeds("confirm", 0, max(before, seeds))[before:]
            entries.append(Entry(number, variant.params, block.start, len(block), variant.key, variant.is_profile))
        return entries

    def _numbers(self, stage: str) -> range:
        """Arms take turns, as in the search."""
        taken = [
            entry.number for wave in self._ledger.waves(self._arm) if wave.stage == stage for entry in wave.entries
        ]
        arms = len(self._plan.arms)
        return range(max(taken) + arms if taken else self._plan.arms.index(self._arm), 10**5, arms)

    def _wave(self, stage: str, entries: list[Entry], error_share: float = 0.0) -> Wave:
        words, used = self._plan.explanation_in_words, self._ledger.clock.seconds_used
        return Wave(stage, entries, words, seconds_used=used, error_share=error_share)

    def _train(self, stage: str, decide: Callable[[], Wave]) -> Wave | None:
        """The next wave: the stored one, or else a new one."""
        ledger = self._ledger
        if self._stored and self._stored[0].stage == stage:
            wave = self._stored.pop(0)
        elif not self._stored and not ledger.is_settled and (wave := decide()).entries:
            wave = ledger.save_wave(self._arm, wave)
        else:
            return None
        what = "tuning the other keys at each gamma" if stage == "tune" else "measuring what each key is worth"
        ledger.progress.stage(self._arm.label + what)
        keep = self._found.tuning.append if stage == "tune" else self._found.add
        for trial in ledger.train(self._arm, wave):
            keep(trial)
        if stage == "explain":
            self._found.look(wave)
        return wave


def _weight(row: Entry, nearness: float | None, focus: float) -> float:
    """An answered variant gets runs only where no other wants them, and then mostly to sharpen the profile."""
    if nearness is None:
        return 0.05 if row.is_profile else 0.005
    weight: float = 0.1 + nearness**focus
    return weight / 2 if row.is_profile else weight


def _distinct(variants: list[Variant]) -> int:
    return len({spell(variant.params) for variant in variants})
