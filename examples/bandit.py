"""A one-file script that knows nothing of reinforce: an epsilon-greedy learner on ten levers.

reinforce sweep 'script=python examples/bandit.py --seed {seed} --epsilon {epsilon}' 'params.epsilon=interval(0,1)'
"""

import argparse
import random

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--epsilon", type=float, default=0.1)
parser.add_argument("--pulls", type=int, default=1000)
arguments = parser.parse_args()

random.seed(arguments.seed)
means = [random.gauss(0, 1) for _ in range(10)]
estimates, counts, total = [0.0] * 10, [0] * 10, 0.0
for pull in range(1, arguments.pulls + 1):
    explores = random.random() < arguments.epsilon
    lever = random.randrange(10) if explores else estimates.index(max(estimates))
    reward = random.gauss(means[lever], 1)
    counts[lever] += 1
    estimates[lever] += (reward - estimates[lever]) / counts[lever]
    total += reward
    if pull % 100 == 0:
        print(f"pull {pull} score={total / pull:.4f}")
