# @package _global_
# The classic script: loss = -sum(log_prob * return_to_go). It never changes, so it states every choice.
defaults:
  - override /algorithm: reinforce
  - override /policy: mlp
  - override /baseline: none
  - override /optimizer: adam
  - override /env: cartpole

algorithm: {name: reinforce}
policy: {name: mlp, hidden: [64], activation: relu, init: uniform}
baseline: {name: none}
optimizer: {name: adam}
gamma: 0.99
lr: 0.01
lr_decay: 0
estimator: to_go
entropy: 0
clip_norm: 0
normalize_advantages: false
normalize_observations: false
episodes: 300
steps: null
episodes_per_update: 1

sweep:
  runs: 275 # good settings play long episodes, so the runs of a good search are dear
