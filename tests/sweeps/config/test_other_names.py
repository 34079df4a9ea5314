"""The table from Stable-Baselines3's and CleanRL's keys to ours agrees with the hints, and with Stable-Baselines3."""

import inspect
import re

from running import TESTS
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize

from sweeps.config.keys import KEYS, hint_for

NOT_HYPERPARAMETERS = {
    *("policy", "policy_kwargs", "env", "seed", "device", "rollout_buffer_class", "rollout_buffer_kwargs"),
    *("stats_window_size", "tensorboard_log", "verbose", "_init_setup_model"),
}


def documented():
    """Each row's names in Stable-Baselines3, in CleanRL and here."""
    page = (TESTS.parent / "docs/ppo-ddpg.md").read_text()
    table = page.partition("| Stable-Baselines3's PPO |")[2].partition("\n\n")[0]
    return [[re.findall("`(.+?)`", cell) for cell in row.split("|")[1:4]] for row in table.splitlines()[2:]]


def parameters(*functions):
    return {name for function in functions for name in inspect.signature(function).parameters}


def test_each_name_gets_a_hint_that_leads_where_the_table_does():
    rows = documented()
    assert rows
    for sb3, cleanrl, ours in rows:
        assert set(ours) <= set(KEYS)
        for name in {*sb3, *cleanrl} - set(ours):
            hint = hint_for(name)
            if ours:
                assert ours[0] in hint.replace("?", "").split(), name
            else:
                assert "Did you mean" not in hint and "--help" not in hint, name


def test_the_table_has_all_hyperparameters_of_stable_baselines3_and_invents_none():
    listed = {name for sb3, _, _ in documented() for name in sb3}
    assert parameters(PPO) - NOT_HYPERPARAMETERS <= listed
    assert listed <= parameters(PPO, PPO.learn, ActorCriticPolicy, VecNormalize, make_vec_env)
