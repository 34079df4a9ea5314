# @package _global_
env:
  id: LunarLander-v3
steps: 2200000
lr: 0.0015
lr_decay: 0.8
policy:
  hidden: [64, 64]
  bias: [2.5, 0, 0, 0] # favours doing nothing: a landing pays only once the engines have stayed off for a while
baseline: {hidden: [64, 64], lr: 0.005}

# Stepped through Gymnasium, at a hundred times the cost of a compiled twin.
sweep:
  runs: 21
  confirm_seeds: 5
  space:
    gamma: interval(0.9,0.997)
    lr: tag(log,interval(3e-4,0.01))
