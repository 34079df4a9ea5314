"""The NVIDIA GPUs that runs may use."""

import itertools
import os
import shutil
import subprocess

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """Each GPU as a value for CUDA_VISIBLE_DEVICES. Asking CUDA itself would take GPU memory in this process."""
    if VISIBLE in os.environ:  # CUDA ignores all from an invalid entry on, such as -1
        entries = [entry.strip() for entry in os.environ[VISIBLE].split(",")]
        return list(itertools.takewhile(lambda entry: entry.isdecimal() or entry.startswith(("GPU-", "MIG-")), entries))
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(
        ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listed.stdout.split() if listed.returncode == 0 else []
