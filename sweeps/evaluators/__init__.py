"""The seam between deciding and training: an evaluator turns settings and seeds into scores."""
