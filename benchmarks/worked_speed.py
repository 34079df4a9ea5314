"""Training the worked problems on one core: the compiled loop, beside the same rules stepped through Gymnasium."""

from benchmarks.gymnasium_speed import training
from benchmarks.timing import Row, alternate, one_core

# The runs, and the steps of each: compiled, and through Gymnasium.
SIZES = {
    "corridor": (100, 5000, 200),
    "poker": (10, 100_000, 2000),
    "tetris": (1, 200_000, 10_000),
    "factored": (10, 1000, 500),
}


def rows():
    with one_core():
        for name, (runs, *steps) in SIZES.items():
            compiled, stepped = (
                training(f"experiment={name}", f"steps={budget}", f"env.compiled={on}", runs=runs)
                for budget, on in zip(steps, (True, False), strict=True)
            )
            measure = f"{runs} run{'s' * (runs > 1)}, experiment={name}"
            yield Row(measure, *alternate(compiled, stepped), "through Gymnasium")
