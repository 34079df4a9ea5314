"""The regret of tuners on ARLBench's landscapes, at equal training: 0 at the best setting, and 1 at the median one.

usage: python -m benchmarks.regret FOLDER RUNS [REPEATS [FIRST_SEED [TUNER ...]]]

FOLDER holds a table of recorded runs for each problem, and landscape.py, which makes a trainer of one. The runs are
those of Becktepe, Dierkes and others (github.com/automl/arlbench, BSD licence).
"""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import optuna

import sweeps
from benchmarks.commands import empty_folder

POINTS = 10  # of a curve


def ours(problem, table, runs, seed):
    space = [f"params.x{key}=interval(0,1)" for key in range(problem.dimensions)]
    budget = [f"sweep.runs={runs}", "sweep.confirm_seeds=0"]
    quiet = {"track": False, "report": False, "progress": False, "workers": 0}
    with empty_folder():
        results = sweeps.sweep("trainer=landscape:curve", f"params.table={table}", *space, *budget, seed=seed, **quiet)
        assert sum(trial.cost for trial in results.records) <= runs + 1e-6
        return list(results.best["params"].values())


def tpe(problem, table, runs, seed, pruner=None):
    """One seed a trial, and the top score wins."""
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), pruner or optuna.pruners.NopPruner()
    study, points = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner), 0
    while points + POINTS <= runs * POINTS:
        trial = study.ask()
        x = [trial.suggest_float(f"x{key}", 0, 1) for key in range(problem.dimensions)]
        for step, score in enumerate(problem.run(x, seed * 10**6 + trial.number), 1):
            points += 1
            trial.report(score, step)
            if step < POINTS and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, score)
    return list(study.best_params.values())


def tpe_with_median_pruner(problem, table, runs, seed):
    return tpe(problem, table, runs, seed, optuna.pruners.MedianPruner())


TUNERS = {tuner.__name__: tuner for tuner in (ours, tpe, tpe_with_median_pruner)}


def regrets(tuner, table, runs, seeds):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problem = importlib.import_module("landscape").load(table)
    return [problem.regret(TUNERS[tuner](problem, table, runs, seed)) for seed in seeds]


def main(folder, runs, repeats=10, first_seed=0, *tuners):
    folder, seeds = Path(folder).resolve(), range(int(first_seed), int(first_seed) + int(repeats))
    sys.path.insert(0, str(folder))
    tables = sorted(folder.glob("*.npz"))
    with ProcessPoolExecutor() as pool:
        for tuner in tuners or TUNERS:
            jobs = [pool.submit(regrets, tuner, table, int(runs), seeds) for table in tables]
            found = np.array([job.result() for job in jobs])
            error = np.sqrt(found.var(axis=1, ddof=1).mean() / found.size)
            print(f"{tuner}, {runs} runs: regret {found.mean():.3f} ± {error:.3f} over {found.size} sweeps", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
