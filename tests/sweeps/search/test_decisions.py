"""Each decision of the search, on a formula whose answer is known."""

import numpy as np
import pytest
from formula import peak, sweep_formula
from scripted import both_directions


def truths(trials):
    return np.array([peak(trial.settings) for trial in trials])


@both_directions
def test_the_winner_lies_at_the_peak_and_its_score_is_the_truth(sign):
    best = sweep_formula(peak, "sweep.explain_runs=0", sign=sign).verdict.best
    assert peak(best.settings) > 98
    assert sign * best.score == pytest.approx(peak(best.settings), abs=4 * 3 / 40**0.5)


@both_directions
def test_pruning_stops_exactly_the_trials_behind_the_median(sign):
    sizes = ("sweep.trials=48", "sweep.seeds=1", "sweep.finalists=0", "sweep.confirm_seeds=0")
    search = sweep_formula(peak, "sweep=random", "sweep.prune=true", *sizes, noise=0, sign=sign).search
    first_wave, later = search[:32], search[32:]
    behind = truths(later) < np.median(truths(first_wave))
    assert {trial.state for trial in first_wave} == {"complete"} and 0 < behind.sum() < len(later)
    assert [trial.state == "pruned" for trial in later] == behind.tolist()


@both_directions
def test_each_round_of_the_race_keeps_the_best(sign):
    rates = [0.0001, 0.0003, 0.001, 0.002, 0.003, 0.006, 0.03, 0.1]
    listed = f"lr={','.join(map(str, rates))}"
    store = sweep_formula(peak, "gamma=0.9", listed, "sweep.finalists=4", noise=0.1, sign=sign).store
    entrants = {stage: [t.params["lr"] for t in store.trials(stage)] for stage in ("race1", "race2", "confirm")}
    assert entrants == {"race1": [0.001, 0.002, 0.003, 0.006], "race2": [0.002, 0.003], "confirm": [0.003]}
