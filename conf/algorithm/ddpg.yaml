# @package _global_
# It is laid over presets that were tuned for REINFORCE, so it states every shared key but the budget.
algorithm: {name: ddpg}
policy: {hidden: [64, 64], activation: relu, init: uniform, spread: 0.2}
gamma: 0.99
lr: 0.001
lr_decay: 0
clip_norm: 0
normalize_observations: false

sweep:
  space:
    lr: tag(log,interval(1e-4,0.01))
    algorithm.tau: tag(log,interval(0.002,0.05))
