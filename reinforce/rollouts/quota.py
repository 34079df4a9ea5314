"""How much a run plays for one update."""

from typing import NamedTuple

import numpy as np

UNLIMITED = 2**62


class Quota(NamedTuple):
    """A run plays whole episodes until it has this many episodes, or at least this many steps."""

    episodes: int = UNLIMITED
    steps: int = UNLIMITED


class Quotas(NamedTuple):
    """The quota of each run of a population, as int64 [runs]. It shrinks to 0 as the run's budget ends."""

    episodes: np.ndarray
    steps: np.ndarray
