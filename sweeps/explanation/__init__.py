"""Measures, after a winner is chosen, what the discount and each other key are worth."""
