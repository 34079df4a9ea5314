import numpy as np

from sweeps.config.space import Interval
from sweeps.search.selection import Evidence
from sweeps.search.surrogate import Surrogate
from sweeps.store.trial import Trial


def test_the_surrogate_is_nearer_the_truth_than_the_raw_means():
    random = np.random.default_rng(0)
    points = random.random((64, 2))
    truth = 100 * np.exp(-4 * ((points - 0.6) ** 2).sum(axis=1))
    scores = truth[:, None] + random.normal(0, 30, (64, 3))
    fitted = Surrogate(points, scores.tolist(), [True, True]).fitted()
    assert np.abs(fitted - truth).mean() < 0.6 * np.abs(scores.mean(axis=1) - truth).mean()


def test_learning_faster_breaks_a_tie_at_the_cap():
    def trial(number, score, mean_return):
        return Trial(
            "search", number, {"lr": number / 4}, {}, "", "complete", [0, 1], [score] * 2, mean_return, 0, 0, 0, 0, 0
        )

    trials = [trial(0, 200, 150), trial(1, 200, 120), trial(2, 200, 170), trial(3, 190, 185)]
    assert Evidence({"lr": Interval(0, 1)}, trials, 1, 20).best(range(4), 4) == [2, 0, 1, 3]
    assert Evidence({"lr": Interval(0, 1)}, trials, -1, -300).best(range(4), 1) == [3]
