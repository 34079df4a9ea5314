"""Trains a population of runs, and records what each run did."""
