"""Plays episodes with a policy, in one compiled loop or through Gymnasium."""
