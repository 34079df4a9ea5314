"""Runs users' code in child processes, which may hang or crash, and notices the state that it keeps."""
