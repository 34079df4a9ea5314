"""A Hydra app that knows nothing of reinforce: noisy gradient descent on a parabola, which returns its final loss.

python examples/hydra_app/app.py -m hydra/sweeper=reinforce hydra.sweeper.direction=minimize \\
    'optimizer.lr=tag(log,interval(1e-3,1))'
"""

import random

import hydra
from omegaconf import DictConfig


@hydra.main(config_path=".", config_name="config", version_base="1.3")
def main(config: DictConfig) -> float:
    noise, weights = random.Random(config.seed), [1.0] * 50
    for _ in range(config.steps):
        weights = [weight - config.optimizer.lr * (weight + noise.gauss(0, 1)) for weight in weights]
    return sum(weight**2 for weight in weights) / len(weights)


if __name__ == "__main__":
    main()
