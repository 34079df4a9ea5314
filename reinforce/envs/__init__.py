"""Environments: what they look like to a policy, and how episodes are played in them."""
