# @package _global_
defaults:
  - override /policy: linear
  - override /baseline: factored
  - override /optimizer: sgd

env:
  id: reinforce/SearchBandit-v0
policy: {init: zeros, spread: 1.0, learn_spread: false}
baseline: {centered: true}
lr: 0.01
lr_decay: 1.0
entropy: 0
normalize_advantages: false
normalize_observations: false
episodes: 2000
episodes_per_update: 1
steps: null

sweep:
  objective: distance
  runs: 34
  confirm_seeds: 10
  space:
    gamma: null # an episode has one step
    lr: tag(log,interval(1e-5,1))
