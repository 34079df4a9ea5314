# @package _global_
env:
  id: FrozenLake-v1
episodes: 5000
