# @package _global_
env:
  id: CartPole-v1
  max_steps: 200
  solved_above: 195
episodes: 250
lr: 0.004
baseline: {lr: 0.03}
