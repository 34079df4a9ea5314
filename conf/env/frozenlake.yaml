# @package _global_
defaults:
  - override /policy: linear

env:
  id: FrozenLake-v1
episodes: 30000
episodes_per_update: 5
lr: 0.03
lr_decay: 1
entropy: 0.03 # or it settles on the first path that pays
entropy_decay: 1
normalize_observations: false
baseline: {hidden: [], lr: 0.03}

sweep: {runs: 112, confirm_seeds: 20}
