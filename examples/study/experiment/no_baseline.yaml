# @package _global_
baseline: none
