"""One `train`, `sweep` or `resume`: checks the plan, claims its folder, trains, judges, and writes the views."""

import contextlib
import logging
import shlex
import traceback
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

from reinforce.errors import ReinforceError
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator
from sweeps.execution.progress import Progress
from sweeps.store.completeness import missing_files
from sweeps.store.folder import OUTPUTS, Store
from sweeps.store.origin import Origin, find_origin
from sweeps.store.verdict import Verdict
from sweeps.tracking.tracker import Tracker

log = logging.getLogger(__name__)


def carry_out(
    plan: Plan, command: str, *, store: Store | None = None, client: Any = None
) -> tuple[Store, dict[str, str]]:
    """Returns the finished store, and the links into the MLflow UI.

    Everything that can be refused is refused before the folder is made.
    """
    with contextlib.ExitStack() as stack:
        tracker = stack.enter_context(Tracker(enabled=plan.options.track))  # first: MLflow loads while the engine does
        import scipy.linalg  # noqa: F401 (its BLAS must be loaded before its threads can be limited)

        from reinforce.isolation.supervision import Supervisor, supervised_by
        from sweeps.driver.extending import with_stored_sizes
        from sweeps.driver.folders import claim
        from sweeps.driver.same_code import current_code, require_trust_for_plan, with_stored_names

        if store:
            require_trust_for_plan(store, plan)
        elif plan.options.name and (named := Store(OUTPUTS / plan.options.name)).exists():
            plan = with_stored_sizes(named, with_stored_names(named, plan))
        code = current_code(plan)
        stack.enter_context(supervised_by(Supervisor(plan.options.workers == 0, plan.options.sweep.timeout)))
        stack.enter_context(threadpool_limits(1))  # the matrices are small, and sums must not depend on the cores
        origin = origin_of(plan, store)
        evaluator = stack.enter_context(contextlib.closing(make_evaluator(plan, client, origin)))
        store = stack.enter_context(claim(plan, command, evaluator, code, store))
        if origin:
            origin.keep_in(store)
        if verdict := store.verdict():
            _rebuild_lost_files(plan, store, evaluator, verdict)
            tracker.follow(store)
        else:
            tracker.follow(store)
            _finish(plan, store, evaluator)
        return store, _write_views(plan, store, tracker)


def origin_of(plan: Plan, store: Store | None = None) -> Origin | None:
    """What `init` names. The command's own folder is asked first."""
    options = plan.options
    continued = store or (Store(OUTPUTS / options.name) if options.name else None)
    return find_origin(options.init, continued) if options.init else None


def make_evaluator(plan: Plan, client: Any, origin: Origin | None) -> Evaluator:
    if plan.has_own_trainer:
        from sweeps.evaluators.trainer import TrainerEvaluator

        return TrainerEvaluator(plan, client)
    from sweeps.evaluators.population import PopulationEvaluator
    from sweeps.evaluators.scales import known_scales
    from sweeps.evaluators.suite import SuiteEvaluator

    with contextlib.ExitStack() as refused:
        evaluator = refused.enter_context(contextlib.closing(PopulationEvaluator(plan, client, origin)))
        known_scales(plan, evaluator)  # a wrong reference is refused before anything trains
        refused.pop_all()
    return SuiteEvaluator(plan, evaluator) if plan.suite else evaluator


def _finish(plan: Plan, store: Store, evaluator: Evaluator) -> None:
    from sweeps.driver.judging import write_best_setting
    from sweeps.driver.same_code import with_code_changes

    with _saying_how_to_resume(plan, store):
        verdict = _judge(plan, store, evaluator)
        write_best_setting(plan, store, verdict)
        for run in verdict.exported_runs:
            evaluator.export(store, run)
        store.save_verdict(with_code_changes(verdict, store.manifest()))


def _rebuild_lost_files(plan: Plan, store: Store, evaluator: Evaluator, verdict: Verdict) -> None:
    """The verdict stays as it is."""
    from sweeps.driver.judging import write_best_setting
    from sweeps.driver.repairs import check_rebuilt

    missing = missing_files(store)
    if not missing:
        log.info("%s is already finished, so nothing is trained. These are its stored results.", store.name)
        return
    log.info("Rebuilding what %s has lost: %s", store.name, ", ".join(path.name for path in missing))
    if any(path.suffix == ".npz" for path in missing):
        kept = set(store.keys())
        with _saying_how_to_resume(plan, store):
            again = _judge(plan, store, evaluator)
        check_rebuilt(store, [store.trial_path(key) for key in sorted(set(store.keys()) - kept)], verdict, again)
    if store.folder / "best.yaml" in missing:
        write_best_setting(plan, store, verdict)
    for run in verdict.exported_runs:
        if store.model_folder(run) in missing:
            evaluator.export(store, run)


def _judge(plan: Plan, store: Store, evaluator: Evaluator) -> Verdict:
    from sweeps.driver.judging import judge
    from sweeps.driver.repairs import recover_proposals

    recovered, seconds = recover_proposals(store, plan), None
    if plan.kind == "sweep" and (minutes := plan.options.sweep.minutes):
        used = [wave.seconds_used for wave in store.all_waves(len(plan.arms))]
        seconds = max(60 * minutes - max(used, default=0), 1)
    progress = Progress(plan.total_runs(), shown=plan.options.progress, total_seconds=seconds)
    with contextlib.closing(progress), evaluator.checkpointing(store, progress):
        return judge(plan, store, evaluator, progress, recovered)


@contextlib.contextmanager
def _saying_how_to_resume(plan: Plan, store: Store) -> Iterator[None]:
    note = f"The finished work is saved. Continue with: {store.command('resume')}"
    if plan.options.cluster:
        note += " " + shlex.quote(f"cluster={plan.options.cluster}")
    try:
        yield
    except SystemExit:  # or it could pass for success
        raise ReinforceError(f"Your code exited:\n{traceback.format_exc()}{note}") from None
    except BaseException as error:
        error.add_note(note)
        raise


def _write_views(plan: Plan, store: Store, tracker: Tracker) -> dict[str, str]:
    try:
        if plan.options.report:
            from sweeps.report import write_report

            # The code and the files were checked before it trained.
            write_report(store, trust=not store.tables.exists(), is_complete=True)
        return tracker.finish()
    except BaseException as error:
        error.add_note(f"The results are saved. Write their views with: {store.command('resume')}")
        raise
