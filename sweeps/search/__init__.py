"""What to train next: the sampler, the race and the confirmation."""
