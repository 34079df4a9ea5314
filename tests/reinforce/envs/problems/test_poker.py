import itertools
from collections import Counter

import numpy as np
import pytest
from running import train

from reinforce.envs.problems.poker import PokerEnv, equilibrium, exploitability, game_value


@pytest.mark.parametrize(
    ("moves", "seats", "with_higher_card", "with_lower_card"),
    [("pp", "01", 1, -1), ("bp", "01", 1, 1), ("bb", "01", 2, -2), ("pbp", "010", -1, -1), ("pbb", "010", 2, -2)],
)
def test_every_way_that_a_hand_ends(moves, seats, with_higher_card, with_lower_card):
    env = PokerEnv()
    for seed in range(12):
        observation, info = env.reset(seed=seed)
        cards, rewards = env.state[:2].copy(), []
        for turn, (move, seat) in enumerate(zip(moves, seats, strict=True)):
            assert info["seat"] == int(seat)
            assert divmod(observation, 3) == (["", "p", "b", "pb"].index(moves[:turn]), cards[int(seat)])
            observation, reward, terminated, _, info = env.step("pb".index(move))
            assert terminated == (turn == len(moves) - 1)
            rewards.append(reward)
        assert rewards == [0] * (len(moves) - 1) + [with_higher_card if cards[0] > cards[1] else with_lower_card]


def test_the_six_deals_are_equally_likely():
    env, deals = PokerEnv(), Counter()
    for seed in range(1200):
        env.reset(seed=seed)
        deals[tuple(env.state[:2])] += 1
    assert deals.keys() == set(itertools.permutations(range(3), 2))
    assert all(abs(count - 200) < 50 for count in deals.values())


def test_uniform_play_has_openspiels_exploitability():
    assert exploitability(np.full((4, 3), 0.5)) == pytest.approx(0.458333, abs=1e-6)


@pytest.mark.parametrize("bluff", [0, 0.2, 1 / 3])
def test_every_equilibrium_is_unexploitable_and_has_the_known_value(bluff):
    assert exploitability(equilibrium(bluff)) == pytest.approx(0, abs=1e-12)
    assert game_value(equilibrium(bluff)) == pytest.approx(-1 / 18)


def value_by_hand(bets):
    total = 0
    for first, second in itertools.permutations(range(3), 2):
        opens, raises, calls, calls_back = bets[0, first], bets[1, second], bets[2, second], bets[3, first]
        win = 1 if first > second else -1
        total += opens * (calls * 2 * win + 1 - calls)
        total += (1 - opens) * ((1 - raises) * win + raises * (calls_back * 2 * win - (1 - calls_back)))
    return total / 6


@pytest.mark.parametrize("seed", range(3))
def test_a_best_response_is_the_best_of_the_64_pure_strategies(seed):
    bets = np.random.default_rng(seed).random((4, 3))
    assert game_value(bets) == pytest.approx(value_by_hand(bets))
    for seat, turns, best in ((0, [0, 3], max), (1, [1, 2], min)):
        values = []
        for pure in itertools.product((0, 1), repeat=6):
            changed = bets.copy()
            changed[turns] = np.reshape(pure, (2, 3))
            values.append(value_by_hand(changed))
        assert game_value(bets, responder=seat) == pytest.approx(best(values))


def test_self_play_nears_an_equilibrium_and_bluffs():
    results = train("env=poker", "seeds=3")
    assert results.runs["exploitability"].median() < 0.04
    assert results.runs["game_value"].mean() == pytest.approx(-1 / 18, abs=0.005)
    saved = results.policy()
    (table,) = saved.tables()
    rows = {(situation, card): figures for situation, card, *figures in table["rows"]}
    assert rows["Player 2 after a check", "Jack"] == pytest.approx([1 / 3, 1 / 3], abs=0.1)
    assert rows["Player 2 facing a bet", "King"] == pytest.approx([1, 1], abs=0.02)
