# @package _global_
# Pendulum with its velocities hidden. experiment=pendulum_novel solves it.
env:
  id: reinforce/PendulumNoVel-v0
steps: 100000
