# @package _global_
env:
  id: CartPole-v1
steps: 200000
lr: 0.003
lr_decay: 1
