"""Carries out a plan: checks it, claims its folder, trains, judges, and writes the views."""

import contextlib
import logging
import shlex
import traceback
import uuid
from collections.abc import Iterator
from typing import Any

import yaml
from threadpoolctl import threadpool_limits

from reinforce.config.settings import SETTINGS, Settings
from reinforce.envs.registry import find_spec
from reinforce.errors import InputError, ReinforceError
from reinforce.export.model import write_model
from reinforce.files import write_text
from sweeps.analysis.verdict import sweep_verdict, training_verdict
from sweeps.analysis.wording import describe
from sweeps.config.plan import Plan
from sweeps.driver.folders import claim
from sweeps.evaluators.objective import Objective
from sweeps.evaluators.population import Runner
from sweeps.execution.executors import Executor, LocalExecutor
from sweeps.execution.progress import Progress
from sweeps.execution.scheduler import Scheduler, chunk_limit
from sweeps.execution.work import Context, trainer_for
from sweeps.search.sampler import write_journal
from sweeps.search.stages import Stages, train
from sweeps.store.folder import Store

log = logging.getLogger(__name__)


@contextlib.contextmanager
def opened(plan: Plan, command: str, *, store: Store | None = None, client: Any = None) -> Iterator["Driver"]:
    """Everything that can be refused is refused before the folder is made."""
    structures = [settings for arm in plan.arms for settings in arm.structures()]
    context = _context(plan, structures)
    with threadpool_limits(1):  # the matrices here are small, and sums must not depend on the number of cores
        compiled = [_check(plan, settings, context) for settings in structures]
        facts = {"kind": plan.kind, "command": command, "env": structures[0].env.id, "compiled": all(compiled)}
        facts["sign"] = Objective(str(plan.options.sweep.objective), structures[0]).sign
        executor = _executor(plan, client, context, structures)
        with contextlib.closing(executor), claim(plan, facts, store) as claimed:
            if claimed.manifest()["compiled"] != facts["compiled"]:
                log.warning("%s was started on the other engine, so it will not replay exactly.", claimed.name)
            yield Driver(plan, claimed, executor, context)


class Driver:
    def __init__(self, plan: Plan, store: Store, executor: Executor, context: Context) -> None:
        self.plan, self.store, self._executor, self._context = plan, store, executor, context

    def finish(self) -> None:
        """Does what the folder still lacks. However it stops, it saves first and notes how to continue."""
        if self.store.is_finished():
            log.info("%s is already finished, so nothing is trained. These are its stored results.", self.store.name)
            return
        checkpoint = self.store.folder / "checkpoint.npz"
        with contextlib.closing(Progress(self.plan.total_runs(), shown=self.plan.options.progress)) as progress:
            scheduler = Scheduler(self._executor, self._context, checkpoint, progress)
            try:
                verdict = self._judge(Runner(self.plan, self.store, scheduler, self._context, progress))
            except BaseException as error:
                with contextlib.suppress(ReinforceError):  # the disk may be why it stopped
                    scheduler.save()
                cluster = f" {shlex.quote(f'cluster={self.plan.options.cluster}')}" * bool(self.plan.options.cluster)
                note = f"The finished work is saved. Continue with: {self.store.command('resume')}{cluster}"
                if isinstance(error, SystemExit):  # or it could pass for success
                    raise ReinforceError(
                        f"Your environment or module exited:\n{traceback.format_exc()}{note}"
                    ) from None
                error.add_note(note)
                raise
        checkpoint.unlink(missing_ok=True)
        self.store.save_verdict(verdict | describe(verdict))

    def _judge(self, runner: Runner) -> dict[str, Any]:
        plan, store = self.plan, self.store
        if plan.kind == "train":
            trial = train(plan, runner)
            verdict = training_verdict(store, trial, runner.objective(plan.arms[0].settings({})))
        else:
            results = [Stages(plan, arm, runner).run() for arm in plan.arms]
            runner.progress.stage("playing the best run")
            verdict = sweep_verdict(plan, store, results)
            studies = {" ".join([store.name, *r.arm.fixed.values()]): (r.arm.space, r.search) for r in results}
            write_journal(store.folder / "optuna.journal", studies, results[0].objective.sign)
        best = SETTINGS.nest(verdict["best"]["settings"]) | {"sweep": {"objective": plan.options.sweep.objective}}
        write_text(store.folder / "best.yaml", yaml.safe_dump(best, sort_keys=False, allow_unicode=True))
        if not (run := verdict["best_run"])["diverged"]:
            write_model(store.policy(run["key"], run["seed"]), store.folder / "model")
        return verdict


def _context(plan: Plan, structures: list[Settings]) -> Context:
    specs = {settings.env.id: find_spec(settings.env.id) for settings in structures if ":" not in settings.env.id}
    foreign = [spec for spec in specs.values() if not str(spec.entry_point).startswith(("gymnasium.", "reinforce."))]
    sweep = plan.options.sweep
    evaluation_episodes = sweep.evaluation_episodes * (sweep.objective == "evaluation")
    return Context(uuid.uuid4().hex, foreign, evaluation_episodes, logs_episodes=plan.kind == "train")


def _check(plan: Plan, settings: Settings, context: Context) -> bool:
    """Returns whether these settings train on the compiled path."""
    trainer = trainer_for(settings, context)
    chunk_limit(trainer)
    Objective(str(plan.options.sweep.objective), settings)
    if len(plan.arms) > 1 and not settings.steps:
        raise InputError("Algorithms are compared at equal environment steps. Give a budget such as steps=100000.")
    return trainer.compiled


def _executor(plan: Plan, client: Any, context: Context, structures: list[Settings]) -> Executor:
    if client is None and plan.options.cluster is None:
        return LocalExecutor(plan.options.workers, context, structures)
    from sweeps.execution.cluster import ClusterExecutor

    return ClusterExecutor(client or plan.options.cluster, context, structures)
