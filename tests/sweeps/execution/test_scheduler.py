"""Which run the scheduler blames when a chunk ends early."""

from contextlib import closing

import pytest

from reinforce.config.settings import Settings
from reinforce.sources.edits import EditWatch
from reinforce.training.trainer import Run
from sweeps.execution.chunks import Context
from sweeps.execution.local import LocalExecutor
from sweeps.execution.progress import Progress
from sweeps.execution.scheduler import Scheduler


@pytest.mark.parametrize("fault", ["raise", "crash"])
def test_a_run_is_not_blamed_for_another_with_the_same_seed(fault, project):
    """The variants of an explanation, and the arms of a confirmation, train side by side on the same seeds."""
    flat = {"env.id": "fragile_envs:Rare-v0", "env.kwargs": {"one_in": 10**9}, "episodes": 10}
    flat["loss"] = "fragile_envs.failing_loss"
    sound, doomed = (Settings.of(flat | {"loss.kwargs": {"fault": fault, "after": after}}) for after in (2.0, 0.7))
    assert sound.structure == doomed.structure
    runs = {("sound", 3): Run(sound, 3), ("doomed", 3): Run(doomed, 3)}

    with closing(LocalExecutor(workers=1, runs_users_code=True)) as executor:
        context, progress = Context(str(project), 0, logs_episodes=False), Progress(len(runs), shown=False)
        scheduler = Scheduler(executor, context, project / "none.npz", progress, EditWatch([sound], inherits=True))
        assert sorted(scheduler.advance(runs, until=1.0)) == sorted(runs)

    assert scheduler.snapshots["sound", 3].failure is None
    assert "go_wrong" in scheduler.snapshots["doomed", 3].failure
