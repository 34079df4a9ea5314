"""Runs an exported policy with NumPy and Gymnasium alone, and with torch if it is the user's own module."""

import json
import math
import pkgutil
from typing import Any

import numpy as np
from gymnasium import spaces

from reinforce.config.values import decode
from reinforce.envs.actions import to_actions
from reinforce.export.inputs import read_batch
from reinforce.export.plain_spaces import build_space
from reinforce.generators import seeded


def load(path: str, seed: int | None = None) -> "ExportedPolicy":
    """`path` is policy.npz. `seed` makes sampled actions repeatable."""
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    return ExportedPolicy(json.loads(arrays.pop("header.json").tobytes()), arrays, seed)


_load_pyfunc = load  # what MLflow calls


class ExportedPolicy:
    def __init__(self, header: dict[str, Any], arrays: dict[str, np.ndarray], seed: int | None = None) -> None:
        self.header, self.arrays = header, arrays
        self.why_it_samples: str | None = header.get("why_it_samples")
        self.greedy = self.why_it_samples is None  # what `predict` does unless it is told
        self._random = np.random.default_rng(seed)
        self.observation_space = build_space(header["observation_space"], arrays)
        self.action_space = build_space(header["action_space"], arrays)
        self.outputs = int(arrays["factor.outputs"].sum())
        self.weights = {name.removeprefix("network."): a for name, a in arrays.items() if name.startswith("network.")}
        self.cell = self._build_cell() if header["module"] else None
        self.module = None if self.cell is None else self.cell.module
        self.memory_size: int = header.get("memory_size", 0)
        self.memory: np.ndarray | None = None  # [environments, memory_size]; None before an episode's first step

    def reset(self, rows: Any = None) -> None:
        """Forgets the past of these rows of the batch, or of all. Call it when an episode ends."""
        if rows is None:
            self.memory = None
        elif self.memory is not None:
            self.memory[rows] = 0

    def predict(self, model_input: Any, params: Any = None, *, greedy: bool | None = None) -> Any:
        """An action for each observation of a batch: an array, or a list where actions are nested.

        `greedy` asks for the likeliest action or for a sampled one. MLflow passes it within `params`.
        With a memory, each row goes on from the same row of the last batch, unless `params` holds a true `reset`.
        """
        if (params or {}).get("reset"):
            self.reset()
        if greedy is None:
            greedy = (params or {}).get("greedy", self.greedy)
        if not isinstance(greedy, bool | np.bool_):
            raise ValueError(f"greedy must be True or False, not {greedy!r}.")
        observations, masks = read_batch(self.observation_space, model_input)
        outputs, memory = self._forward(self._standardise(observations), self._memory_for(len(observations)))
        if not np.isfinite(outputs).all():
            raise ValueError("The policy's outputs are not finite: it has diverged, or an observation is too large.")
        for row, mask in zip(outputs, masks, strict=True):
            self._mask(row, mask)
        if self.memory_size:  # only now, so that a batch that was refused leaves no trace
            self.memory = memory
        actions = to_actions(self.action_space, self._actions(outputs, bool(greedy)))
        if isinstance(self.action_space, spaces.Dict | spaces.Tuple):
            return actions
        return np.array(actions, self.action_space.dtype)

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The weight and bias of each layer of a built-in policy, as nn.Linear holds them."""
        encoders = ("gru.", "convolutions.")
        named = {name.removeprefix("head."): a for name, a in self.weights.items() if not name.startswith(encoders)}
        return [(named[f"{at}.weight"], named[f"{at}.bias"]) for at in range(0, len(named), 2)]

    def _memory_for(self, rows: int) -> np.ndarray:
        if self.memory is None:
            return np.zeros((rows, self.memory_size), np.float32)
        if len(self.memory) != rows:
            raise ValueError(
                f"This policy remembers the {len(self.memory)} rows of its last batch, and got {rows}. Give it one "
                "observation of each environment at each step, or call `reset()` first."
            )
        return self.memory

    def _standardise(self, observations: np.ndarray) -> np.ndarray:
        mean, scale = self.arrays["observation.mean"], self.arrays["observation.scale"]
        if not len(mean):  # it was trained without normalisation
            return observations
        limit = self.header["observation_limit"]
        return ((observations - mean) * scale).clip(-limit, limit).astype(np.float32)

    def _forward(self, inputs: np.ndarray, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.cell is not None:
            import torch

            with torch.no_grad():
                outputs, after = self.cell(torch.from_numpy(inputs), torch.tensor(memory))
            return np.array(outputs.numpy()), np.array(after.numpy())
        if self.memory_size:
            inputs = memory = self._gru(inputs, memory)
        if picture := self.header.get("picture"):
            inputs = self._convolve(inputs, **picture)
        return self._mlp(inputs), memory

    def _convolve(self, rows: np.ndarray, shape: Any, axes: Any, scale: float, convolutions: Any) -> np.ndarray:
        """As nn.Conv2d, with the channels last."""
        x = rows.reshape(-1, *shape).transpose(0, *(axis + 1 for axis in axes))
        x = scale * x.reshape(*x.shape[:3], math.prod(x.shape[3:]))
        for index, (_, kernel, stride) in enumerate(convolutions):
            weight, bias = (self.weights[f"convolutions.{2 * index}.{name}"] for name in ("weight", "bias"))
            patches = np.lib.stride_tricks.sliding_window_view(x, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
            x = self._activate(np.tensordot(patches, weight, axes=([3, 4, 5], [1, 2, 3])) + bias)
        return x

    def _gru(self, x: np.ndarray, h: np.ndarray) -> np.ndarray:
        """As nn.GRUCell."""
        weights = self.weights
        x_r, x_z, x_n = np.split(x @ weights["gru.weight_ih"].T + weights["gru.bias_ih"], 3, axis=1)
        h_r, h_z, h_n = np.split(h @ weights["gru.weight_hh"].T + weights["gru.bias_hh"], 3, axis=1)
        r, z = (0.5 + 0.5 * np.tanh(0.5 * gate) for gate in (x_r + h_r, x_z + h_z))  # a sigmoid that cannot overflow
        n = np.tanh(x_n + r * h_n)
        return n + z * (h - n)

    def _mlp(self, inputs: np.ndarray) -> np.ndarray:
        layers = self.layers()
        *hidden, (last_weight, last_bias) = layers
        x = inputs.reshape(-1, layers[0][0].shape[1])  # a scorer takes each action's features as a row
        for weight, bias in hidden:
            x = self._activate(x @ weight.T + bias)
        return (x @ last_weight.T + last_bias).reshape(-1, self.outputs)

    def _activate(self, x: np.ndarray) -> np.ndarray:
        leak = self.header["leak"] if self.header["activation"] == "leaky_relu" else 0
        return np.tanh(x) if self.header["activation"] == "tanh" else np.maximum(x, leak * x)

    def _mask(self, outputs: np.ndarray, mask: np.ndarray) -> None:
        if not len(mask) and not self.header["masked"]:
            return
        if (self.arrays["factor.kind"] != "categorical").any():
            raise ValueError(f"An action_mask needs Discrete or MultiDiscrete actions, not {self.action_space}.")
        if len(mask) != self.outputs:
            raise ValueError(
                f"{self.header['env']} needs an action_mask of {self.outputs} entries for each observation, but got "
                f"{len(mask)}. Pass {{'observation': observations, 'action_mask': masks}}."
            )
        if not np.add.reduceat(mask != 0, self.arrays["factor.first_output"]).all():
            raise ValueError(f"The action_mask {mask} allows no action.")
        outputs[mask == 0] = -np.inf

    def _actions(self, outputs: np.ndarray, greedy: bool) -> np.ndarray:
        """One column a factor, in the environment's own units."""
        kinds, firsts, sizes, center, scale, low, high = (
            self.arrays[f"factor.{name}"]
            for name in ("kind", "first_output", "outputs", "center", "scale", "low", "high")
        )
        actions = outputs[:, firsts].astype(np.float64)
        actions = np.where(kinds == "squashed", np.tanh(actions), actions)
        is_flag, is_real = kinds == "bernoulli", np.isin(kinds, ("gaussian", "squashed"))
        if not greedy:
            actions[:, is_flag] += self._random.logistic(size=actions[:, is_flag].shape)
            actions[:, is_real] = self._random.normal(actions[:, is_real], np.exp(self.arrays["log_spread"]))
            outputs = outputs + self._random.gumbel(size=outputs.shape)  # the largest is then a draw from the softmax
        actions[:, is_flag] = actions[:, is_flag] > 0
        for factor in np.flatnonzero(kinds == "categorical"):
            actions[:, factor] = outputs[:, firsts[factor] :][:, : sizes[factor]].argmax(axis=1)
        return np.clip(center + scale * actions, low, high)

    def _build_cell(self) -> Any:
        import torch

        from reinforce.policies.cell import Cell

        build, arguments = pkgutil.resolve_name(self.header["module"]), decode(self.header["kwargs"])
        with seeded(0):
            torch.default_generator.manual_seed(0)  # as in training, for whatever it draws and does not learn
            cell = Cell(build, self.observation_space, self.outputs, arguments).float().eval()
        tensors = dict((*cell.module.named_parameters(), *cell.module.named_buffers()))
        with torch.no_grad():
            for name, array in self.weights.items():
                tensors[name].copy_(torch.tensor(array))
        return cell
