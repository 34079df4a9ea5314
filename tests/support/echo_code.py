"""An environment, a wrapper and a module that record the arguments that they are given."""

import gymnasium as gym

received = []


class Echo(gym.Env):
    """Action 1 pays 1, or what the table `pay` says."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=None, refuse=False, **arguments):
        received.append(arguments)
        if refuse:
            raise ValueError(f"No access with {arguments}")
        self.pay = pay or {1: 1.0}

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay.get(action, 0.0), True, False, {}


class EchoWrapper(gym.Wrapper):
    def __init__(self, env, **arguments):
        super().__init__(env)
        received.append(arguments)


def echo_module(inputs, outputs, **arguments):
    import torch

    received.append(arguments)
    return torch.nn.Linear(inputs, outputs)


gym.register("Echo-v0", "echo_code:Echo")
