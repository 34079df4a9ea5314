# A learned state value, with its own network and rate.
name: value
