# @package _global_
# Both players are the same policy, so its return says nothing of its strength.
defaults:
  - override /policy: linear
  - override /baseline: value
  - override /optimizer: sgd

env:
  id: reinforce/KuhnPoker-v0
baseline: {hidden: [], lr: 0.3}
gamma: 1.0
lr: 1.0
lr_decay: 1.0
entropy: 0.06 # damps the cycle in which each player chases the other
normalize_advantages: false
normalize_observations: false
episodes: 500000
episodes_per_update: 500
steps: null

sweep:
  objective: exploitability
  runs: 78
  confirm_seeds: 10
  space:
    gamma: null
    lr: tag(log,interval(0.1,3))
    entropy: tag(log,interval(0.01,0.3))
