# A running mean of earlier returns.
name: mean
