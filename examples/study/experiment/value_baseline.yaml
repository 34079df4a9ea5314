# @package _global_
baseline: value
