"""Numbers in `info`, and measures that take time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from running import SMALL_SWEEP, answer, interrupt_after, population, sweep, train

import sweeps
from reinforce.errors import InputError
from reinforce.files import read_arrays, write_arrays
from reinforce.training import measures
from sweeps.tracking import records

COIN = "env=info_envs:Coin"


def measures_of(results):
    return [run["measures"] for run in results.to_json()["runs"]]


def test_numbers_at_an_episodes_end_are_curves_and_measures_in_every_view():
    results = train(COIN, "episodes=400", "episodes_per_update=3", "lr=0.001", "seeds=2", "report=true")
    for (seed, played), found in zip(results.episodes.groupby("seed"), measures_of(results), strict=True):
        won = played["return"].to_numpy()
        late = won[-40:].mean()
        assert 0 < late < 1
        assert found == pytest.approx({"info.is_success": late, "info.cost": 3 - late, "info.gap_km": 1})
        curves = results.curves.query(f"seed == {seed}")
        assert curves["info.is_success"].tolist() == won.reshape(100, 4).mean(axis=1).tolist()
        assert (curves["info.gap_km"].isna() == (curves["return"] == 0)).all()
    assert results.runs["info.is_success"].tolist() == results.runs.score.tolist()
    assert pd.read_csv(results.folder / "curves.csv")["info.cost"].tolist() == results.curves["info.cost"].tolist()
    assert "info.is_success" in (results.folder / "report.html").read_text()
    logged = {point.key for point in records.points(results.store, results.records[0], {}, None, False)}
    assert {"curve/info.is_success", "measure/info.is_success"} <= logged


def test_only_numbers_and_flags_count_and_their_names_displace_nothing():
    results = train("env=info_envs:Messy", "episodes=100", "report=true")
    expected = {"steps": 5, "zero_d": 2.5, "a_b": 2, "_b____": 3, "TimeLimit.cut": 0, "won": 4}
    assert measures_of(results) == [{f"info.{name}": value for name, value in expected.items()}]
    assert results.runs[["steps", "info.steps"]].to_numpy().tolist() == [[200, 5]]


def test_an_environment_without_numbers_has_no_curve_and_a_compiled_one_no_slots():
    assert measures_of(train("env.compiled=false", "episodes=3")) == [{}]
    assert not [name for name in population({}, [0])[1] if "info" in name]


def test_keys_that_come_late_or_in_any_order_are_lined_up_alone_or_among_others():
    job = ("env=info_envs:Late", "episodes=100", "lr=0.0001")
    together = train(*job, "seeds=6", "workers=2").curves
    assert together.groupby("seed")["return"].first().nunique() == 2
    assert (together["info.level"].notna() == (together.episodes > 30)).all()
    assert together["info.chose_1"].fillna(0).tolist() == (together.episodes * together["return"]).tolist()
    alone = train(*job, "seed=5").curves
    pd.testing.assert_frame_equal(together.query("seed == 5").reset_index(drop=True), alone, check_like=True)


def test_a_resumed_run_keeps_its_numbers(monkeypatch, caplog):
    job = (COIN, "episodes=30", "seeds=2", "sweep.objective=info.cost")
    whole = train(*job)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(12, patch)
        train(*job, "name=cut")
    resumed = sweeps.resume("cut")
    assert answer(resumed) == answer(whole) and "start again" not in caplog.text
    pd.testing.assert_frame_equal(resumed.curves, whole.curves)


def test_a_checkpoint_from_before_numbers_were_recorded_resumes(monkeypatch):
    job = ("env.compiled=false", "episodes=10", "seeds=2")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(4, patch)
        train(*job, "name=cut")
    header, arrays = read_arrays(path := Path("outputs/cut/checkpoint.npz"))
    write_arrays(path, header, {name: array for name, array in arrays.items() if "info" not in name})
    assert answer(sweeps.resume("cut")) == answer(train(*job))


def test_keys_past_the_limit_are_left_out_with_a_warning_but_never_the_objective(caplog):
    results = train("env=info_envs:Crowded", "episodes=10", "sweep.objective=info.key29")
    assert set(measures_of(results)[0]) == {f"info.key{number}" for number in (*range(19), 29)}
    assert results.best["score"] in (29, 30) and caplog.text.count("more than 20 numbers") == 1


@pytest.mark.parametrize(("direction", "lr"), [("minimize", 0.05), ("maximize", 1e-6)])
def test_a_sweep_chooses_by_a_number_in_either_direction(direction, lr):
    objective = ("sweep.objective=info.cost", f"sweep.direction={direction}")
    results = sweep(COIN, *SMALL_SWEEP, "episodes=100", "gamma=1", "lr=1e-6,0.05", *objective)
    assert results.best["params"] == {"lr": lr}
    assert results.verdict.random_score == pytest.approx(2.5, abs=0.15)
    confirmation = results.records[-1]
    for words in (confirmation.command.split()[2:], [results.folder / "best.yaml"]):
        assert train(*words).verdict.objective == results.verdict.objective


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((COIN, "sweep.objective=info.is_sucess"), "no such number .* Did you mean is_success"),
        ((COIN, "sweep.objective=info.midway"), "It gave is_success, cost, gap_km"),
        ((COIN, "sweep.objective=is_success"), "write sweep.objective=info.is_success"),
        (("env=frozenlake", "sweep.objective=info.prob"), "env.compiled=false"),
    ],
)
def test_an_objective_that_never_appears_is_refused_before_anything_is_written(words, complaint):
    with pytest.raises(InputError, match=complaint):
        sweep(*words)
    assert not Path("outputs").exists()


def test_a_costly_measure_is_taken_less_often_and_changes_no_score():
    job = ("env=info_envs:Measured", "episodes=100", "seeds=2", "sweep.objective=heads")
    cheap, costly = train(*job), train(*job, "env.kwargs.seconds=0.1")
    assert cheap.curves.heads.notna().all()
    assert len(Path("calls.txt").read_text().split()) < 100  # of 200
    assert costly.records[0].scores == cheap.records[0].scores
    assert all(1 < score < 2 for score in cheap.records[0].scores)  # the first call of a new copy


@pytest.mark.parametrize("cost", [0.01, 0.3, 5.0])
def test_measuring_takes_its_share_of_the_time_spread_evenly_over_runs(cost):
    class Run:
        pass

    allowance, taken = measures._Allowance(), {Run(): [] for _ in range(4)}
    for part in range(100):
        allowance.earn(2 * cost)  # each run trains for 200 times the cost
        for run, parts in taken.items():
            if allowance.covers(run):
                allowance.spend(run, cost)
                parts.append(part)
    for parts in taken.values():
        assert 19 <= len(parts) <= 20 and np.diff(parts[4:]).max() <= 6


def test_a_run_that_never_gives_its_objective_has_not_diverged():
    results = train("env=info_envs:Damaged", "episodes=400", "lr=0.1", "sweep.objective=info.damage")
    assert results.verdict.lines[0][0] == "No value" and results.records[0].state == "complete"
    assert results.best["score"] == results.verdict.random_score and (results.folder / "model").is_dir()


def test_only_the_final_measure_can_fail_a_run():
    results = train("env=info_envs:Picky", "episodes=100", "lr=0.1")
    assert results.records[0].state == "complete" and results.curves.heads.isna().any()


def test_the_objectives_direction_is_inherited_with_it():
    train(COIN, "episodes=5", "name=a", "sweep.objective=info.cost", "sweep.direction=minimize")
    assert train("init=a", "sweep.objective=info.cost").verdict.objective.sign == -1
    assert train("init=a", "sweep.objective=info.is_success").verdict.objective.sign == 1
