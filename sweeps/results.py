"""A finished sweep or training, for people and programs to read."""

import logging
import math
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import FLAG, optional, whole
from reinforce.errors import InputError, ReinforceError
from sweeps.store.annotations import read_annotations
from sweeps.store.completeness import is_whole, warn_of_missing_files
from sweeps.store.folder import Store
from sweeps.store.trial import Trial
from sweeps.store.verdict import Ablation, ProfilePoint, Winner

if TYPE_CHECKING:  # these are slow to import, and printing a summary needs neither
    import pandas as pd

    from reinforce.export.saved import SavedPolicy

log = logging.getLogger(__name__)


class Results:
    def __init__(self, store: Store, *, trust: bool = False) -> None:
        """With `trust`, any code that the folder names may run."""
        self.store, self.manifest = store, store.manifest()
        self.trust = FLAG.check("trust", trust)
        verdict = store.verdict()
        if verdict is None:
            raise InputError(f"{store.name} is not finished. Continue it with `reinforce resume`.")
        self.verdict = verdict
        self.changed_code: list[str] = []  # as of the last policy that was loaded
        self.missing: list[Path] = []  # files that the folder has lost, where `load` looked for them

    @classmethod
    def load(cls, store: Store, *, trust: bool = False) -> Self:
        """For a folder that this process did not just finish. It warns of lost files, and goes on without them."""
        results = cls(store, trust=trust)
        results.missing = warn_of_missing_files(store)
        return results

    def __repr__(self) -> str:
        return "\n".join([str(self.folder), *(f"{heading:<16}{text}" for heading, text in self.verdict.lines)])

    @property
    def name(self) -> str:
        return self.store.name

    @property
    def folder(self) -> Path:
        return self.store.folder

    @property
    def tags(self) -> dict[str, str]:
        return read_annotations(self.store).tags

    @property
    def note(self) -> str:
        return read_annotations(self.store).note

    @property
    def best(self) -> dict[str, Any]:
        """The best setting: `trial`, `params`, `tuning_score`, and the `score` and `interval` from fresh seeds."""
        return self._summary(self.verdict.best)

    @cached_property
    def records(self) -> list[Trial]:
        """Every trial at every stage."""
        return self.store.trials(without=self.missing)

    @property
    def trials(self) -> "pd.DataFrame":
        """One row for each trial and stage."""
        import pandas as pd

        return pd.DataFrame(
            {"stage": t.stage, "trial": t.number, **t.params, "state": t.state, "score": t.score, "seeds": len(t.seeds)}
            | {"mean_return": t.mean_return, "steps": t.steps, "command": t.command}
            for t in self.records
        )

    @property
    def runs(self) -> "pd.DataFrame":
        """One row for each seed of each trial, with the environment's own measures."""
        import pandas as pd

        frames = []
        for trial in self.records:
            runs = self.store.runs(trial.key, "seed", "diverged", "played.", "solved_at", "measure.")
            columns = {name.removeprefix("played.").removeprefix("measure."): array for name, array in runs.items()}
            results = {"failed": trial.failed, "score": trial.scores or np.nan}
            params = {key: [value] * len(trial.seeds) for key, value in trial.params.items()}
            frames.append(pd.DataFrame({"stage": trial.stage, "trial": trial.number, **params, **columns, **results}))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    @property
    def curves(self) -> "pd.DataFrame":
        """Each seed's curves: means over each hundredth of its budget, with the `steps` and `episodes` so far."""
        import pandas as pd

        frames = []
        for trial in self.records:
            curves = {
                name.removeprefix("curve."): array for name, array in self.store.runs(trial.key, "curve.").items()
            }
            filled = ~np.isnan(curves["score" if self.manifest.own_trainer else "return"])
            labels = {"stage": trial.stage, "trial": trial.number, "seed": np.repeat(trial.seeds, filled.sum(axis=1))}
            order = dict.fromkeys([*(name for name in ("steps", "episodes") if name in curves), *curves])
            frames.append(pd.DataFrame(labels | {name: curves[name][filled] for name in order}))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    @property
    def episodes(self) -> "pd.DataFrame":
        """Every training episode of a `train`. A sweep keeps only `curves`."""
        import pandas as pd

        self._require_built_in("episodes")
        if self.verdict.kind != "train":
            raise InputError("A sweep keeps curves, not episodes. A trial's `command` trains it again with them.")
        runs = self.store.runs(self.required_trial(self.verdict.best.key).key, "seed", "played.episodes", "episodes.")
        frame = pd.DataFrame({"seed": runs["seed"].repeat(runs["played.episodes"])})
        frame["episode"] = frame.groupby("seed").cumcount()
        return frame.assign(**{"return": runs["episodes.returns"], "length": runs["episodes.lengths"]})

    def policy(self, seed: int | None = None, *, trust: bool = False) -> "SavedPolicy":
        """The best run's policy, or that of another seed of the best setting. It imports the code that it needs."""
        from reinforce.sources.trust import foreign_names, require_trust_where_due
        from sweeps.evaluators.old_rules import as_trained

        self._require_built_in("policy")
        best_run = self.verdict.best_run
        seed = optional(whole(0, 2**63)).check("seed", seed)
        trial = self.required_trial(best_run.key)
        saved = self.store.policy(trial.key, best_run.seed if seed is None else seed)
        if not (FLAG.check("trust", trust) or self.trust):
            require_trust_where_due(self.folder, foreign_names(saved.settings))
        self._name_changed_code(saved)
        saved = replace(saved, settings=as_trained(trial.settings))
        self._require_spaces(saved)
        return saved

    @property
    def best_run_folder(self) -> Path | None:
        """With the files that the best run of your own trainer wrote, if it wrote any."""
        run = self.verdict.best_run
        return self.store.run_folder(run.key, run.seed) if run.folder else None

    def _require_built_in(self, what: str) -> None:
        if self.manifest.own_trainer:
            files = f" The best run's files are in {self.best_run_folder}." if self.best_run_folder else ""
            raise InputError(f"{self.name} was trained by your own trainer, so it holds no {what}.{files}")

    def _name_changed_code(self, saved: "SavedPolicy") -> None:
        from reinforce.sources.digests import source_digests

        before, now = self.manifest.code, source_digests([saved.settings])
        # Other trials may have used more files than this one, so only this one's are compared.
        changed = [file for file in now if before is not None and before.get(file) != now[file]]
        if changed and changed != self.changed_code:
            log.warning("%s changed since %s was trained: old weights meet new code.", ", ".join(changed), self.name)
        if before is None and now:
            log.info("%s has no record of its code, so a change to %s cannot be noticed.", self.name, ", ".join(now))
        self.changed_code = changed

    def _require_spaces(self, saved: "SavedPolicy") -> None:
        from reinforce.export.shapes import exported_spaces, spaces_of

        model = self.folder / "model" / "policy.npz"
        if is_whole(model):
            self.store.require_shapes(exported_spaces(model), spaces_of(saved.policy.task))
        saved.check_layers()

    def evaluate(
        self, episodes: int = 100, *, greedy: bool = False, seed: int | None = None, trust: bool = False
    ) -> dict[str, Any]:
        """Plays the policy on fresh episodes of the real environment: its `score`, 95% `interval` and `episodes`."""
        from sweeps.analysis.intervals import estimate

        episodes, greedy = whole(1, 10**7).check("episodes", episodes), FLAG.check("greedy", greedy)
        found = estimate(self.policy(seed, trust=trust).returns(episodes, greedy=greedy))
        figures = {"score": found.mean, "interval": found.interval, "episodes": episodes}
        return figures | {"changed_code": self.changed_code} if self.changed_code else figures

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        summary = {
            "name": self.name,
            "folder": str(self.folder),
            "tags": self.tags,
            "note": self.note,
            "compiled": self.manifest.compiled,
            "steps": sum(trial.steps for trial in self.records),
            "train_seconds": sum(trial.seconds for trial in self.records),
            "objective": self.verdict.objective.name,
            "random_score": self.verdict.random_score,
        }
        if self.verdict.kind == "train":
            figures = {name: self.best[name] for name in ("score", "interval", "median", "worst", "failed")}
            return summary | figures | {"runs": self._runs_json()}
        searched, leader = [trial for trial in self.records if trial.stage == "search"], self.verdict.leader
        return summary | {
            "best": self.best,
            "trials": [{"number": t.number, "params": t.params, "state": t.state, "score": t.score} for t in searched],
            "best_run": asdict(self.verdict.best_run),
            "effects": {key: asdict(effect) for key, effect in leader.effects.items()},
            "tied_gamma": leader.gamma_curve["tied"] if leader.gamma_curve else leader.tied_gamma,
            "gamma_profile": [_profile_json(point) for point in leader.gamma_profile],
            "ablations": [_ablation_json(ablation) for ablation in leader.ablations],
            "winners": [self._summary(arm.best) for arm in self.verdict.arms],
        }

    def required_trial(self, key: str) -> Trial:
        """A trial that the caller cannot go on without."""
        path = self.store.trial_path(key)
        if path in self.missing:
            raise ReinforceError(f"{path} is missing or damaged. `{self.store.command('resume')}` rebuilds it.")
        return self.store.trial(key)

    def _summary(self, best: Winner) -> dict[str, Any]:
        if best.score is not None and best.median is None and is_whole(self.store.trial_path(best.key)):
            scores, sign = self.store.trial(best.key).scores, self.verdict.objective.sign  # format 1 stored neither
            best = replace(best, median=float(np.median(scores)), worst=min(scores, key=lambda score: sign * score))
        names = ("trial", "params", "tuning_score", "score", "interval", "median", "worst", "failed")
        return {name: getattr(best, name) for name in names}

    def _runs_json(self) -> list[dict[str, Any]]:
        trial = self.required_trial(self.verdict.best.key)
        runs = self.store.runs(trial.key, "diverged", "played.episodes", "episodes.", "measure.")
        states = trial.run_states(runs["diverged"])
        if self.manifest.own_trainer:
            histories = _reported_scores(self.store.runs(trial.key, "curve.steps", "curve.score"))
        else:
            histories = _played_episodes(runs)
        measures = {name.removeprefix("measure."): runs[name].tolist() for name in runs if name.startswith("measure.")}
        return [
            {
                "seed": seed,
                "state": states[run],
                "score": trial.scores[run],
                **histories[run],
                "measures": {
                    name: values[run] if math.isfinite(values[run]) else None for name, values in measures.items()
                },
            }
            for run, seed in enumerate(trial.seeds)
        ]


def _played_episodes(runs: Arrays) -> list[dict[str, Any]]:
    ends = runs["played.episodes"].cumsum()[:-1]
    by_run = zip(np.split(runs["episodes.returns"], ends), np.split(runs["episodes.lengths"], ends), strict=True)
    return [{"returns": returns.tolist(), "lengths": lengths.tolist()} for returns, lengths in by_run]


def _reported_scores(runs: Arrays) -> list[dict[str, Any]]:
    by_run = zip(runs["curve.steps"], runs["curve.score"], np.isfinite(runs["curve.score"]), strict=True)
    return [{"steps": steps[known].tolist(), "scores": scores[known].tolist()} for steps, scores, known in by_run]


def _profile_json(point: ProfilePoint) -> dict[str, Any]:
    figures = {"gamma": point.gamma, "params": point.params, "score": point.score, "interval": point.score_interval}
    return figures | {"seeds": point.seeds, "failed": point.failed, "command": point.command}


def _ablation_json(ablation: Ablation) -> dict[str, Any]:
    figures = {"key": ablation.key, "value": ablation.value, "difference": ablation.gap.mean}
    figures |= {"interval": ablation.gap.interval, "score": ablation.score, "seeds": ablation.seeds}
    return figures | {"failed": ablation.failed, "command": ablation.command}
