# Later entries win: an environment's preset may tune the groups above it, and an experiment may change anything.
# The command line wins over all. `reinforce train --help` lists every key with its default.
defaults:
  - _self_
  - sweep: bayes
  - algorithm: reinforce
  - policy: mlp
  - baseline: value
  - optimizer: adam
  - gamma: farsighted
  - env: cartpole
  - experiment: null

# What any environment starts from. `python -m benchmarks.defaults` measures each choice.
normalize_advantages: true
normalize_observations: true
lr_decay: 0.7
policy: {init: orthogonal}

sweep:
  space: # in the grammar of overrides; null leaves a key unsearched
    gamma: interval(0.01,0.99)
    lr: tag(log,interval(1e-4,0.1))
