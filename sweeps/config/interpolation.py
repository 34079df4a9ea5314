"""Resolves `${key}` last of all, so that it follows the command line and each trial's values."""

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from reinforce.config.schema import Flat
from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError


def resolve(values: Flat) -> Flat:
    pending = [key for key, value in values.items() if "${" in str(value)]
    if not pending:
        return values
    try:
        resolved = OmegaConf.to_container(OmegaConf.create(SETTINGS.nest(SETTINGS.defaults | values)), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {', '.join(pending)}: {str(error).splitlines()[0]}") from error
    return values | {key: SETTINGS.pick(resolved, key) for key in pending}
