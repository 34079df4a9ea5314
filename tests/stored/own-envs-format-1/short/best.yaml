env:
  id: old_envs:OldLasting-v0
  max_steps: null
  kwargs:
    length: 3
  wrappers: []
  compiled: true
  solved_above: null
algorithm:
  name: reinforce
policy:
  name: linear
  activation: relu
  init: orthogonal
  bias: []
  spread: 0.5
  learn_spread: true
baseline:
  name: none
optimizer:
  name: adam
gamma: 0.99
lr: 0.003
lr_decay: 0.7
estimator: to_go
entropy: 0.0
entropy_decay: 0.0
clip_norm: 0.0
normalize_advantages: true
normalize_observations: true
episodes: 1
steps: null
episodes_per_update: 1
sweep:
  objective: final
