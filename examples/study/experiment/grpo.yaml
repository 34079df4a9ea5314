# @package _global_
loss: examples/losses.py:grpo
baseline: none
episodes_per_update: 4
