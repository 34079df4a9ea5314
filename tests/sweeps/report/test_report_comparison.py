import json
from pathlib import Path

import numpy as np
import pytest
from report_support import DOORS, Report
from running import SMALL_SWEEP, sweep, train
from scipy import stats

from reinforce.errors import InputError
from sweeps.analysis.comparisons import compare
from sweeps.cli import main
from sweeps.report import write_comparison


def by_seed(scores, first=0):
    return dict(enumerate(scores, first))


def compared(*results):
    return write_comparison([one.store for one in results])


def test_the_same_seeds_are_paired_and_others_are_not():
    rng = np.random.default_rng(0)
    a, gaps = (np.r_[half, -half] for half in (rng.normal(0, 10, 6), rng.normal(0, 0.3, 6)))  # without skew
    b = a + 1 + gaps
    (paired,) = compare([by_seed(a), dict(reversed(by_seed(b).items()))])
    assert paired.paired and paired.differs
    assert paired.interval == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    for first in (6, 100):
        (apart,) = compare([by_seed(a), by_seed(b, first)])
        assert not apart.paired and not apart.differs
        assert apart.interval == pytest.approx(stats.ttest_ind(a, b, equal_var=False).confidence_interval())


@pytest.mark.parametrize(
    ("a", "b", "differs"),
    [([1.0], [9.0], False), ([1.0], [9.0, 9.1], False), ([5.0] * 3, [5.0] * 3, False), ([5.0] * 3, [6.0] * 4, True)],
)
def test_single_seeds_and_scores_that_never_vary(a, b, differs):
    (pair,) = compare([by_seed(a), by_seed(b)])
    assert pair.differs is differs
    assert (pair.interval is None) == (len(a) == 1)


def test_many_pairs_do_not_make_many_false_claims():
    rng = np.random.default_rng(0)
    rounds = [compare([by_seed(rng.normal(size=8), 10 * side) for side in range(5)]) for _ in range(100)]
    uncorrected = sum(any(pair.p < 0.05 for pair in pairs) for pairs in rounds)
    assert sum(any(pair.differs for pair in pairs) for pairs in rounds) <= 10 < uncorrected


def test_a_sweep_is_compared_by_its_confirmation_seeds(capsys):
    swept, trained = sweep(*SMALL_SWEEP, "name=swept"), train("episodes=20", "seeds=6", "name=trained")
    assert main(["report", "swept", "trained", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    (gap,) = summary["differences"]
    welch = stats.ttest_ind(swept.store.trials("confirm")[0].scores, trained.records[0].scores, equal_var=False)
    (low, high), plain = gap["interval"], welch.confidence_interval()
    assert low <= plain.low + 1e-9 and high >= plain.high - 1e-9  # and one end allows for skew
    assert low == pytest.approx(plain.low) or high == pytest.approx(plain.high)
    assert Path(summary["report"]) == Path("outputs/comparisons/swept-vs-trained.html").absolute()
    assert Report(summary["report"]).sections["Differences"]["figures"][0]["data"][0]["x"] == [gap["mean"]]


@pytest.mark.parametrize("objective", ["final", "error"])
def test_the_better_side_is_named_whichever_way_the_objective_points(objective):
    shared = (*DOORS, "seeds=8", f"sweep.objective={objective}")
    summary = compared(train(*shared, "lr=1e-5", "name=slow"), train(*shared, "lr=0.3", "name=fast"))
    assert summary["lines"][-1].endswith("paired by seed. fast is better.")
    assert ["lr", "1e-05", "0.3"] in Report(summary["report"]).sections["Settings that differ"]["rows"]


def test_what_weakens_a_comparison_is_said():
    text = " ".join(compared(train("episodes=5"), train("episodes=9", "seeds=3", "env.max_steps=20"))["lines"])
    assert "One seed gives no interval" in text and "env.max_steps" in text and "budgets differ" in text


def test_what_cannot_be_compared_is_refused():
    usual = train("episodes=2", "seeds=2")
    for other, words in [
        (usual, "different results"),
        (train("episodes=2", "sweep.objective=mean"), "sweep.objective=mean"),
        (sweep(*SMALL_SWEEP[:-1], "sweep.confirm_seeds=0"), "skipped confirming.*reinforce train"),
    ]:
        with pytest.raises(InputError, match=words):
            compared(usual, other)
    assert not Path("outputs/comparisons").exists()


def test_long_names_give_a_file_name_that_fits():
    sides = [train("episodes=2", f"name={letter * 60}") for letter in "γλσ"]
    assert Path(compared(*sides)["report"]).is_file()
    assert compared(*sides)["report"] != compared(*sides[:2])["report"]
