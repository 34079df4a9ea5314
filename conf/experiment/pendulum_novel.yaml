# @package _global_
# Recurrent PPO on Pendulum with its velocity hidden.
defaults:
  - override /algorithm: ppo
  - override /policy: gru
  - override /env: pendulum_novel

algorithm: {critic_lr: 0.003, steps_per_update: 2048, epochs: 15, sequence: 8}
policy: {memory: 32, activation: relu, spread: 1}
gamma: 0.9
normalize_observations: true
seeds: 5
