# @package _global_
gamma: 1.0
