"""Where and when runs train: the scheduler, the workers and the checkpoints."""
