# For each factor of the action, the reward terms that it cannot affect.
name: factored
