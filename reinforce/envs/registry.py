"""Gymnasium's registry, with the worked problems added."""

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from reinforce.errors import InputError, suggest
from reinforce.imports import import_named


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
