# @package _global_
env:
  id: CartPole-v1
  max_steps: 200
  solved_above: 195
episodes: 250
lr: 0.004
lr_decay: 0.7
normalize_observations: true
policy: {activation: tanh, init: orthogonal}
baseline: {lr: 0.03}
