"""The keys of a run: how each is declared, checked and spelled. Nothing here imports numba or torch."""
