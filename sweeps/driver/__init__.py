"""Carries out one command from start to end."""
