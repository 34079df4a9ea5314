# @package _global_
env:
  id: reinforce/ShortCorridor-v0
gamma: 1.0
lr: 0.003
lr_decay: 1.0
normalize_advantages: true
episodes: 5000
episodes_per_update: 10
steps: null

sweep:
  objective: value # exact, where returns would hardly tell the best policy (-11.66) from a coin (-12)
