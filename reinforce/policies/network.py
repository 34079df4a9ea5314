"""What an algorithm needs of a network, and the compiled MLP that provides it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from reinforce.arrays import aligned_empty, aligned_zeros
from reinforce.compiled.simd import padded
from reinforce.compiled.streams import Purpose, generator
from reinforce.errors import InputError
from reinforce.policies import dense
from reinforce.policies.activations import ACTIVATIONS, IDENTITY, RELU
from reinforce.policies.memory import Inputs, Sequences

MOST_PARAMETERS = 20_000_000
_NARROW_OUTPUTS = 8  # for this many outputs or fewer, a dot product for each is faster than a padded matrix
_CACHED_WEIGHTS = 600_000  # of all runs; every update streams them, their gradients and their moments
_NO_ROWS = np.empty((0, 0), np.float32)

# actor(inputs, runs, memory) gives the outputs for one row of each of the ascending `runs`, and moves memory[runs] on.
Actor = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Network(ABC):
    """One network a run. Rows offsets[r] to offsets[r + 1] of the inputs belong to run r.

    `weights` is float32 [runs, size]; the columns before the network's own are left to the distribution.
    The inputs are an array, or for a network with a memory what `in_sequences` gives.
    """

    size: int
    most_runs = 320  # that gain from training together
    memory_size = 0  # the numbers that it carries from step to step; they are 0 when an episode starts
    row_type: type[np.generic] = np.float32  # of the observations that it reads
    standardises = True  # False if it needs the observations' own values, such as bytes or indexes
    takes_the_space = False  # True if it reads observations in their own shape

    @abstractmethod
    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray: ...

    @abstractmethod
    def forward(self, weights: np.ndarray, inputs: Any, offsets: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def backward(
        self, weights: np.ndarray, inputs: Any, offsets: np.ndarray, output_gradient: np.ndarray
    ) -> np.ndarray:
        """The gradient of sum(outputs * output_gradient), shaped like `weights`; valid until the next call."""

    @abstractmethod
    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """One run's parameters, under the names and in the shapes that torch gives them."""

    @abstractmethod
    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        """The reverse of `unpack`."""

    def unpack_runs(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """`unpack` for every run, with the run as the first axis."""
        stacked: dict[str, np.ndarray] = {}
        for run, row in enumerate(weights):
            for name, array in self.unpack(row).items():
                if run == 0:
                    stacked[name] = np.empty((len(weights), *array.shape), array.dtype)
                stacked[name][run] = array
        return stacked

    @property
    def acts_at_once(self) -> bool:
        """Whether one call acts for many runs."""
        return True

    def unroll(self, weights: np.ndarray, sequences: Sequences, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the memory after each row."""
        return self.forward(weights, sequences.inputs, offsets), sequences.memory

    def actor(self, weights: np.ndarray) -> Actor:
        """Valid until the weights change, or another is asked for."""
        bounds = np.arange(len(weights) + 1)

        def act(inputs: np.ndarray, runs: np.ndarray, memory: np.ndarray) -> np.ndarray:
            offsets = runs.searchsorted(bounds)
            if not self.memory_size:
                return self.forward(weights, inputs, offsets)
            steps = Sequences(inputs, np.ones(len(runs), np.bool_), memory[runs])
            outputs, memory[runs] = self.unroll(weights, steps, offsets)
            return outputs

        return act

    def in_sequences(
        self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray, episode_steps: np.ndarray, longest: int = 0
    ) -> Inputs:
        """Whole episodes' inputs as `forward` takes them. Without a memory they stay as they are.

        With `longest`, episodes are cut into sequences of that many steps, and any rows may then be taken apart from
        the rest: each holds the memory that these weights give it.
        """
        if not self.memory_size:
            return inputs
        first = np.zeros(len(inputs), np.bool_)
        first[episode_steps[:-1]] = True
        episodes = Sequences(inputs, first, np.zeros((len(inputs), self.memory_size), np.float32))
        if not longest:
            return episodes
        _, after = self.unroll(weights, episodes, offsets)
        return Sequences(inputs, episodes.depths() % longest == 0, episodes.before(after))


class Mlp(Network):
    """With `copies`, an input row holds that many inputs side by side, and each is scored by the same network."""

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str = "relu",
        init: str = "uniform",
        *,
        reserved: int = 0,
        copies: int = 1,
        head_gain: float = 1.0,
        head_bias: Sequence[float] = (),
    ) -> None:
        self.sizes, self.copies = tuple(sizes), copies
        self._init, self._head_gain, self._head_bias = init, head_gain, head_bias
        self.layers, self.size, scratch_size = _lay_out(sizes, ACTIVATIONS[activation], reserved)
        if self.size > MOST_PARAMETERS:
            raise InputError(
                f"A network of {'-'.join(map(str, sizes))} units has over {MOST_PARAMETERS:,} parameters, which is the "
                "limit. Use narrower hidden layers."
            )
        self.most_runs = max(1, min(Network.most_runs, _CACHED_WEIGHTS // self.size))
        self._places = self.layers[
            ["inputs", "outputs", "narrow", "rows", "columns", "weights_at", "biases_at"]
        ].tolist()
        self.scratch = aligned_zeros(scratch_size)
        self._gradient = _NO_ROWS

    def matrices(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of one run's layers as nn.Linear holds them: an [outputs, inputs] weight and a bias."""
        views = []
        for inputs, outputs, narrow, rows, columns, weights_at, biases_at in self._places:
            matrix = weights[weights_at:biases_at].reshape(rows, columns)
            bias = weights[biases_at : biases_at + outputs]
            views.append((matrix[:, :inputs] if narrow else matrix[:, :outputs].T, bias))
        return views

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = aligned_zeros(len(seeds), self.size)
        for row, seed in zip(weights, seeds, strict=True):
            random = generator(seed, purpose)
            layers = self.matrices(row)
            for index, (matrix, bias) in enumerate(layers):
                if self._init == "uniform":
                    bound = matrix.shape[1] ** -0.5
                    matrix[:] = random.uniform(-bound, bound, matrix.shape)
                    bias[:] = random.uniform(-bound, bound, bias.shape)
                elif self._init == "orthogonal":
                    gain = self._head_gain if index == len(layers) - 1 else 2**0.5
                    matrix[:] = gain * orthogonal(random, *matrix.shape)
            if self._head_bias:
                _, head_bias = layers[-1]
                head_bias[:] = self._head_bias
        return weights

    def forward(self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(inputs), self.copies * self.sizes[-1]), np.float32)
        x, offsets, out = self._by_copy(inputs, offsets, outputs)
        dense.forward(self.layers, weights, x, offsets, out, self.scratch)
        return outputs

    def backward(
        self,
        weights: np.ndarray,
        inputs: np.ndarray,
        offsets: np.ndarray,
        output_gradient: np.ndarray,
        input_gradient: np.ndarray = _NO_ROWS,
    ) -> np.ndarray:
        if self._gradient.shape != weights.shape:
            self._gradient = aligned_empty(*weights.shape)
        x, offsets, errors = self._by_copy(inputs, offsets, output_gradient)
        dense.backward(self.layers, weights, x, offsets, errors, self._gradient, input_gradient, self.scratch)
        return self._gradient

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        named: dict[str, np.ndarray] = {}
        for index, (matrix, bias) in enumerate(self.matrices(weights)):  # odd places in nn.Sequential are activations
            named |= {f"{2 * index}.weight": matrix.copy(), f"{2 * index}.bias": bias.copy()}
        return named

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        for index, (matrix, bias) in enumerate(self.matrices(weights)):
            matrix[:], bias[:] = named[f"{2 * index}.weight"], named[f"{2 * index}.bias"]

    def _by_copy(self, inputs: np.ndarray, offsets: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The same arrays with a row for each copy."""
        if self.copies == 1:
            return inputs, offsets, outputs
        return inputs.reshape(-1, self.sizes[0]), offsets * self.copies, outputs.reshape(-1, self.sizes[-1])


def _lay_out(sizes: Sequence[int], activation: int, reserved: int) -> tuple[np.ndarray, int, int]:
    """The LAYER table, the length of a run's weights, and the length of the scratch array."""
    layers = np.zeros(len(sizes) - 1, dense.LAYER)
    weights_end = padded(reserved)
    scratch_end = 0
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        is_first, is_last = index == 0, index == len(layers) - 1
        narrow = is_last and not is_first and outputs <= _NARROW_OUTPUTS
        stride = inputs if is_first else padded(inputs)
        width = padded(outputs)
        rows, columns = (outputs, stride) if narrow else (inputs, width)

        layer = layers[index]
        layer["inputs"], layer["outputs"] = inputs, outputs
        layer["stride"], layer["width"] = stride, width
        layer["rows"], layer["columns"] = rows, columns
        layer["narrow"] = narrow
        layer["sparse"] = activation == RELU and not is_first and not is_last
        layer["activation"] = IDENTITY if is_last else activation

        layer["weights_at"] = weights_end
        layer["biases_at"] = weights_end + rows * columns
        weights_end += rows * columns + width

        tile = dense.TILE * width
        layer["values_at"] = scratch_end
        layer["errors_at"] = scratch_end + tile
        layer["transposed_at"] = scratch_end + 2 * tile
        scratch_end += 2 * tile
        if not is_first and not narrow:  # the backward pass needs a transposed copy of the matrix
            scratch_end += width * stride
    return layers, weights_end, scratch_end


def orthogonal(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    q, r = np.linalg.qr(random.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T
