# As even a grid as sweep.trials allows: 8 gammas by 8 learning rates by default.
name: grid
