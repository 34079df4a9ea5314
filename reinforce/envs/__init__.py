"""Makes environments, and finds out what they offer a learner."""
