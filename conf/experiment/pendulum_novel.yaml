# @package _global_
# Recurrent PPO on Pendulum with its velocity hidden. It states every key that its scores in docs/memory.md depend on.
defaults:
  - override /algorithm: ppo
  - override /policy: gru
  - override /env: pendulum_novel

algorithm:
  steps_per_update: 2048
  minibatch: 128
  epochs: 15
  sequence: 8
  clip: 0.2
  target_kl: 0
  gae_lambda: 0.95
  critic_lr: 0.003
  critic_hidden: [64, 64]
policy: {memory: 32, hidden: [64, 64], activation: relu, init: orthogonal, spread: 1, learn_spread: true}
gamma: 0.9
lr: 0.001
lr_decay: 1
entropy: 0
clip_norm: 0.5
normalize_advantages: true
normalize_observations: true
seeds: 5
