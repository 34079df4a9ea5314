# Scores each action from its own features; the observation has the shape (actions, features).
name: scorer
hidden: []
