"""Trained policies apart from their training: acting with one, drawing it, and writing it as a model."""
