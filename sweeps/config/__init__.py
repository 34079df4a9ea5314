"""Turns a command's overrides and config files into a plan."""
