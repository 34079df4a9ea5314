env:
  id: CartPole-v1
  max_steps: 200
  kwargs: {}
  wrappers: []
  compiled: true
  masks: true
  together: true
  solved_above: 195.0
algorithm:
  name: reinforce
policy:
  name: mlp
  hidden:
  - 4
  activation: relu
  init: uniform
  bias: []
  spread: 0.5
  learn_spread: true
baseline:
  name: none
optimizer:
  name: adam
gamma: 0.99
lr: 0.0217
lr_decay: 0.0
estimator: to_go
entropy: 0.0
entropy_decay: 0.0
clip_norm: 0.0
normalize_advantages: false
normalize_observations: false
episodes: 10
steps: null
episodes_per_update: 1
sweep:
  objective: final
