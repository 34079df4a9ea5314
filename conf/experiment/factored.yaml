# @package _global_
# The 1,000-dimensional search bandit. Compare with baseline=mean, which credits every dimension with the whole reward.
defaults:
  - override /algorithm: reinforce
  - override /env: search_bandit

baseline: {momentum: 0.9}
estimator: to_go
clip_norm: 0
seeds: 10
