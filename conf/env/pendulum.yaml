# @package _global_
env:
  id: Pendulum-v1
steps: 1000000
episodes_per_update: 3
gamma: 0.93
lr: 0.004
lr_decay: 1

sweep: {runs: 112, confirm_seeds: 20}
