# @package _global_
defaults:
  - override /policy: scorer
  - override /baseline: mean
  - override /optimizer: adam

env:
  id: reinforce/Tetris-v0
policy: {init: zeros}
gamma: 0.98
lr: 0.05
lr_decay: 1.0
entropy: 0.002 # frees a policy that clears no line, and so has no other gradient
normalize_advantages: true
normalize_observations: false
episodes: null
steps: 500000
episodes_per_update: 1

sweep:
  runs: 50
  confirm_seeds: 10
  space:
    gamma: interval(0.8,0.997)
    lr: tag(log,interval(0.01,0.3))
