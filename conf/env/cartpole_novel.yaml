# @package _global_
# CartPole with its velocities hidden. experiment=cartpole_novel solves it.
env:
  id: reinforce/CartPoleNoVel-v0
steps: 100000
