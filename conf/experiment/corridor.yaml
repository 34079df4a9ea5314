# @package _global_
# Sutton and Barto's Example 13.1: two action preferences, from P(right) = 0.05 to the best, 2 - √2.
defaults:
  - override /algorithm: reinforce
  - override /policy: linear
  - override /baseline: mean
  - override /optimizer: sgd
  - override /env: corridor

policy: {init: zeros, bias: [2.944439, 0]} # ln 19
baseline: {momentum: 0.9}
gamma: 1.0
lr: 0.00048828125 # 2^-11
lr_decay: 0
estimator: discounted
entropy: 0
clip_norm: 0
normalize_advantages: false
normalize_observations: false
episodes: 1000
episodes_per_update: 1
seeds: 100

sweep:
  objective: value
  runs: 480
  confirm_seeds: 100
  space:
    gamma: null
    lr: tag(log,interval(3e-5,4e-3))
