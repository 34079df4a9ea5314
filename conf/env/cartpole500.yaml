# @package _global_
env:
  id: CartPole-v1
steps: 200000
