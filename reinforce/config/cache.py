"""Where compiled kernels and MLflow's empty database are kept between commands. It is safe to delete."""

import os
from pathlib import Path

import platformdirs

CACHE = Path(os.environ.get("REINFORCE_CACHE_DIR") or platformdirs.user_cache_path("reinforce"))
