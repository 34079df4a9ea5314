"""The code that settings name: where it lies, what it imports, and whether it has changed."""
