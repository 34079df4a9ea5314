"""Measurements behind the figures in docs/. `make bench` runs the timings; the other modules run on their own."""
