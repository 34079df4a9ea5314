"""The keys that steer a command, as opposed to the settings of a run."""

import re
from dataclasses import dataclass, field
from typing import Any

from reinforce.config.schema import (
    FLAG,
    MAPPING,
    POSITIVE,
    TEXT,
    Rule,
    Schema,
    list_of,
    one_of,
    optional,
    setting,
    whole,
)
from sweeps.config.annotations import NOTE, TAGS

MOST_TRIALS = 100_000
MOST_SEEDS = 1_000  # of one trial at one stage
MOST_RUNS = 1_000_000  # of one command


def _folder_name(value: Any) -> str:
    name = str(value)
    if not re.fullmatch(r'(?![.\s-])[^\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]{1,60}(?<![.\s])', name):
        raise ValueError
    return name


NAME = Rule(
    'a folder name of at most 60 characters, without / \\ : * ? " < > | and not starting with a dot or a dash',
    _folder_name,
)


@dataclass(frozen=True)
class SweepOptions:
    name: str = setting("bayes", one_of("bayes", "tpe", "grid", "random"), "how trials are chosen")
    runs: int | None = setting(None, optional(whole(1, MOST_RUNS)), "budget: whole runs for the search and the race")
    minutes: float | None = setting(None, optional(POSITIVE), "budget: wall time of the whole sweep")
    trials: int | None = setting(None, optional(whole(1, MOST_TRIALS)), "budget: settings to try")
    # Null, from here to `explain_runs`, follows the budget.
    seeds: int | None = setting(None, optional(whole(1, MOST_SEEDS)), "seeds of a trial")
    first_wave: int | None = setting(None, optional(whole(2, MOST_TRIALS)), "trials that fill the space at first")
    wave: int | None = setting(None, optional(whole(1, MOST_TRIALS)), "trials of each later wave")
    prune: bool | None = setting(
        None, optional(FLAG), "true stops trials behind the median; false none; null those where that is safe"
    )
    finalists: int | None = setting(None, optional(whole(0, 1000)), "trials that race on new seeds; 0 skips the race")
    race_seeds: int | None = setting(
        None, optional(whole(1, MOST_SEEDS // 3)), "seeds of the race's first round; the second has 3 times that"
    )
    confirm_seeds: int | None = setting(
        None, optional(whole(0, 100_000)), "fresh seeds for the winner; 0 skips confirming"
    )
    explain_runs: int | None = setting(
        None, optional(whole(0, MOST_RUNS)), "runs for the gamma profile and the ablations; 0 skips them"
    )
    start: dict[str, Any] = setting({}, MAPPING, "values of searched keys to try first, as sweep.start.KEY")
    compare: tuple[str, ...] = setting(
        (), list_of(TEXT, "[env,baseline]"), "keys whose listed values are each tuned on their own, at equal budgets"
    )
    reference_scores: dict[str, Any] = setting(
        {}, MAPPING, "under env=a,b: the score that counts as 1 on each, as sweep.reference_scores.ENV"
    )
    objective: str | None = setting(
        None, optional(TEXT), "final (return over the last tenth), mean, evaluation, info.KEY, or a measure"
    )
    direction: str = setting("maximize", one_of("maximize", "minimize"), "which way info.KEY or your trainer is better")
    evaluation_episodes: int = setting(
        20, whole(1, 100_000), "a final policy's, for sweep.objective=evaluation, env.test_kwargs and reference"
    )
    timeout: float | None = setting(
        None, optional(POSITIVE), "seconds without progress after which a run has failed; null follows the times seen"
    )


@dataclass(frozen=True)
class Options:
    seed: int = setting(0, whole(0, 2**62), "first seed of `train`; sweeps with different seeds share none")
    seeds: int = setting(1, whole(1, 100_000), "runs of `train`")
    name: str | None = setting(None, optional(NAME), "folder in outputs/; giving it again resumes")
    tags: dict[str, str | None] = setting({}, TAGS, "labels to find the result by, as tags.KEY=value")
    note: str | None = setting(None, optional(NOTE), "any text to keep with the result")
    init: str | None = setting(None, optional(TEXT), "result whose best policy and settings each run starts from")
    tuned: bool | None = setting(
        None, optional(FLAG), "use the tuning in the environment's preset; null: unless several are listed"
    )
    workers: int | None = setting(
        None, optional(whole(0, 1024)), "local processes; null: all allowed cores; 0: none, for a debugger"
    )
    runs_per_gpu: int | None = setting(
        None, optional(whole(1, 1024)), "runs of your trainer that share a GPU; null: one, or as workers makes it"
    )
    cluster: str | None = setting(None, optional(TEXT), "address of a Dask scheduler, tcp://host:port")
    track: bool = setting(True, FLAG, "write MLflow now; `reinforce sync` can do it later")
    report: bool = setting(True, FLAG, "write the report now; `reinforce report` can do it later")
    progress: bool = setting(True, FLAG, "show progress on standard error")
    trust: bool = setting(False, FLAG, "let `resume` and `init` import code inside the result's folder")
    code_changed: str = setting("refuse", one_of("refuse", "harmless"), "harmless continues a result after an edit")
    sweep: SweepOptions = field(default_factory=SweepOptions)


OPTIONS = Schema(Options)
BUDGETS = ("sweep.runs", "sweep.minutes", "sweep.trials")
SCORING = ("sweep.objective", "sweep.direction")
SIZES = tuple(
    f"sweep.{key}" for key in ("seeds", "first_wave", "wave", "prune", "finalists", "race_seeds", "confirm_seeds")
)
# They hold for one command, and a folder's plan has no say in them.
UNSTORED = ("cluster", "trust", "code_changed", "tags", "note")
# A resume may change these.
INCIDENTAL = ("name", "workers", "runs_per_gpu", "track", "report", "progress", "sweep.timeout", *UNSTORED)
