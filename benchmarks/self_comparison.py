"""How often `reinforce report A B` claims a difference between a setting and itself, and between two that differ."""

import contextlib
import tempfile

import sweeps
from sweeps.analysis.comparisons import compare

COMPARISONS = 200
MOST_FALSE_CLAIMS = 17
SETTING = ("experiment=textbook", "gamma=0.99", "lr=0.003")
OTHER = ("experiment=textbook", "gamma=0.9", "lr=0.003")


def sides(setting, first_seed, count, seeds):
    """`count` trainings of `seeds` seeds each, trained as one."""
    results = sweeps.train(*setting, seed=first_seed, seeds=count * seeds, track=False, report=False, workers=1)
    scores = list(zip(results.records[0].seeds, results.records[0].scores, strict=True))
    return [dict(scores[first : first + seeds]) for first in range(0, len(scores), seeds)]


def claims(*columns):
    return sum(any(pair.differs for pair in compare(row)) for row in zip(*columns, strict=True))


def main():
    print(f"| Seeds a side | Two of the same | Four of the same | gamma 0.99 and 0.9 |\n|{' --- |' * 4}")
    worst = 0
    for index, seeds in enumerate((3, 10, 40)):
        first_seed = index * 100_000
        same = sides(SETTING, first_seed, 4 * COMPARISONS, seeds)
        columns = [same[start : start + COMPARISONS] for start in range(0, len(same), COMPARISONS)]
        false = claims(*columns[:2]), claims(*columns)
        true = claims(columns[0], sides(OTHER, first_seed, COMPARISONS, seeds))
        print(f"| {seeds} | {false[0]} | {false[1]} | {true} |", flush=True)
        worst = max(worst, *false)
    print(f"\nClaims in {COMPARISONS} comparisons. At most {MOST_FALSE_CLAIMS} may be false.")
    return worst > MOST_FALSE_CLAIMS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        raise SystemExit(main())
