"""A run's own environment."""

import contextlib
from functools import cached_property
from typing import Any

import gymnasium as gym

from reinforce.envs.spaces import leaves
from reinforce.envs.task import Task
from reinforce.errors import ContractError, ReinforceError, user_traceback
from reinforce.generators import seed_globals, seeded
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.isolation.reach import Reach
from reinforce.isolation.shared_state import Unseeded
from reinforce.isolation.supervision import supervisor


class Instance:
    """The environment is made on first use, with the global generators seeded from the run's seed.

    One that is `alone` in its process may draw from those generators at any time. They are seeded anew for each
    episode, so that an episode can be played again without those before it.
    """

    def __init__(self, task: Task, seed: int, *, alone: bool = True, render_mode: str | None = None) -> None:
        self.task, self.seed, self.alone, self._render_mode = task, seed, alone, render_mode
        self._seeds_globals = alone and not task.blueprint.is_stock
        self.failure: str | None = None  # why its run has failed
        self.error: BaseException | None = None  # what was raised then
        self.last_episode: tuple[Any, int] | None = None  # the `Episodes` that hold it, and its run's place there

    @cached_property
    def env(self) -> gym.Env[Any, Any]:
        if self._seeds_globals:
            Unseeded(Reach(self.task.blueprint.makers())).reseed(self.seed)
        env = self._make(self._render_mode)
        if not have_same_spaces(env, self.task):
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
        self._close("env")
        self.close_spare()
        self.last_episode = None

    def close_spare(self) -> None:
        """The next use makes a new one."""
        self._close("spare")

    def _close(self, name: str) -> None:
        """The run's result stands, whatever closing raises."""
        env = vars(self).pop(name, None)
        if env is not None and env is not vars(self.task).get("compiled_env"):
            with contextlib.suppress(*FAILURES), pulse.running(self.seed):
                env.close()

    def _make(self, render_mode: str | None) -> gym.Env[Any, Any]:
        with seeded(self.seed), pulse.running(self.seed):
            return self.task.blueprint.make(self.task.max_steps, render_mode)


def have_same_spaces(one: Any, other: Any) -> bool:
    """Whether a policy for one of these environments or tasks suits the other."""
    return bool(one.action_space == other.action_space and _layout(one) == _layout(other))


def _layout(owner: Any) -> list[Any]:
    """The parts of its observations. A Box's bounds may differ between instances, since nothing reads them."""
    parts = leaves(owner.observation_space, "observation")
    return [part.shape if isinstance(part, gym.spaces.Box) else part for part in parts]
