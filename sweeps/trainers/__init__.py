"""Runs a user's own training code: a function, or a command in any language."""
