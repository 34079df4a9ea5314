# @package _global_
# Kuhn poker by self-play. The entropy bonus damps the cycle, and the falling rate removes the sampling noise.
defaults:
  - override /algorithm: reinforce
  - override /env: poker

policy: {init: zeros}
lr: 0.4
estimator: to_go
entropy: 0.035
entropy_decay: 0
clip_norm: 0
episodes: 20000000
episodes_per_update: 1000
seeds: 10

sweep:
  finalists: 0
  space:
    lr: [0.4, 1.6]
    entropy: [0.035, 0.1]
