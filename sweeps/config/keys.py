"""The keys that a command takes, and the key that a mistaken one may have meant."""

from collections.abc import Container

from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError, suggest
from sweeps.config.options import OPTIONS

KEYS = SETTINGS.keys | OPTIONS.keys
GROUPS = ("env", "experiment", "algorithm", "policy", "baseline", "optimizer", "gamma", "sweep")
TUNING_GROUPS = ("env", "experiment")  # their presets tune the other groups
SPACE = "sweep.space."

_ARGUMENT_KEYS = [name for name, key in KEYS.items() if key.rule.holds_arguments]

# Hydra's keys that mean one of ours.
_ALIASES = {
    "hydra.sweeper.direction": "sweep.direction",
    "hydra.sweeper.n_trials": "sweep.trials",
    "hydra.sweeper.sampler.seed": "seed",
    "hydra/sweeper/sampler": "sweep",
}

# The names that Stable-Baselines3, CleanRL and Optuna give to our keys.
_OTHER_NAMES = {
    "activation_fn": "policy.activation",
    "anneal_lr": "lr_decay",
    "batch_size": "algorithm.minibatch",
    "buffer_size": "algorithm.replay_size",
    "clip_coef": "algorithm.clip",
    "clip_range": "algorithm.clip",
    "discount": "gamma",
    "ent_coef": "entropy",
    "env_id": "env",
    "env_kwargs": "env.kwargs",
    "exp_name": "name",
    "exploration_noise": "policy.spread",
    "gradient_steps": "algorithm.updates_per_step",
    "learning_rate": "lr",
    "learning_starts": "algorithm.warmup",
    "max_episode_steps": "env.max_steps",
    "max_grad_norm": "clip_norm",
    "minibatch_size": "algorithm.minibatch",
    "n_epochs": "algorithm.epochs",
    "n_jobs": "workers",
    "n_steps": "algorithm.steps_per_update",
    "n_timesteps": "steps",
    "n_trials": "sweep.trials",
    "net_arch": "policy.hidden",
    "norm_adv": "normalize_advantages",
    "norm_obs": "normalize_observations",
    "normalize_advantage": "normalize_advantages",
    "num_steps": "algorithm.steps_per_update",
    "ortho_init": "policy.init",
    "total_timesteps": "steps",
    "update_epochs": "algorithm.epochs",
}
# Their keys that we lack, and what comes closest.
_NO_EQUIVALENT = {
    "clip_range_vf": "The critic's loss is not clipped.",
    "clip_vloss": "The critic's loss is not clipped.",
    "log_std_init": "policy.spread is the initial standard deviation itself, not its logarithm.",
    "n_envs": "A run has one environment. algorithm.steps_per_update sizes its batches.",
    "norm_reward": "Rewards stay as they are: the critic scales its targets, and normalize_advantages the advantages.",
    "num_envs": "A run has one environment. algorithm.steps_per_update sizes its batches.",
    "num_minibatches": "algorithm.minibatch is the size of one, in steps.",
    "sde_sample_freq": "Each step's noise is drawn afresh, whatever the state. policy.spread is its size.",
    "train_freq": "algorithm.updates_per_step is the number of gradient steps for each step played.",
    "use_sde": "Each step's noise is drawn afresh, whatever the state. policy.spread is its size.",
    "vf_coef": "The critic is a network of its own, whose rate is algorithm.critic_lr.",
}


def argument_key(key: str) -> str | None:
    """The key with arguments of the user's code that `key` is, or lies in: env.kwargs for env.kwargs.g."""
    return next((name for name in _ARGUMENT_KEYS if f"{key.lower()}.".startswith(f"{name}.")), None)


def applies(key: str, used: Container[str]) -> bool:
    """False for a setting that is not among those `used`, and for an argument that lies in such a setting."""
    holder = argument_key(key) or key
    return holder in used or holder not in SETTINGS.keys


def is_hydras(key: str) -> bool:
    return key.startswith(("hydra.", "hydra/"))


def unaliased(key: str) -> str:
    """In lower case, except for the part that is the user's own."""
    if holder := argument_key(key):
        return holder + key[len(holder) :]
    return _ALIASES.get(key, key) if is_hydras(key) else key.lower()


def canonical(key: str, where: str = "") -> str:
    """The key's usual spelling, or an error that names the nearest. `where` is its file, as ' (in a.yaml)'."""
    if key.lower().startswith(SPACE):
        return SPACE + canonical(key[len(SPACE) :], where)
    usual = unaliased(key)
    group, _, rest = usual.partition(".")
    if group in (*GROUPS, "loss") and group not in TUNING_GROUPS and rest == ("value" if group == "gamma" else "name"):
        return group
    if usual in KEYS or usual in GROUPS or argument_key(usual) or is_hydras(usual):
        return usual
    if usual == SPACE[:-1]:
        raise InputError(f"sweep.space{where} must map keys to ranges. To leave one unsearched, set that key to null.")
    raise InputError(f"There is no key {key}{where}.{hint_for(usual)}")


def hint_for(key: str) -> str:
    """A sentence that leads from an unknown key to ours."""
    leaf = key.replace("-", "_").rpartition(".")[2]
    if leaf in _NO_EQUIVALENT:
        return f" {_NO_EQUIVALENT[leaf]}"
    meant = [_OTHER_NAMES[leaf]] if leaf in _OTHER_NAMES else [name for name in KEYS if name.endswith(f".{key}")]
    if meant:
        return f" Did you mean {' or '.join(meant)}?"
    return suggest(key, [*KEYS, *GROUPS]) or " `reinforce train --help` lists the keys."
