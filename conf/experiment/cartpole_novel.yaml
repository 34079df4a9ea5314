# @package _global_
# Recurrent PPO on CartPole with its velocities hidden. Compare with policy=mlp, which cannot see which way the pole moves.
defaults:
  - override /algorithm: ppo
  - override /policy: gru
  - override /env: cartpole_novel

algorithm: {critic_lr: 0.003, gae_lambda: 0.9, sequence: 8}
policy: {memory: 32, activation: relu}
gamma: 0.98
normalize_observations: true
seeds: 5
