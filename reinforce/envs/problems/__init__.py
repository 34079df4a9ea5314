"""The worked problems: environments with known answers."""
