"""Several environments as one evaluator. A seed trains once on each, and scores the mean of its normalised scores."""

import contextlib
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.settings import Settings
from reinforce.errors import ReinforceError
from reinforce.files import read_json, write_json, writing
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator, Outcome, Played, Proposal, Reference
from sweeps.evaluators.recording import record
from sweeps.evaluators.scales import all_scales, known_scales
from sweeps.execution.progress import Progress
from sweeps.store.curve_points import forward_filled
from sweeps.store.folder import Store
from sweeps.store.study import Scale
from sweeps.store.trial import RunId, Trial, trial_key
from sweeps.store.verdict import BestRun, Objective
from sweeps.store.wave import EARLY, LATE, MIDWAY, Pruner, Span

_CURVE_POINTS = 25


class SuiteEvaluator(Evaluator):
    """`inner` trains the parts of all proposals side by side. Each part is stored as it ends."""

    can_prune = False

    def __init__(self, plan: Plan, inner: Evaluator) -> None:
        self._plan, self._inner = plan, inner
        described = inner.objective.description.removesuffix(", lower is better")
        self.objective = Objective(inner.objective.name, f"{described}; normalised, and averaged over environments", 1)
        self.notes, self.compiled, self.shapes = inner.notes, inner.compiled, inner.shapes
        self.scales = known_scales(plan, inner)
        self._is_calibrated = False
        self._counted: set[str] = set()  # the parts that the progress has seen

    def close(self) -> None:
        self._inner.close()

    @contextlib.contextmanager
    def checkpointing(self, store: Store, progress: Progress) -> Iterator[None]:
        self._store, self._progress = store, progress
        with contextlib.suppress(ReinforceError, msgspec.ValidationError):  # without it, they are worked out again
            self.scales = msgspec.convert(read_json(store.scales), dict[str, Scale])
            self._is_calibrated = True
        with self._inner.checkpointing(store, progress):
            yield

    @property
    def needs_first_waves(self) -> bool:
        return not self._is_calibrated

    def calibrate(self, proposals: Sequence[Proposal]) -> None:
        """The scale comes from the first waves of all methods, so that it favours none."""
        trained = [parts for _, parts in self._train(proposals)]
        self._require_scores(trained)
        scales = all_scales(self._plan, self._inner, list(itertools.chain(*trained)))
        write_json(self._store.scales, msgspec.to_builtins(scales))
        self.scales, self._is_calibrated = scales, True

    def parts(self, proposal: Proposal) -> list[Proposal]:
        arm, parts = self._plan.arm_of(proposal.params), []
        for place, env in enumerate(self._plan.suite):
            params = {"env": env} | proposal.params
            parts.append(dataclasses.replace(proposal, params=params, settings=arm.settings(params), part=place))
        return parts

    def evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        for proposal, parts in self._train(proposals):
            yield self._outcome(proposal, parts)

    def reference(self, settings: Settings) -> Reference:
        samples = []
        for env, scale in self.scales.items():
            reference = self._inner.reference(self._plan.settings_on(env))
            samples.append(scale.normalize(reference.random_scores) if reference else np.zeros(1))
        count = max(min(map(len, samples)), 2)
        means = np.mean([np.resize(each, count) for each in samples], axis=0)
        return Reference(means - means.mean(), None)

    def seconds_per_run(self, proposal: Proposal, total_runs: int) -> float | None:
        """The time of one seed, on all environments together."""
        paces = [self._inner.seconds_per_run(part, total_runs) for part in self.parts(proposal)]
        return None if None in paces else sum(filter(None, paces))

    # The callers of these methods pass a trial's parts, so the inner evaluator answers.

    def under_way(self) -> dict[RunId, float]:
        return self._inner.under_way()

    def has_curves(self, proposal: Proposal, seeds: range) -> bool:
        return self._inner.has_curves(proposal, seeds)

    def curves_so_far(self, proposal: Proposal, seeds: range) -> Arrays:
        return self._inner.curves_so_far(proposal, seeds)

    def play(self, store: Store, run: BestRun, episodes: int) -> np.ndarray | None:
        return self._inner.play(store, run, episodes)

    def try_out(self, store: Store, trial: Trial) -> Played | None:
        return self._inner.try_out(store, trial)

    def has_collapsed(self, store: Store, trial: Trial) -> bool:
        return self._inner.has_collapsed(store, trial)

    def why_to_sample(self, store: Store, run: BestRun) -> str | None:
        return self._inner.why_to_sample(store, run)

    def export(self, store: Store, run: BestRun) -> None:
        self._inner.export(store, run)

    def _train(self, proposals: Sequence[Proposal]) -> Iterator[tuple[Proposal, list[Trial]]]:
        """Yields each proposal once all its parts are stored."""
        owners = {part.key: (part, proposal) for proposal in proposals for part in self.parts(proposal)}
        trials = {key: trial for key, (part, _) in owners.items() if (trial := self._stored(part))}
        self._progress.skip(sum(trial.runs for key, trial in trials.items() if key not in self._counted))
        self._counted |= owners.keys()
        lacking = [part for key, (part, _) in owners.items() if key not in trials]
        trained = (record(self._plan, self._store, self._inner, outcome) for outcome in self._inner.evaluate(lacking))
        arrived: Counter[str] = Counter()
        for trial in itertools.chain(list(trials.values()), trained):
            trials[trial.key] = trial
            _, proposal = owners[trial.key]
            arrived[proposal.key] += 1
            if arrived[proposal.key] == len(self._plan.suite):
                keys = (trial_key(proposal.stage, proposal.number, place) for place in range(len(self._plan.suite)))
                yield proposal, [trials[key] for key in keys]

    def _require_scores(self, trained: list[list[Trial]]) -> None:
        """If no first trial of a method has a score, that is a plain bug, which leaves no failure in the folder."""
        for arm in self._plan.arms:
            own = [parts for parts in trained if self._plan.arm_of(parts[0].params) is arm]
            failed = [[part for part in parts if part.failures and not part.scores] for parts in own]
            if not all(failed):
                continue
            with writing(self._store.folder):
                for part in itertools.chain(*trained):
                    if not part.scores:
                        self._store.trial_path(part.key).unlink()
            first = min(itertools.chain(*failed), key=lambda part: part.key)
            raise ReinforceError(
                f"{arm.label}Each of the first runs on {first.params['env']} failed. {first.failures[0].message}\n"
                f"To run just that, also with workers=0 for a debugger: {first.failures[0].command}"
            )

    def _stored(self, part: Proposal) -> Trial | None:
        """The part as stored, unless its wave was lost and decided anew, so that the file holds another setting."""
        trial = self._store.trial(part.key) if self._store.has(part.key) else None
        return trial if trial and (trial.params, trial.seeds) == (part.params, list(part.seeds)) else None

    def _outcome(self, proposal: Proposal, parts: list[Trial]) -> Outcome:
        """A seed that fails or diverges on one environment has done so for the trial."""
        unknown = np.full(len(proposal.seeds), np.nan)
        runs = [self._store.runs(part.key, "score.mean", "score.midway", "played.", "curve.") for part in parts]
        scores = [np.array(part.scores or unknown) for part in parts]
        are_returns = self._inner.can_prune  # other objectives have other scales than the returns
        spans: dict[Span, list[Any]] = {
            EARLY: [part.early_returns for part in parts],
            MIDWAY: [own["score.midway"] for own in runs],
            LATE: [part.late_returns for part in parts],
        }
        arrays = {"seed": np.array(proposal.seeds)} | self._curves(runs)
        arrays |= {f"measure.{env}": own for env, own in zip(self._plan.suite, scores, strict=True)}
        return Outcome(
            proposal,
            self._mean(scores),
            np.isin(proposal.seeds, [seed for part in parts for seed in part.diverged]),
            mean_returns=self._mean([own["score.mean"] for own in runs]) if are_returns else unknown,
            returns={span: self._mean(returns) for span, returns in spans.items()},
            steps=sum(part.steps for part in parts),
            seconds=sum(part.seconds for part in parts),
            started=min(part.started for part in parts),
            arrays=arrays,
            failures={failure.seed: failure.message for part in reversed(parts) for failure in part.failures},
            parts=parts,
        )

    def _mean(self, by_environment: Sequence[np.ndarray | list[float | None]]) -> np.ndarray:
        pairs = zip(self._plan.suite, by_environment, strict=True)
        mean: np.ndarray = np.mean([self.scales[env].normalize(np.array(own, float)) for env, own in pairs], axis=0)
        return mean

    def _curves(self, runs: list[Arrays]) -> Arrays:
        """The normalised score at equal shares of each budget, against the steps on all environments together."""
        if "curve.steps" not in runs[0]:
            return {}
        name = f"curve.{self.objective.name}"
        scores = self._mean([_coarse(own[name if name in own else "curve.return"]) for own in runs])
        steps = np.sum([_coarse(own["curve.steps"], ends=True) for own in runs], axis=0).mean(axis=0).astype(np.int64)
        played = np.sum([own["played.steps"] for own in runs], axis=0)
        return {"played.steps": played, "curve.steps": np.tile(steps, (len(scores), 1)), "curve.score": scores}


def _coarse(curves: np.ndarray, *, ends: bool = False) -> np.ndarray:
    """[seeds, _CURVE_POINTS]: means over equal shares of the budget, or the values at their ends."""
    shares = forward_filled(curves).repeat(_CURVE_POINTS, axis=1).reshape(len(curves), _CURVE_POINTS, curves.shape[1])
    coarse: np.ndarray = shares[:, :, -1] if ends else shares.mean(axis=2)
    return coarse
