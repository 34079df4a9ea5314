"""Takes a plan through its stages to a verdict, with any evaluator."""

from typing import Any

from reinforce.config.schema import Flat
from reinforce.config.settings import SETTINGS
from reinforce.files import write_text
from sweeps.analysis.verdict import sweep_verdict, training_verdict
from sweeps.config.plan import Plan
from sweeps.config.yaml_files import to_yaml
from sweeps.evaluators.interface import Evaluator
from sweeps.execution.progress import Progress
from sweeps.explanation.measuring import explain
from sweeps.search.journal import write_journal
from sweeps.search.ledger import Ledger
from sweeps.search.stages import choose, first_proposals, run_training
from sweeps.store.folder import Store
from sweeps.store.verdict import Verdict


def judge(
    plan: Plan, store: Store, evaluator: Evaluator, progress: Progress, recovered: dict[str, Flat] | None = None
) -> Verdict:
    """Trains what the folder lacks."""
    ledger = Ledger(plan, store, evaluator, progress, recovered or {})
    if evaluator.needs_first_waves:
        ledger.calibrate(first_proposals(ledger))
    if evaluator.scales:  # so that a trial's command gives its score again
        frozen = {env: scale.reference for env, scale in evaluator.scales.items() if scale.source != "bar"}
        ledger.plan = plan.with_reference_scores(frozen)
    if plan.kind == "train":
        return training_verdict(ledger, run_training(ledger))
    results, measurements = [], []
    for arm in plan.arms:
        results.append(choose(ledger, arm))
        measurements.append(explain(ledger, results[-1]))
    progress.stage("working out the verdict")
    verdict = sweep_verdict(ledger, results, measurements)
    if not store.is_finished():
        write_journal(store, [(result.arm, result.search) for result in results], evaluator.objective.sign)
    return verdict


def write_best_setting(plan: Plan, store: Store, verdict: Verdict) -> None:
    settings = dict(verdict.best.settings)
    suite = settings.pop("env", None)
    config: dict[str, Any] = SETTINGS.nest(settings) | {"sweep": {"objective": plan.options.sweep.objective}}
    if plan.has_own_trainer or verdict.objective.is_info:
        config["sweep"]["direction"] = plan.options.sweep.direction
    if suite:
        config["env"] = {"id": suite} | config.get("env", {})
        scales = verdict.study.scales if verdict.study else {}
        config["sweep"]["reference_scores"] = {env: scale.reference for env, scale in scales.items()}
    if suite and plan.options.tuned:  # the presets hold the keys that differ
        config["tuned"] = True
    if plan.options.init:
        config["init"] = plan.options.init
    write_text(store.folder / "best.yaml", to_yaml(config))
