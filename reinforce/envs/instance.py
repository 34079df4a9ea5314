"""A run's own environment."""

import contextlib
from functools import cached_property
from typing import Any

import gymnasium as gym

from reinforce.envs.task import Task
from reinforce.errors import ContractError, ReinforceError, user_traceback
from reinforce.generators import seed_globals, seeded
from reinforce.isolation import pulse
from reinforce.isolation.supervision import supervisor

FAILURES = (Exception, SystemExit)  # what users' code may raise: it can call `sys.exit` too


class Instance:
    """It is made on first use, with the global generators seeded from the run's seed.

    One that is `alone` in its process may draw from those generators at any time. They are seeded anew for each
    episode, so that an episode can be played again without those before it.
    """

    def __init__(self, task: Task, seed: int, *, alone: bool = True, render_mode: str | None = None) -> None:
        self.task, self.seed, self.alone, self._render_mode = task, seed, alone, render_mode
        self._seeds_globals = alone and not task.blueprint.is_stock
        self.failure: str | None = None  # why its run has failed
        self.error: BaseException | None = None  # what was raised then
        self.last_episode: Any = None  # the rollout's own note

    @cached_property
    def env(self) -> gym.Env[Any, Any]:
        env = self._make(self._render_mode)
        if (env.observation_space, env.action_space) != (self.task.observation_space, self.task.action_space):
            raise ContractError(
                f"has other spaces in each instance: {env.observation_space} and {env.action_space} here, but "
                f"{self.task.observation_space} and {self.task.action_space} when it was inspected. Give it fixed ones."
            )
        return env

    @cached_property
    def spare(self) -> Any:
        """A second copy, without its wrappers, that `measure` and `describe` may play on."""
        if self.task.compiled_as and self.task.blueprint.is_stock:
            return self.task.compiled_env
        return self._make(None).unwrapped

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        env = self.env
        if self._seeds_globals:
            seed_globals(seed)
        return env.reset(seed=seed)

    def fail(self, error: BaseException, doing: str = "failed") -> None:
        if supervisor().in_process:  # for the debugger
            raise error
        name, self.error = self.task.settings.id, error
        if isinstance(error, ContractError):
            self.failure = f"The environment {name} {error}"
        elif isinstance(error, ReinforceError):
            self.failure = str(error)
        else:
            self.failure = f"The environment {name} {doing}:\n{user_traceback(error)}"

    def close(self) -> None:
        """The run's result stands, whatever closing raises."""
        made = [vars(self).pop(name) for name in ("env", "spare") if name in vars(self)]
        for env in made:
            if env is not vars(self.task).get("compiled_env"):
                with contextlib.suppress(*FAILURES), pulse.running(self.seed):
                    env.close()
        self.last_episode = None

    def _make(self, render_mode: str | None) -> gym.Env[Any, Any]:
        with seeded(self.seed), pulse.running(self.seed):
            return self.task.blueprint.make(self.task.max_steps, render_mode)
