"""The words of a command that the plan keeps, from which it spells the commands that repeat or widen a trial."""

from reinforce.config.schema import spell
from sweeps.config.arm import Arm
from sweeps.config.keys import argument_key, is_hydras
from sweeps.config.options import OPTIONS, Options
from sweeps.config.request import Request


def training_arguments(request: Request, arms: list[Arm], given: Options, objective: str) -> list[str]:
    """The words that train and score a run in the same way. `given` holds the options before any default objective."""
    arguments = _pinning_arguments(request, arms)
    if request.origin or "init" in request.pinned:  # null too, which overrides a file's
        arguments.append(f"init={given.init or 'null'}")
    if not request.is_tuned or "tuned" in request.pinned:
        arguments.append(f"tuned={spell(request.is_tuned)}")
    if "sweep.objective" in request.pinned or objective != (given.sweep.objective or "final"):
        arguments.append(f"sweep.objective={spell(objective)}")
    takes_direction = arms[0].is_own_trainer or objective.startswith("info.")
    if takes_direction and (given.sweep.direction != "maximize" or request.origin):  # `init` may bring the other
        arguments.append(f"sweep.direction={given.sweep.direction}")
    if "sweep.evaluation_episodes" in request.pinned:
        arguments.append(request.overrides["sweep.evaluation_episodes"].text)
    return arguments


def search_arguments(request: Request) -> list[str]:
    return [
        override.text
        for key, override in request.typed.items()
        if key in request.searched or key.startswith(("sweep", "seed"))
    ]


def _pinning_arguments(request: Request, arms: list[Arm]) -> list[str]:
    """The words that give the same settings again, whatever the clock and the variables say by then."""
    arguments = ["--config-dir", str(request.config_dir)] if request.config_dir else []
    arguments += [str(request.file)] if request.file else []
    for key, value in request.pinned.items():
        if key in request.typed and (argument_key(key) or key) not in OPTIONS.keys and not is_hydras(key):
            text = request.typed[key].text
            arguments.append(f"{text.partition('=')[0]}={spell(value)}" if "${" in text else text)

    searched = {key for arm in arms for key in arm.space}
    variants = [variant.values for arm in arms for variant in arm.variants]
    in_configs = request.settings(request.first_presets())
    for key, value in request.frozen(in_configs).items():
        is_shared = key not in searched and all(values.get(key) == value for values in variants)
        if "${" in str(in_configs[key]) and value != in_configs[key] and is_shared:
            arguments.append(f"{key}={spell(value)}")
    return arguments
