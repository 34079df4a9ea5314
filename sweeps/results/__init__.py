"""A finished sweep or training, for people and programs to read."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from reinforce.config.schema import FLAG, whole
from reinforce.errors import InputError, ReinforceError
from sweeps.results import summary
from sweeps.store.annotations import read_annotations
from sweeps.store.completeness import warn_of_missing_files
from sweeps.store.folder import Store
from sweeps.store.trial import Trial

if TYPE_CHECKING:  # these are slow to import, and printing a summary needs neither
    import pandas as pd

    from reinforce.export.saved import SavedPolicy


class Results:
    def __init__(self, store: Store, *, trust: bool = False) -> None:
        """With `trust`, any code that the folder names may run."""
        self.store, self.manifest = store, store.manifest()
        self.trust = FLAG.check("trust", trust)
        verdict = store.verdict()
        if verdict is None:
            raise InputError(f"{store.name} is not finished. Continue it with `{store.command('resume')}`.")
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
        return "\n".join([str(self.folder), *(f"{heading:<15} {text}" for heading, text in self.verdict.lines)])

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
        return summary.winner_json(self, self.verdict.best)

    @cached_property
    def records(self) -> list[Trial]:
        """Every trial at every stage."""
        return self.store.trials(without=self.missing)

    @cached_property
    def parts(self) -> list[Trial]:
        """Like `records`, but a trial on several environments comes as its part on each."""
        return [part for trial in self.records for part in self.store.parts(trial, without=self.missing)]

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
        for trial in self.parts:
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
        for trial in self.parts:
            curves = self.store.curves(trial.key)
            filled = ~np.isnan(curves["score" if self.manifest.own_trainer else "return"])
            labels = {"stage": trial.stage, "trial": trial.number} | self._env_of(trial)
            labels["seed"] = np.repeat(trial.seeds, filled.sum(axis=1))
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
        frames = []
        for part in self.store.parts(self.required_trial(self.verdict.best.key), without=self.missing):
            runs = self.store.runs(part.key, "seed", "played.episodes", "episodes.")
            frame = pd.DataFrame(self._env_of(part) | {"seed": runs["seed"].repeat(runs["played.episodes"])})
            frame["episode"] = frame.groupby("seed").cumcount()
            frames.append(frame.assign(**{"return": runs["episodes.returns"], "length": runs["episodes.lengths"]}))
        return pd.concat(frames, ignore_index=True)

    def policy(self, seed: int | None = None, *changes: str, trust: bool = False) -> "SavedPolicy":
        """The best run's policy, or that of another seed of the best setting. It imports the code that it needs.

        `changes` are overrides such as "env.kwargs.g=5". "env=NAME" chooses among the environments of a study.
        """
        from sweeps.results.playing import load_policy

        self._require_built_in("policy")
        return load_policy(self, seed, changes, trust)

    def evaluate(
        self, episodes: int = 100, *changes: str, greedy: bool = False, seed: int | None = None, trust: bool = False
    ) -> dict[str, Any]:
        """Plays the policy on fresh episodes of the real environment: its `score`, 95% `interval` and `episodes`.

        `changes` are as for `policy`. With "reference=module:function", that rule plays the same episodes.
        """
        from sweeps.results.playing import evaluate

        episodes, greedy = whole(1, 10**7).check("episodes", episodes), FLAG.check("greedy", greedy)
        figures = evaluate(Results.policy(self, seed, *changes, trust=trust), episodes, greedy)
        return figures | {"changed_code": self.changed_code} if self.changed_code else figures

    @property
    def best_run_folder(self) -> Path | None:
        """The folder with the files that the best run of your own trainer wrote, if it wrote any."""
        run = self.verdict.best_run
        return self.store.run_folder(run.key, run.seed) if run.folder else None

    def _env_of(self, trial: Trial) -> dict[str, Any]:
        return {"env": trial.params["env"]} if self.manifest.environments else {}

    def _require_built_in(self, what: str) -> None:
        if self.manifest.own_trainer:
            files = f" The best run's files are in {self.best_run_folder}." if self.best_run_folder else ""
            raise InputError(f"{self.name} was trained by your own trainer, so it holds no {what}.{files}")

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return summary.to_json(self)

    def required_trial(self, key: str) -> Trial:
        """A trial that the caller cannot go on without."""
        path = self.store.trial_path(key)
        if path in self.missing:
            raise ReinforceError(f"{path} is missing or damaged. `{self.store.command('resume')}` rebuilds it.")
        return self.store.trial(key)
