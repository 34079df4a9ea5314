"""Brings what earlier versions stored up to date."""

from reinforce.arrays import Arrays

# Raise it when an array of a run's state is added, renamed or changes its meaning, and extend `upgrade_state`.
STATE_VERSION = "2"

# Checkpoints of format 1 carry the package's version in the place of a state version.
_FORMAT_1_STATE = "0.1.0"
_FORMAT_1_NAMES = {
    f"{weights}.{old}": f"optimizer.{weights}.{new}"
    for weights in ("policy", "value", "critic")
    for old, new in (("mean", "first_moment"), ("square", "second_moment"), ("updates", "updates"))
}


def can_upgrade_state(version: str) -> bool:
    return version in (_FORMAT_1_STATE, STATE_VERSION)


def upgrade_state(state: Arrays, version: str) -> Arrays:
    """The state of runs in a checkpoint of this version, as the trainer declares it now."""
    if version == _FORMAT_1_STATE:
        return {_FORMAT_1_NAMES.get(name, name): array for name, array in state.items()}
    return state
