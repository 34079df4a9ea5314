# @package _global_
env:
  id: Acrobot-v1
steps: 200000
