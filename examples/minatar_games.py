"""Registers MinAtar's ids, which importing that package does not do.

reinforce train env=examples/minatar_games.py:MinAtar/Breakout-v1 policy=cnn algorithm=ppo steps=200k
"""

import minatar.gym

minatar.gym.register_envs()
