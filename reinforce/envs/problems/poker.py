"""Kuhn poker for self-play, and the exact worth of any strategy in it.

Each player antes 1 and gets one of three cards. Players then pass or bet 1 in turn: passing on a bet folds, and
betting on one calls. An observation is one of 12 situations: the card of the player to act, and the moves so far.
"""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.streams import random_bits
from reinforce.envs.dynamics import CompiledEnv
from reinforce.envs.task import PolicyFunction

CARDS = ("Jack", "Queen", "King")
PASS, BET = range(2)
OPENING, CHECKED, FACING_BET, CHECKED_THEN_BET = range(4)
OVER = -1

_TURNS = ("Player 1 opens", "Player 2 after a check", "Player 2 facing a bet", "Player 1 facing a bet")
_SEATS = (0, 1, 1, 0)
_TURN = 2  # the state holds each seat's card, and then the turn


@inlined
def play(turn: int, move: int, first_card: int, second_card: int) -> tuple[int, float]:
    """The next turn, and what player 1 wins by this move."""
    showdown = 1.0 if first_card > second_card else -1.0
    if turn == OPENING:
        return (FACING_BET if move == BET else CHECKED), 0.0
    if turn == CHECKED:
        return (CHECKED_THEN_BET, 0.0) if move == BET else (OVER, showdown)
    if move == BET:
        return OVER, 2 * showdown
    return OVER, 1.0 if turn == FACING_BET else -1.0


class Poker(NamedTuple):
    cards: int = len(CARDS)

    def new_state(self) -> np.ndarray:
        return np.zeros(3, np.int64)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        state[0] = random_bits(stream) % self.cards
        state[1] = (state[0] + 1 + random_bits(stream) % (self.cards - 1)) % self.cards
        state[_TURN] = OPENING

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        seat = _SEATS[state[_TURN]]
        for situation in range(len(observation)):
            observation[situation] = situation == state[_TURN] * self.cards + state[seat]
        return seat

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        turn, winnings = play(state[_TURN], int(action[0]), state[0], state[1])
        if turn != OVER:
            state[_TURN] = turn
        return winnings, turn == OVER


def equilibrium(bluff: float) -> np.ndarray:
    """[turns, cards]: the probability of betting. Player 1 may open a Jack with any `bluff` from 0 to 1/3."""
    return np.array([[bluff, 0, 3 * bluff], [1 / 3, 0, 1], [0, 1 / 3, 1], [0, bluff + 1 / 3, 1]])


def game_value(bets: np.ndarray, responder: int | None = None) -> float:
    """Player 1's mean winnings when both follow `bets` [turns, cards], or the seat `responder` replies at its best."""
    return float(_winnings(bets, responder, OPENING, (1 - np.eye(3)) / 6).sum())


def exploitability(bets: np.ndarray) -> float:
    """What a best response wins a hand, averaged over the two seats. It is 0 at an equilibrium only."""
    return (game_value(bets, responder=0) - game_value(bets, responder=1)) / 2


def _winnings(bets: np.ndarray, responder: int | None, turn: int, reach: np.ndarray) -> np.ndarray:
    """Player 1's winnings from this turn on, times the chance `reach` of getting here; both as [card 1, card 2]."""
    seat = _SEATS[turn]
    by_move = []
    for move in (PASS, BET):
        chance = np.expand_dims(bets[turn] if move == BET else 1 - bets[turn], 1 - seat)
        onward = reach if seat == responder else reach * chance
        next_turn, _ = play(turn, move, 0, 1)  # which the cards do not affect
        if next_turn == OVER:
            by_move.append(onward * [[play(turn, move, first, second)[1] for second in range(3)] for first in range(3)])
        else:
            by_move.append(_winnings(bets, responder, next_turn, onward))
    if seat != responder:
        return np.sum(by_move, axis=0)
    gain = (by_move[BET] - by_move[PASS]).sum(axis=1 - seat, keepdims=True)  # it cannot see the other card
    betting_pays = gain > 0 if seat == 0 else gain < 0
    return np.where(betting_pays, by_move[BET], by_move[PASS])


def strategy(policy: PolicyFunction) -> np.ndarray:
    """[turns, cards]: its probability of betting."""
    return policy(range(len(_TURNS) * len(CARDS)))[:, BET].reshape(len(_TURNS), len(CARDS))


class PokerEnv(CompiledEnv):
    measures = {"exploitability": "min", "game_value": None}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__(Poker(), gym.spaces.Discrete(len(_TURNS) * len(CARDS)), gym.spaces.Discrete(2), two_seats=True)

    def measure(self, policy: PolicyFunction) -> dict[str, float]:
        bets = strategy(policy)
        return {"exploitability": exploitability(bets), "game_value": game_value(bets)}

    def describe(self, policy: PolicyFunction) -> list[dict[str, Any]]:
        learned = strategy(policy)
        origin, direction = equilibrium(0), equilibrium(1) - equilibrium(0)
        bluff = float(np.clip(((learned - origin) * direction).sum() / (direction**2).sum(), 0, 1 / 3))
        both = np.stack([learned, equilibrium(bluff)], axis=2).round(3).tolist()
        return [
            {
                "title": f"Probability of betting or calling, beside the nearest equilibrium (α = {bluff:.3f})",
                "columns": ["Situation", "Card", "Learned", "Equilibrium"],
                "rows": [[turn, card, *both[i][j]] for i, turn in enumerate(_TURNS) for j, card in enumerate(CARDS)],
            }
        ]
