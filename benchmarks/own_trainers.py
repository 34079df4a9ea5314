"""Training functions whose own time is known."""

import random
import time


def instant(seed, x):
    return random.Random(seed).random() + x


def busy_for_a_second(seed, x):
    end = time.process_time() + 1
    while time.process_time() < end:
        pass
    return instant(seed, x)
