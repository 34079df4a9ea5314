"""Users' training functions whose right answers are known."""

import ctypes
import math
import os
import random
import time
from pathlib import Path

import numpy as np

CALLS = []
GENERATOR = np.random.default_rng()


def hill(seed, x=0.0, sign=1):
    """Its top is 0, at x=0.3."""
    return sign * (random.Random(seed).gauss(0, 0.002) - (x - 0.3) ** 2)


def climb(seed, folder, lr=0.01, points=10):
    """It ends at 1 for lr=0.01, and lower on either side."""
    noise = random.Random(seed)
    for point in range(1, points + 1):
        score = point / points * (1 - (math.log10(lr) + 2) ** 2) + noise.gauss(0, 0.01)
        yield {"score": score, "step": 100 * point, "train/loss": 1 / point, "note": "text is left out"}
    (folder / "weights.txt").write_text(f"{seed} {Path.cwd()}")


def gives(seed, value):
    return {"none": None, "text": "0.5", "undefined": math.nan, "mapping": {"reward": 1}, "pair": (1, 2)}[value]


def yields_nothing(seed):
    yield from ()


def stubborn(seed, x=0.0):
    return x + random.Random(0).random()


def remembering(seed):
    CALLS.append(seed)
    return len(CALLS)


def drawing(seed, source):
    return {"numpy": np.random.random, "random": random.random, "module": GENERATOR.random}[source]()


def fragile(seed, fault):
    if seed % 4 == 1:
        {"raise": lambda: 1 / 0, "crash": lambda: ctypes.string_at(0), "hang": lambda: time.sleep(99)}[fault]()
    return float(seed)


def leaking(seed, token):
    if seed == 1:
        raise PermissionError(f"refused {token}")
    return len(token) + seed


def on_a_gpu(seed):
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    began = time.time()
    time.sleep(0.3)
    Path(f"gpu-{seed}").write_text(f"{gpu} {began} {time.time()}")
    return seed


def logged(seed, x):
    """It waits at the gate once 9 runs have ended."""
    while not Path("open").exists() and Path("ended").exists() and len(Path("ended").read_text().split()) >= 9:
        Path("waiting").touch()
        time.sleep(0.01)
    with Path("ended").open("a") as file:
        file.write(f"{seed}\n")
    return hill(seed, x)


def gated_curve(seed):
    point = 0
    while not Path("open").exists():
        point += 1
        yield point + seed
        time.sleep(0.1)
    yield seed
