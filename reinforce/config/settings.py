"""Everything that decides what one run learns, apart from its seed."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from reinforce.config import scripts
from reinforce.config.algorithm_settings import DEFAULT_LOSS, PPO, REINFORCE, AlgorithmSettings
from reinforce.config.arguments import as_written
from reinforce.config.schema import (
    FLAG,
    MAPPING,
    POSITIVE,
    TEXT,
    UNIT,
    WIDTHS,
    AnyBut,
    Flat,
    Role,
    Rule,
    Schema,
    list_of,
    number,
    one_of,
    optional,
    setting,
    whole,
)
from reinforce.errors import InputError

# By import path, so that reading settings imports no numerical code.
BASELINES = {
    "none": "reinforce.algorithms.baselines.base:Baseline",
    "mean": "reinforce.algorithms.baselines.mean:MeanBaseline",
    "leave_one_out": "reinforce.algorithms.baselines.leave_one_out:LeaveOneOutBaseline",
    "value": "reinforce.algorithms.baselines.value:ValueBaseline",
    "factored": "reinforce.algorithms.baselines.factored:FactoredBaseline",
}

DEFAULT_EPISODES = 1000
ENCODED = ("gru", "cnn")  # policies with an encoder under their hidden layers
LAYERED = ("mlp", "scorer", *ENCODED)


class UserModule(NamedTuple):
    """An nn.Module that the settings name."""

    key: str
    name: str
    kwargs: dict[str, Any]


def _wrapper(value: Any) -> dict[str, Any]:
    wrapper = MAPPING.parse({"_target_": value} if isinstance(value, str) else value)
    TEXT.parse(wrapper.get("_target_"))
    return wrapper


WRAPPER = Rule("an import path, or a mapping of `_target_` and arguments", _wrapper, holds_arguments=True)


def _convolution(value: Any) -> tuple[int, ...]:
    numbers: tuple[int, ...] = WIDTHS.parse(value)
    if len(numbers) != 3:
        raise ValueError
    return numbers


CONVOLUTIONS = list_of(Rule("[channels,kernel,stride]", _convolution), "[[32,8,4],[64,4,2]]", longest=8)


def _score_pattern(value: Any) -> str:
    try:
        groups = re.compile(TEXT.parse(value)).groups
    except re.error as error:
        raise ValueError(f" This one has a fault: {error}.") from None
    if groups != 1:
        raise ValueError(f" This one has {groups}.")
    return str(value)


PATTERN = Rule("a regular expression with one group, such as 'return: (\\S+)'", _score_pattern)
LOSS = Rule("default or the name of a function", lambda value: DEFAULT_LOSS if value is None else TEXT.parse(value))


@dataclass(frozen=True)
class EnvSettings:
    id: str = setting("CartPole-v1", TEXT, "Gymnasium id, module:Name or path/file.py:Name")
    max_steps: int | None = setting(None, optional(whole(1, 10**7)), "time limit; null keeps the registered one")
    kwargs: dict[str, Any] = setting({}, MAPPING, "arguments of the environment")
    test_kwargs: dict[str, Any] = setting({}, MAPPING, "laid over those for a held-out score, which chooses nothing")
    wrappers: tuple[dict[str, Any], ...] = setting(
        (), list_of(WRAPPER, "[gymnasium.wrappers.TimeAwareObservation]"), "wrappers, innermost first"
    )
    compiled: bool = setting(True, FLAG, "use the compiled twin where there is one")
    masks: bool = setting(True, FLAG, "heed the action masks that it offers")
    together: bool = setting(True, FLAG, "let runs share a process, unless they are seen to affect each other")
    solved_above: float | None = setting(None, optional(number()), "return that counts as solved; null: Gymnasium's")


@dataclass(frozen=True)
class PolicySettings:
    name: str = setting("mlp", one_of("mlp", "linear", "scorer", *ENCODED, "module"), "form of the policy")
    hidden: tuple[int, ...] = setting((64,), WIDTHS, "hidden layer widths", policy=LAYERED)
    memory: int = setting(64, whole(1, 1024), "units of the GRU", policy=("gru",))
    convolutions: tuple[tuple[int, ...], ...] | None = setting(
        None, optional(CONVOLUTIONS), "each [channels,kernel,stride]; null suits the picture's size", policy=("cnn",)
    )
    channels: str = setting("auto", one_of("auto", "first", "last"), "a picture's axis of channels", policy=("cnn",))
    activation: str = setting("relu", one_of("relu", "tanh", "leaky_relu"), "of the policy and of value networks")
    init: str = setting(
        "uniform",
        one_of("uniform", "orthogonal", "zeros"),
        "initial weights; uniform is nn.Linear's",
        policy=(*LAYERED, "linear"),
    )
    bias: tuple[float, ...] = setting(
        (), list_of(number(), "[0,2]", longest=4096), "initial biases of the outputs", policy=("mlp", "linear")
    )
    spread: float = setting(0.5, POSITIVE, "initial standard deviation of real actions, whose bounds are -1 and 1")
    learn_spread: bool = setting(True, FLAG, "learn that standard deviation", algorithm=REINFORCE + PPO)
    module: str | None = setting(None, optional(TEXT), "import path of your nn.Module", policy=("module",))
    kwargs: dict[str, Any] = setting({}, MAPPING, "extra arguments of your nn.Module", policy=("module",))


@dataclass(frozen=True)
class BaselineSettings:
    name: str = setting(
        "none",
        one_of(*BASELINES),
        "what is subtracted from the return",
        algorithm=REINFORCE,
    )
    momentum: float = setting(
        0.9,
        number(0, 0.9999),
        "share of the running mean that an update keeps",
        batchable=True,
        algorithm=REINFORCE,
        baseline=("mean", "factored"),
    )
    centered: bool = setting(
        False, FLAG, "also subtract each factor's running mean", algorithm=REINFORCE, baseline=("factored",)
    )
    lr: float = setting(
        0.01,
        POSITIVE,
        "the value network's learning rate",
        batchable=True,
        scale="log",
        role=Role.CRITIC_LEARNING_RATE,
        algorithm=REINFORCE,
        baseline=("value",),
    )
    hidden: tuple[int, ...] = setting(
        (64,), WIDTHS, "the value network's hidden widths", algorithm=REINFORCE, baseline=("value",)
    )
    module: str | None = setting(
        None, optional(TEXT), "your nn.Module as the value network", algorithm=REINFORCE, baseline=("value",)
    )
    kwargs: dict[str, Any] = setting(
        {}, MAPPING, "extra arguments of that module", algorithm=REINFORCE, baseline=("value",)
    )


@dataclass(frozen=True)
class LossSettings:
    name: str = setting(DEFAULT_LOSS, LOSS, "your own policy loss, as module:function", algorithm=REINFORCE + PPO)
    kwargs: dict[str, Any] = setting(
        {}, MAPPING, "arguments of your loss", algorithm=REINFORCE + PPO, loss=AnyBut(DEFAULT_LOSS, "module:function")
    )

    @property
    def is_users(self) -> bool:
        return self.name != DEFAULT_LOSS

    @cached_property
    def numbers(self) -> dict[str, float]:
        """The arguments that may differ among runs that train together: those that a float64 holds exactly."""
        written = as_written("loss.kwargs", self.kwargs)
        return {name: x for name, x in written.items() if type(x) is float or (type(x) is int and abs(x) <= 2**53)}


@dataclass(frozen=True)
class OptimizerSettings:
    name: str = setting("adam", one_of("adam", "sgd"), "optimizer of every network")


@dataclass(frozen=True)
class Settings:
    env: EnvSettings = field(default_factory=EnvSettings)
    algorithm: AlgorithmSettings = field(default_factory=AlgorithmSettings)
    policy: PolicySettings = field(default_factory=PolicySettings)
    baseline: BaselineSettings = field(default_factory=BaselineSettings)
    loss: LossSettings = field(default_factory=LossSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    gamma: float = setting(0.99, UNIT, "discount factor", batchable=True, scale="horizon", role=Role.DISCOUNT)
    lr: float = setting(0.003, POSITIVE, "learning rate", batchable=True, scale="log", role=Role.LEARNING_RATE)
    lr_decay: float = setting(0.0, UNIT, "share of each rate that is gone by the end of the budget", batchable=True)
    estimator: str = setting(
        "to_go", one_of("to_go", "trajectory", "discounted"), "which return weighs an action", algorithm=REINFORCE
    )
    entropy: float = setting(0.0, number(0), "weight of the entropy bonus", batchable=True, algorithm=REINFORCE + PPO)
    entropy_decay: float = setting(
        0.0, UNIT, "share of that weight that is gone by the end", batchable=True, algorithm=REINFORCE + PPO
    )
    clip_norm: float = setting(0.0, number(0), "largest gradient norm; 0 does not clip", batchable=True)
    normalize_advantages: bool = setting(False, FLAG, "divide advantages by their spread", algorithm=REINFORCE + PPO)
    normalize_observations: bool = setting(False, FLAG, "standardise observations with running statistics")
    episodes: int | None = setting(None, optional(whole(1, 10**9)), "budget of one run, in episodes", batchable=True)
    steps: int | None = setting(None, optional(whole(1, 10**12)), "budget of one run, in steps", batchable=True)
    episodes_per_update: int = setting(1, whole(1, 10**5), "episodes in a batch", algorithm=REINFORCE)
    device: str = setting("cpu", TEXT, "torch device that the networks train on", policy=(*ENCODED, "module"))
    reference: str | None = setting(None, optional(TEXT), "a rule to beat: module:function(observation) -> action")
    trainer: str | None = setting(None, optional(TEXT), "your own training function, as module:function")
    script: str | None = setting(None, optional(TEXT), "your own training command, with {seed}, {folder} and {PARAM}")
    script_score: str | None = setting(None, optional(PATTERN), "finds a score in its output; null: score=NUMBER")
    sources: tuple[str, ...] = setting(
        (), list_of(TEXT, "[model.c]", longest=1000), "more files whose edit changes your trainer's results"
    )
    params: dict[str, Any] = setting({}, MAPPING, "arguments of your trainer or script, as params.NAME")

    def __post_init__(self) -> None:
        if self.is_own_trainer:
            self._check_own_trainer()
        if self.episodes and self.steps:
            raise InputError(
                f"episodes={self.episodes} and steps={self.steps} are both set, but a run has one budget. "
                "Remove one, or set it to null."
            )
        if not self.episodes and not self.steps:
            object.__setattr__(self, "episodes", DEFAULT_EPISODES)
        if self.baseline.name == "leave_one_out" and self.episodes_per_update < 2:
            raise InputError(
                "baseline=leave_one_out compares the episodes of a batch, and episodes_per_update=1 gives it only one. "
                "Set episodes_per_update to 2 or more."
            )
        if self.baseline.name == "factored" and self.loss.is_users:
            raise InputError(
                f"baseline=factored gives each factor of an action its own advantage, and loss={self.loss.name} gets "
                "one a step. Use another baseline, or loss=default."
            )
        if self.policy.name == "module" and not self.policy.module:
            raise InputError("policy=module needs your class: add policy.module=my_file.MyModule.")
        if self.baseline.kwargs and not self.baseline.module:
            raise InputError("baseline.kwargs are the arguments of baseline.module, which is not set.")
        if self.algorithm.critic_kwargs and not self.algorithm.critic_module:
            raise InputError("algorithm.critic_kwargs are the arguments of algorithm.critic_module, which is not set.")
        if self.policy.init == "zeros" and (self.hidden or self.policy.name in ENCODED):
            raise InputError("policy.init=zeros leaves hidden layers without a gradient. Set policy.init=uniform.")

    def _check_own_trainer(self) -> None:
        if self.trainer and self.script:
            raise InputError("trainer and script are both set. Remove one, or set it to null.")
        if taken := [name for name in scripts.RUN_VALUES if name in self.params]:
            raise InputError(
                f"Leave out params.{taken[0]}, since each run is given its own. `seeds` is how many train."
            )
        for name, value in scripts.dotted(self.params):
            if isinstance(value, str) and re.fullmatch(r"(tag|int|interval|choice|range)\(.*\)", value):
                raise InputError(
                    f"params.{name} is the text \"{value}\". To search it, give the override 'params.{name}={value}', "
                    "or put it under sweep.space in a file."
                )
        if self.script:
            scripts.check(self.script, self.params)

    @property
    def is_own_trainer(self) -> bool:
        """Whether a user's function or command trains, and none of the built-in algorithms' keys applies."""
        return bool(self.trainer or self.script)

    @property
    def subject(self) -> str:
        """What is trained on, or what trains, in a word."""
        if self.script:
            return scripts.name_of(self.script)
        return re.sub(r"^in_process:(\w+)_[0-9a-f]{8}$", r"\1", self.trainer) if self.trainer else self.env.id

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.policy.hidden if self.policy.name in LAYERED else ()

    @property
    def policy_module(self) -> UserModule | None:
        return UserModule("policy.module", self.policy.module, self.policy.kwargs) if self.policy.module else None

    @property
    def critic_module(self) -> UserModule | None:
        if self.baseline.module:
            return UserModule("baseline.module", self.baseline.module, self.baseline.kwargs)
        if self.algorithm.critic_module:
            return UserModule("algorithm.critic_module", self.algorithm.critic_module, self.algorithm.critic_kwargs)
        return None

    @property
    def modules(self) -> list[UserModule]:
        return [module for module in (self.policy_module, self.critic_module) if module]

    @cached_property
    def flat(self) -> Flat:
        return SETTINGS.flatten(self)

    @cached_property
    def batchable(self) -> dict[str, float]:
        """The numbers that each run of a population has its own of. The budget that is not in use is infinite."""
        values = {key: value for key, value in self.flat.items() if SETTINGS.keys[key].batchable}
        for name, value in self.loss.numbers.items():
            values |= {f"loss.kwargs.{name}": value, f"loss.is_int.{name}": type(value) is int}
        return {key: float("inf") if value is None else value for key, value in values.items()}

    @cached_property
    def structure(self) -> str:
        """Equal for settings whose runs can train as one population."""
        shared = {key: value for key, value in self.flat.items() if not SETTINGS.keys[key].batchable}
        if self.loss.numbers:
            others = {name: x for name, x in shared["loss.kwargs"].items() if name not in self.loss.numbers}
            shared["loss.kwargs"] = [others, sorted(self.loss.numbers)]
        return json.dumps(shared)

    def for_playing(self) -> "Settings":
        """Without the code that a trained policy does not need."""
        return replace(self, loss=LossSettings(), reference=None)

    @staticmethod
    def of(flat: Flat) -> "Settings":
        settings: Settings = SETTINGS.build(flat)
        return settings


# Of each kind of trainer. All other keys are the built-in algorithms'.
FUNCTION_KEYS = ("trainer", "sources", "params")
SCRIPT_KEYS = ("script", "script_score", "sources", "params")
OWN_TRAINER_KEYS = {*FUNCTION_KEYS, *SCRIPT_KEYS}


class _SettingsSchema(Schema):
    def applicable(self, flat: Flat) -> Flat:
        own = [*(FUNCTION_KEYS if flat.get("trainer") else ()), *(SCRIPT_KEYS if flat.get("script") else ())]
        if own:
            return {name: flat[name] for name in own if name in flat}
        return {name: value for name, value in super().applicable(flat).items() if name not in OWN_TRAINER_KEYS}


SETTINGS = _SettingsSchema(Settings)
