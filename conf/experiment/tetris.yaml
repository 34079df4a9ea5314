# @package _global_
# Tetris on the 10 by 10 board, from zero weights. Games are played to their end.
defaults:
  - override /algorithm: reinforce
  - override /env: tetris

baseline: {momentum: 0.9}
gamma: 0.995
lr: 0.05
estimator: to_go
entropy_decay: 0
clip_norm: 0
steps: 7500000 # the last game is finished, and a game has at most 500,000 placements

sweep:
  objective: evaluation
  evaluation_episodes: 250
  seeds: 2
  finalists: 0
  space:
    gamma: [0.98, 0.99, 0.995]
    lr: [0.05, 0.15]
