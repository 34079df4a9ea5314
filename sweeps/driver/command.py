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
from sweeps.driver.folders import claim
from sweeps.execution.progress import Progress
from sweeps.store.folder import Store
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
        from sweeps.evaluators.population import PopulationEvaluator

        stack.enter_context(threadpool_limits(1))  # the matrices are small, and sums must not depend on the cores
        evaluator = stack.enter_context(contextlib.closing(PopulationEvaluator(plan, client)))
        store = stack.enter_context(claim(plan, command, evaluator.compiled, evaluator.objective.sign, store))
        tracker.follow(store)
        if store.is_finished():
            log.info("%s is already finished, so nothing is trained. These are its stored results.", store.name)
        else:
            progress = Progress(plan.total_runs(), shown=plan.options.progress)
            with (
                _saying_how_to_resume(plan, store),
                contextlib.closing(progress),
                evaluator.checkpointing(store, progress),
            ):
                from sweeps.driver.judging import judge

                verdict = judge(plan, store, evaluator, progress)
            store.save_verdict(verdict)
        return store, _write_views(plan, store, tracker)


@contextlib.contextmanager
def _saying_how_to_resume(plan: Plan, store: Store) -> Iterator[None]:
    note = f"The finished work is saved. Continue with: {store.command('resume')}"
    if plan.options.cluster:
        note += " " + shlex.quote(f"cluster={plan.options.cluster}")
    try:
        yield
    except SystemExit:  # or it could pass for success
        raise ReinforceError(f"Your environment or module exited:\n{traceback.format_exc()}{note}") from None
    except BaseException as error:
        error.add_note(note)
        raise


def _write_views(plan: Plan, store: Store, tracker: Tracker) -> dict[str, str]:
    try:
        if plan.options.report:
            from sweeps.report import write_report

            write_report(store)
        return tracker.finish()
    except BaseException as error:
        error.add_note(f"The results are saved. Write their views with: {store.command('resume')}")
        raise
