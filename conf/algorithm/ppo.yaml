# @package _global_
# It is laid over presets that were tuned for REINFORCE, so it states every shared key but the budget.
algorithm: {name: ppo, minibatch: 128}
policy: {hidden: [64, 64], activation: relu, init: orthogonal, spread: 0.5, learn_spread: true}
gamma: 0.995
lr: 0.0003 # 0.001 learns sooner, but narrows the policy too early in a long run
lr_decay: 1
entropy: 0
entropy_decay: 0
clip_norm: 0.5
normalize_advantages: true
normalize_observations: true

sweep:
  space:
    gamma: interval(0.5,0.9999)
    lr: tag(log,interval(3e-5,0.01))
    algorithm.gae_lambda: interval(0.5,1)
