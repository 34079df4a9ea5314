"""policy=cnn in whole commands."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from picture_envs import Spot
from PIL import Image
from running import train

from sweeps.cli import main
from sweeps.config.builder import make_plan

SPOT = ("env=picture_envs:Spot", "policy=cnn", "gamma=0", "policy.hidden=[16]")
PREDICT = """\
import json, sys
sys.path.append("outputs/a/model/code")
import numpy, reinforce_policy
actions = reinforce_policy.load("outputs/a/model/policy.npz").predict(numpy.load("pictures.npy"), greedy=True)
print(json.dumps([actions.tolist(), sorted({"torch", "numba", "reinforce"} & set(sys.modules))]))
"""


@pytest.mark.parametrize(
    ("shown", "words"),
    [
        ({"order": "hwc"}, ["algorithm=ppo", "algorithm.steps_per_update=128", "lr=0.01", "steps=1500"]),
        ({"order": "chw", "dtype": "float32"}, ["episodes_per_update=4", "episodes=400", "policy.activation=tanh"]),
        ({"order": "chw"}, ["episodes_per_update=4", "episodes=240", "lr=0.02", "device=cpu:0"]),
    ],
)
def test_it_learns_to_see_and_then_plays_draws_and_exports(shown, words, capsys):
    arguments = [f"env.kwargs.{name}={value}" for name, value in shown.items()]
    results = train(*SPOT, *arguments, *words, "policy.convolutions=[[8,3,1],[8,2,2]]", "name=a")
    assert main(["evaluate", "a", "episodes=30", "greedy=true", "gif=a.gif", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"] > 7 and Image.open("a.gif").n_frames > 1  # chance is 4

    env, policy = Spot(**shown), results.policy()
    pictures = np.array([env.reset(seed=seed)[0] for seed in range(20)])
    probabilities = policy.to_torch()(torch.tensor(pictures).flatten(1)).softmax(dim=1).detach()
    np.testing.assert_allclose(probabilities, policy.distribution(pictures), atol=1e-4)
    np.save("pictures.npy", pictures)
    exported = subprocess.run([sys.executable, "-c", PREDICT], capture_output=True, text=True, check=True).stdout
    assert json.loads(exported) == [[policy.act(picture, greedy=True) for picture in pictures], []]


def test_convolutions_can_be_searched():
    plan = make_plan("sweep", [*SPOT, "policy.convolutions=[[8,3,1]],[[4,2,2],[4,2,1]]"])
    assert [each.policy.convolutions for each in plan.structures()] == [((8, 3, 1),), ((4, 2, 2), (4, 2, 1))]
