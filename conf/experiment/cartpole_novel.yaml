# @package _global_
# Recurrent PPO on CartPole with its velocities hidden. Compare with policy=mlp, which cannot see which way the pole moves.
# It states every key that its scores in docs/memory.md depend on.
defaults:
  - override /algorithm: ppo
  - override /policy: gru
  - override /env: cartpole_novel

algorithm:
  steps_per_update: 1024
  minibatch: 128
  epochs: 10
  sequence: 8
  clip: 0.2
  target_kl: 0
  gae_lambda: 0.9
  critic_lr: 0.003
  critic_hidden: [64, 64]
policy: {memory: 32, hidden: [64, 64], activation: relu, init: orthogonal}
gamma: 0.98
lr: 0.001
lr_decay: 1
entropy: 0
clip_norm: 0.5
normalize_advantages: true
normalize_observations: true
seeds: 5
