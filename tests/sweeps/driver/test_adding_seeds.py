"""`resume NAME seeds=N` gives what training all the seeds at once does."""

import shutil

import numpy as np
import pytest
from mlflow_support import TINY_SWEEP, runs, written
from running import TESTS, answer, interrupt_after, sweep, train

import sweeps
from reinforce.errors import InputError


def assert_same(grown, fresh):
    assert answer(grown) == answer(fresh)
    ours, theirs = (each.store.runs("train-00000") for each in (grown, fresh))
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


@pytest.mark.parametrize(
    "words",
    [("episodes=20",), ("algorithm=ppo", "env=pendulum", "steps=600"), ("trainer=own_trainers:climb",)],
    ids=["reinforce", "ppo", "own trainer"],
)
def test_added_seeds_equal_a_fresh_training(words):
    before = train(*words, "name=a", "seed=4", "seeds=2").records[0]
    grown = sweeps.resume("a", seeds=5)
    assert_same(grown, train(*words, "seed=4", "seeds=5"))
    assert grown.records[0].started == before.started and "seeds=5" in grown.manifest.command


def test_only_the_new_seeds_train():
    results = train("episodes=20", "name=a")
    arrays = results.store.runs("train-00000")
    results.store.save_trial(results.records[0], arrays | {"longest_episode": np.array([-1])})
    assert train("episodes=20", "name=a", "seeds=2").store.runs("train-00000")["longest_episode"][0] == -1


@pytest.mark.parametrize("seeds", [2, 4])
def test_an_interruption_loses_nothing_and_can_be_taken_back(seeds, monkeypatch):
    written(train("episodes=40", "name=a", "seeds=2"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(2, patch)
        sweeps.resume("a", seeds=4)
    with pytest.raises(InputError, match="has 2 seeds already"):
        sweeps.resume("a", seeds=1)
    grown = sweeps.resume("a", seeds=seeds)
    assert_same(grown, train("episodes=40", f"seeds={seeds}"))
    written(grown)
    assert [run.data.params["seeds"] for run in runs("CartPole-v1 runs")] == [str(seeds)]


def test_a_training_of_the_first_release_takes_more_seeds():
    shutil.copytree(TESTS / "stored/format-1/train", "outputs/old")
    (before,) = sweeps.load("old").records
    grown = sweeps.resume("old", seeds=len(before.seeds) + 1, track=False)
    assert grown.records[0].scores[:-1] == before.scores and grown.policy(before.seeds[0]) and len(grown.episodes)


def test_a_sweep_is_told_how_it_grows():
    sweep(*TINY_SWEEP, "name=s")
    with pytest.raises(InputError, match=r"sweep\.runs"):
        sweeps.resume("s", seeds=4)


def test_an_added_seed_that_fails_is_a_result():
    words = ("trainer=own_trainers:fragile", "params.fault=raise")
    train(*words, "name=a")
    assert sweeps.resume("a", seeds=2).verdict.failures.count == 1


def test_seeds_that_were_damaged_while_set_aside_are_trained_again():
    store = train("episodes=5", "name=a").store
    store.reopen()
    store.set_seeds_aside("train-00000")
    store.earlier_seeds.write_text("torn")
    assert_same(sweeps.resume("a", seeds=2), train("episodes=5", "seeds=2"))
