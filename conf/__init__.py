"""Hydra config groups; this file lets Hydra find them in an installed wheel."""
