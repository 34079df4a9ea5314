"""The figures and plots of docs/worked-problems.md. Run a module, as in `python -m benchmarks.worked.poker`."""
