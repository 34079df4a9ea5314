# @package _global_
env:
  id: InvertedPendulum-v5
steps: 100000
lr: 0.001
lr_decay: 1
policy: {spread: 0.1} # wider noise topples the pole even under a good policy

# Stepped through Gymnasium, at a hundred times the cost of a compiled twin.
sweep:
  runs: 21
  confirm_seeds: 5
  space:
    gamma: interval(0.9,0.997)
    lr: tag(log,interval(3e-4,0.01))
