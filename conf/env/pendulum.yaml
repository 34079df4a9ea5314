# @package _global_
env:
  id: Pendulum-v1
steps: 1000000
episodes_per_update: 3
gamma: 0.93
lr: 0.004
lr_decay: 1

sweep: {trials: 32, first_wave: 16, wave: 8, seeds: 2, finalists: 6, race_seeds: 4, confirm_seeds: 20}
