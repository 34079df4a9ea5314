# @package _global_
# Plain DPG: a linear actor, and no target networks.
defaults:
  - ddpg
  - _self_

algorithm: {tau: 1}
policy: {name: linear}

sweep:
  space:
    lr: tag(log,interval(1e-4,0.1))
    algorithm.tau: null
