"""Gymnasium's registry, with the worked problems added: gym.make("reinforce.envs.registry:reinforce/Tetris-v0")."""

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from reinforce.config.imports import import_named
from reinforce.errors import InputError, suggest

gym.register("reinforce/ShortCorridor-v0", "reinforce.envs.problems.corridor:CorridorEnv", max_episode_steps=1000)
gym.register("reinforce/KuhnPoker-v0", "reinforce.envs.problems.poker:PokerEnv", max_episode_steps=3)
gym.register("reinforce/Tetris-v0", "reinforce.envs.problems.tetris:TetrisEnv", max_episode_steps=500_000)
gym.register("reinforce/SearchBandit-v0", "reinforce.envs.problems.search_bandit:SearchBanditEnv", max_episode_steps=1)


def registered_ids() -> list[str]:
    return list(gym.registry)


def find_spec(env_id: str) -> EnvSpec:
    """An id with no version means the latest."""
    module, _, name = env_id.rpartition(":")
    if module:
        import_named("env", module)
    if name in gym.registry:
        return gym.registry[name]
    versions = [spec for spec in gym.registry.values() if name == spec.id.rpartition("-v")[0]]
    if not versions:
        raise InputError(f"env={env_id} is not a registered Gymnasium environment.{suggest(name, gym.registry)}")
    return max(versions, key=lambda spec: spec.version or 0)
