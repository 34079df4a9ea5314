"""Trains, evaluates and records populations of policy-gradient runs."""
