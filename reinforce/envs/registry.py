"""Gymnasium's registry, with the worked problems added: gym.make("reinforce.envs.registry:reinforce/Tetris-v0")."""

import re
import sys

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from reinforce.config.imports import import_named
from reinforce.envs.contract import SHIMMY
from reinforce.errors import InputError, suggest

gym.register("reinforce/ShortCorridor-v0", "reinforce.envs.problems.corridor:CorridorEnv", max_episode_steps=1000)
gym.register("reinforce/KuhnPoker-v0", "reinforce.envs.problems.poker:PokerEnv", max_episode_steps=3)
gym.register("reinforce/Tetris-v0", "reinforce.envs.problems.tetris:TetrisEnv", max_episode_steps=500_000)
gym.register("reinforce/SearchBandit-v0", "reinforce.envs.problems.search_bandit:SearchBanditEnv", max_episode_steps=1)
gym.register(
    "reinforce/CartPoleNoVel-v0",
    "reinforce.envs.problems.no_velocity:CartPoleNoVelEnv",
    max_episode_steps=500,
    reward_threshold=475.0,
)
gym.register(
    "reinforce/PendulumNoVel-v0", "reinforce.envs.problems.no_velocity:PendulumNoVelEnv", max_episode_steps=200
)

# Ids that exist only once a well-known package has been imported.
_REGISTERED_BY = {
    r"^ALE/|NoFrameskip-v\d$": "ale_py",
    r"^(MiniGrid|BabyAI)-": "minigrid",
    r"^(Fetch|Hand(Reach|Manipulate)|PointMaze|AntMaze|AdroitHand|FrankaKitchen)": "gymnasium_robotics",
    r"^(highway|merge|roundabout|intersection|parking|racetrack)-": "highway_env",
    r"^dm_control/": "shimmy",
}


def registered_ids() -> list[str]:
    return list(gym.registry)


def find_spec(env_id: str) -> EnvSpec:
    """The spec of a registered id, where no version means the latest, or of a class or factory, as `module:Name`."""
    source, _, name = env_id.rpartition(":")
    maker = getattr(_import(source), name, None) if source else None
    if name in gym.registry:
        return gym.registry[name]
    versions = [spec for spec in gym.registry.values() if name == spec.id.rpartition("-v")[0]]
    if callable(maker):  # it keeps its registered time limit and arguments, but takes no other's that has its name
        versions = [spec for spec in versions if spec.entry_point in (maker, f"{source}:{name}")]
    if versions:
        return max(versions, key=lambda spec: spec.version or 0)
    if callable(maker):
        return EnvSpec(re.sub(r"\W", "_", name), maker)
    raise InputError(f"env={env_id} is not a registered Gymnasium environment.{_hint(name)}")


def _import(source: str) -> object:
    try:
        return import_named("env", source)
    except InputError as error:
        if getattr(error.__cause__, "name", None) == "gym":
            raise InputError(f"{source} imports the old `gym` package. Import gymnasium instead. {SHIMMY}") from None
        raise


def _hint(name: str) -> str:
    for pattern, module in _REGISTERED_BY.items():
        if re.search(pattern, name) and module not in sys.modules:
            return f" The package {module} registers it: install that, and write env={module}:{name}."
    old_registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if name in getattr(old_registry, "env_specs", old_registry):
        return f" It is registered with the old `gym` package. Register it with gymnasium instead. {SHIMMY}"
    return suggest(name, gym.registry)
