"""What a user would run instead. Each is a whole script."""
