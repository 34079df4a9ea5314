# @package _global_
gamma: 0.5
