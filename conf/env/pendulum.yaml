# @package _global_
env:
  id: Pendulum-v1
steps: 200000
