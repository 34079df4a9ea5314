"""Builds the Plan of a command, refusing bad input before anything is trained or written."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Sequence
from pathlib import Path

from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.schema import Flat, number_in, spell
from reinforce.config.scripts import dotted
from reinforce.config.settings import SETTINGS, Settings
from reinforce.errors import InputError, suggest
from sweeps.config.arm import Arm, PresetVariant, count_methods
from sweeps.config.budget import DEFAULT_RUNS, shape_for
from sweeps.config.commands import search_arguments, training_arguments
from sweeps.config.hydra_keys import check_hydra_keys
from sweeps.config.inheritance import require_usable
from sweeps.config.interpolation import resolve
from sweeps.config.keys import KEYS, SPACE, applies
from sweeps.config.options import BUDGETS, OPTIONS, Options, SweepOptions
from sweeps.config.overlay import DELETED
from sweeps.config.overrides import dimension_in_a_file
from sweeps.config.plan import Plan
from sweeps.config.request import Request
from sweeps.config.space import Choice, Dimension, Interval, Space, corners, declared
from sweeps.config.studies import (
    fixings,
    reference_scores,
    require_comparable,
    require_one_objective,
    warn_of_searched_definitions,
)
from sweeps.config.usage import require_use
from sweeps.config.validation import is_preset, validated

log = logging.getLogger(__name__)

_MOST_VARIANTS = 256


def make_plan(kind: str, words: Sequence[str], config_dir: Path | None = None) -> Plan:
    """`words` are overrides, and at most one config file."""
    request = Request(kind, words, config_dir)
    if kind == "train":
        _refuse_intervals(request)
    arms = [_arm(request, fixed, kind) for fixed in fixings(request)]
    arms = list({spell(arm.fixed): arm for arm in arms}.values())  # a compared key may not apply to all
    if any(arm.space or arm.fixed for arm in arms):
        kind = "sweep"

    presets = _steering_presets(request)
    given, preset_runs = _options(request, presets, kind), _preset_runs(request, presets)
    arms = _for_the_sampler(request, arms, given.sweep, preset_runs)
    structures = [settings for arm in arms for settings in arm.structures()]
    _check_arms(request, arms, structures, trust=given.trust)

    objective = given.sweep.objective or _default_objective(structures)
    references = reference_scores(request, arms, given.sweep.reference_scores)
    sweep = dataclasses.replace(given.sweep, objective=objective, reference_scores=references)
    options = dataclasses.replace(given, sweep=sweep)
    check_hydra_keys(request.composed(request.first_presets()))
    _check_direction(options, structures[0])

    arguments = training_arguments(request, arms, given, objective)
    plan = Plan(kind, options, arms, arguments, search_arguments(request), preset_runs)
    plan.check_limits()
    if kind == "sweep":
        _warn_of_sizes(plan)
    return plan


def _for_the_sampler(request: Request, arms: list[Arm], sweep: SweepOptions, preset_runs: int) -> list[Arm]:
    """Gives each arm its starting values, and under `sweep=grid` turns its intervals into lists."""
    if sweep.name == "grid":
        trials = _grid_trials(sweep, preset_runs) // count_methods(arms)
        arms = [_as_grid(arm, trials) for arm in arms]
    if sweep.start and sweep.name != "bayes":
        raise InputError(f"sweep.start has no effect with sweep={sweep.name}. Only sweep=bayes tries it.")
    return [dataclasses.replace(arm, start=_start(request, arm, sweep.start)) for arm in arms]


def _check_arms(request: Request, arms: list[Arm], structures: list[Settings], *, trust: bool) -> None:
    if request.origin:
        require_usable(request.origin, structures, [request.composer.file_values(), request.pinned], trust)
    require_use(request, structures)
    require_comparable(arms)
    require_one_objective(request, arms)
    warn_of_searched_definitions(request, arms)


def _warn_of_sizes(plan: Plan) -> None:
    sweep, budget = plan.options.sweep, plan.budget(plan.arms[0])
    if plan.has_own_trainer and budget.runs is None and budget.trials > (sweep.trials or 64):
        log.warning("The lists make a grid, so all %s settings are tried. sweep.runs would sample them.", budget.trials)
    if sweep.runs and budget.sampler == "tpe" and budget.search_runs // budget.seeds <= budget.first_wave:
        log.warning("Every trial lies in the first wave, so TPE leads none. Lower sweep.first_wave or sweep.seeds.")


def _refuse_intervals(request: Request) -> None:
    for key, dimension in request.searched.items():
        if isinstance(dimension, Interval):
            text = request.overrides[key].text
            raise InputError(f"{text}: `train` takes values and lists. Search it with `reinforce sweep`.")


def _steering_presets(request: Request) -> Flat:
    """The presets that size the sweep: the first of each list, and the environment that affords the fewest runs."""
    candidates = [request.first_presets() | {"env": name} for name in request.environments]
    return min(candidates, key=lambda presets: _preset_runs(request, presets), default=request.first_presets())


def _options(request: Request, presets: Flat, kind: str) -> Options:
    values = request.composed(presets)
    options = request.frozen({key: value for key, value in values.items() if key in OPTIONS.keys})
    if "${" in str(options):  # such as name: ${env.id}-${seed}
        options = resolve(values | options, (SETTINGS, OPTIONS))
    if kind == "sweep" and "seeds" in request.pinned and "sweep.seeds" not in request.pinned and "seeds" in options:
        options["sweep.seeds"] = KEYS["sweep.seeds"].rule.check("seeds", options["seeds"])
    in_configs = KEYS["tags"].rule.check("tags", options.get("tags"))
    options |= request.annotations | {"tags": in_configs | request.annotations["tags"]}
    options["sweep.compare"] = request.compared
    if request.origin:
        options["init"] = request.origin.reference
    replaced_budgets = set(BUDGETS) - {_budget_key(request, values)}
    built: Options = OPTIONS.build(options | dict.fromkeys(replaced_budgets))
    return built


def _budget_key(request: Request, values: Flat) -> str | None:
    """The command line replaces a file's budget, and either a preset's. A preset's runs only suggest sizes."""
    in_file = request.composer.file_values()
    for where, given in (("", request.pinned), (f" in {request.file}", in_file), (" in the presets", values)):
        keys = [key for key in BUDGETS if given.get(key) not in (None, DELETED) and values.get(key) is not None]
        keys = [key for key in keys if given is not values or key != "sweep.runs"]
        if len(keys) > 1:
            raise InputError(f"{' and '.join(keys)} are both given{where}, but a sweep has one budget. Keep one.")
        if keys:
            return keys[0]
    return None


def _preset_runs(request: Request, presets: Flat) -> int:
    runs = request.preset_values(presets).get("sweep.runs")
    is_the_files = "sweep.runs" in request.composer.file_values()
    checked: int = DEFAULT_RUNS if is_the_files or runs is None else KEYS["sweep.runs"].rule.check("sweep.runs", runs)
    return checked


def _grid_trials(sweep: SweepOptions, preset_runs: int) -> int:
    shape = shape_for(preset_runs)
    if sweep.runs:
        return sweep.runs * 3 // 5 // (sweep.seeds or shape.seeds)  # the race gets the rest
    return sweep.trials or shape.trials


def _start(request: Request, arm: Arm, given: Flat) -> Flat:
    """What the searched keys would be without the search, where that lies in their ranges."""
    own = {key: number_in(value) for key, value in dotted(given) if key in arm.space or not isinstance(value, dict)}
    for key, value in own.items():
        if key not in request.searched and key not in arm.space:
            raise InputError(f"sweep.start.{key}: {key} is not searched.{suggest(key, list(arm.space))}")
        if key in arm.space and not arm.space[key].holds(value):
            raise InputError(f"sweep.start.{key}={spell(value)} lies outside {arm.space[key]}.")
    unsearched = dict(dotted(SETTINGS.defaults | request.composed(_first_env(request) | arm.fixed)))
    return arm.within_space({key: number_in(value) for key, value in unsearched.items()} | own)


def _first_env(request: Request) -> Flat:
    return {"env": request.environments[0]} if request.environments else {}


def _check_direction(options: Options, settings: Settings) -> None:
    is_a_return = options.sweep.objective in ("final", "mean", "evaluation")
    if options.sweep.direction == "minimize" and is_a_return and not settings.is_own_trainer:
        raise InputError(
            "sweep.direction=minimize: training raises the return, so a sweep can only maximize it. "
            "Negate a cost in the reward, or set sweep.objective to info.KEY or to a measure that is declared as min."
        )


def _default_objective(structures: list[Settings]) -> str:
    is_deterministic = any(ALGORITHMS[settings.algorithm.name].deterministic for settings in structures)
    return "evaluation" if is_deterministic else "final"


def _arm(request: Request, fixed: Flat, kind: str) -> Arm:
    space = _space_in_configs(request, fixed) if kind == "sweep" else {}
    space = {key: dimension for key, dimension in (space | request.searched).items() if key not in fixed}

    groups = {key: dimension for key, dimension in space.items() if is_preset(key)}
    combinations = list(itertools.islice(corners(groups), _MOST_VARIANTS + 1))
    if len(combinations) > _MOST_VARIANTS:
        raise InputError(
            f"The lists of {', '.join(groups)} make over {_MOST_VARIANTS} combinations, which is the limit."
        )
    variants = [PresetVariant(presets, request.frozen(request.settings(fixed | presets))) for presets in combinations]

    if request.environments:  # a setting trains on all of them
        space.pop("env", None)
    used = {key for settings in Arm(fixed, space, variants).structures() for key in settings.flat}
    space = {key: dimension for key, dimension in space.items() if key in used or key not in SETTINGS.keys}
    fixed = {key: value for key, value in fixed.items() if applies(key, used)}
    variants = [_within(variant, [*space, "env"]) for variant in variants]
    return Arm(fixed, space, list({spell(variant.presets): variant for variant in variants}.values()))


def _space_in_configs(request: Request, fixed: Flat) -> Space:
    """What `sweep.space` searches, less the keys that the command line pins."""
    in_file = request.composer.file_values()
    # A sweeper's params are the whole space to Hydra, so the presets' spaces add nothing to them.
    values = in_file if request.sweeper_params else request.composed(request.first_presets() | fixed)
    space: Space = {}
    for name, spelled in values.items():
        key = name.removeprefix(SPACE)
        if not name.startswith(SPACE) or spelled is None or key in request.pinned:
            continue
        if key in in_file and name not in in_file:
            log.warning(
                "%s is searched, although the config file sets it. To pin it, give it on the command line.", key
            )
        override = dimension_in_a_file(key, request.composer.freezer.freeze(name, spelled))
        dimension = validated(override, request.composer)
        space[key] = dimension if isinstance(dimension, Choice | Interval) else declared(key, Choice((dimension,)))
    return space


def _within(variant: PresetVariant, keys: list[str]) -> PresetVariant:
    return PresetVariant({key: name for key, name in variant.presets.items() if key in keys}, variant.values)


def _as_grid(arm: Arm, trials: int) -> Arm:
    intervals = sum(isinstance(dimension, Interval) for dimension in arm.space.values())
    listed = math.prod(len(dimension.values) for dimension in arm.space.values() if isinstance(dimension, Choice))
    points = max(2, int((trials / listed) ** (1 / max(intervals, 1)) + 1e-9))
    grid: dict[str, Dimension] = {
        key: declared(key, d.grid(points)) if isinstance(d, Interval) else d for key, d in arm.space.items()
    }
    return dataclasses.replace(arm, space=grid)
