"""What an algorithm needs of a network, and the compiled MLP that provides it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from reinforce.arrays import aligned_empty, aligned_zeros
from reinforce.compiled.simd import padded
from reinforce.compiled.streams import Purpose, generator
from reinforce.errors import InputError
from reinforce.policies import dense
from reinforce.policies.activations import ACTIVATIONS, IDENTITY

MOST_PARAMETERS = 20_000_000
_NARROW_OUTPUTS = 8  # for this many outputs or fewer, a dot product for each is faster than a padded matrix
_NO_ROWS = np.empty((0, 0), np.float32)


class Network(Protocol):
    """One network a run. Rows offsets[r] to offsets[r + 1] of the inputs belong to run r.

    `weights` is float32 [runs, size]; the columns before the network's own are left to the distribution.
    """

    size: int

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray: ...

    def forward(self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray: ...

    def backward(
        self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray, output_gradient: np.ndarray
    ) -> np.ndarray:
        """The gradient of sum(outputs * output_gradient), shaped like `weights`; valid until the next call."""

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """One run's parameters, under the names and in the shapes that torch gives them."""

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        """The reverse of `unpack`."""


class Mlp:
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
                    matrix[:] = gain * _orthogonal(random, *matrix.shape)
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
    scratch_end = padded(max(sizes))  # the scratch array starts with a row of zeros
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
            scratch_end += outputs * stride
    return layers, weights_end, scratch_end


def _orthogonal(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    q, r = np.linalg.qr(random.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T
