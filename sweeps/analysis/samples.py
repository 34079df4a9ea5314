"""The runs behind a winner's score, by environment."""

from collections.abc import Mapping

from sweeps.analysis.intervals import estimate_of_runs
from sweeps.analysis.studies import Sample
from sweeps.store.estimate import Estimate
from sweeps.store.folder import Store
from sweeps.store.study import Scale
from sweeps.store.verdict import Winner


def samples_of(store: Store, best: Winner, env: str, scales: Mapping[str, Scale]) -> dict[str, Sample]:
    """`env` names the environment of a winner that has but one. A winner without a score has none."""
    if best.score is None:
        return {}
    trial = store.trial(best.key)
    if not trial.parts:
        count = 1 if trial.may_ignore_seeds and best.interval is None else len(trial.seeds)
        score = Estimate(best.score, best.interval)
        return {env: Sample(trial.seeds[:count], trial.scores[:count], score)}
    samples = {}
    for part in store.parts(trial):
        scale = scales[part.params["env"]]
        score = estimate_of_runs(part.scores, part.failed, [*part.scores, scale.random], scale.sign)
        samples[part.params["env"]] = Sample(part.seeds, part.scores, score)
    return samples
