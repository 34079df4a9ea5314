# @package _global_
env:
  id: Acrobot-v1
steps: 200000
lr: 0.01
lr_decay: 1
entropy: 0.01 # keeps it exploring until it first reaches the goal, before which all actions pay the same
entropy_decay: 1
policy: {activation: tanh}
