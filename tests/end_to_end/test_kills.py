"""A few seeded cases of benchmarks/faults.py."""

import random

from running import SMALL_SWEEP

from benchmarks.faults import SWEEP, killed_and_resumed, uninterrupted


def test_a_sweep_killed_at_random_moments_resumes_to_the_same_results_study_and_mlflow_runs():
    command, chance = [*SWEEP, *SMALL_SWEEP], random.Random(0)
    expected, seconds = uninterrupted(command)
    for with_children in (False, True, True):
        moment = chance.uniform(0.3, 1) * min(seconds, 5)
        assert killed_and_resumed(command, moment, with_children=with_children)[0] == expected
