"""Convolutions under an MLP. Every layer is one matrix product, which BLAS computes for one run at a time.

A convolution's matrix multiplies the picture's patches. Bytes become float32 only here, a tile of rows at a time.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from reinforce.arrays import aligned_empty, aligned_zeros
from reinforce.compiled.simd import LANES, padded
from reinforce.compiled.streams import Purpose, generator
from reinforce.envs.observations import row_type
from reinforce.errors import InputError
from reinforce.policies import convolution
from reinforce.policies.activations import ACTIVATIONS, IDENTITY
from reinforce.policies.convolution import Layer
from reinforce.policies.network import MOST_PARAMETERS, Actor, Network, orthogonal
from reinforce.policies.pictures import Picture

_TILE_NUMBERS = 2**23  # the most in one layer's values
_MOST_TILE_ROWS = 512
_BLOCK_NUMBERS = 2**17  # of patches that are multiplied at once
_KEPT_NUMBERS = 2**24  # of values that `forward` keeps for `backward`
# The weights and the inputs of the last `forward`, and by its first row each tile's values.
_NOTHING_KEPT: tuple[Any, Any, dict[int, list[np.ndarray]]] = None, None, {}


class Cnn(Network):
    """`sizes` are those of the hidden layers and of the outputs."""

    takes_the_space = True

    def __init__(
        self,
        space: spaces.Space[Any],
        picture: Picture,
        sizes: Sequence[int],
        activation: str,
        init: str,
        *,
        reserved: int = 0,
        head_gain: float = 1.0,
    ) -> None:
        self.picture, self._convolutions = picture, len(picture.convolutions)
        self.row_type, self.standardises = row_type(space), np.dtype(space.dtype).kind == "f"
        self._init, self._head_gain = init, head_gain
        self._layers, self.size = _lay_out(picture, sizes, ACTIVATIONS[activation], reserved)
        if self.size > MOST_PARAMETERS:
            raise InputError(
                f"policy=cnn has over {MOST_PARAMETERS:,} parameters for pictures of {picture.shape}, which is the "
                "limit. Use larger strides in policy.convolutions, or smaller pictures."
            )
        self._widths = [math.prod(picture.shape), *(layer.places * layer.outputs for layer in self._layers)]
        widest, patches = max(self._widths), max(layer.places * layer.inputs for layer in self._layers)
        self._tile = min(max(_TILE_NUMBERS // widest, 1), _MOST_TILE_ROWS)
        # Memory that is used again costs no page faults. Kernels may read and write a vector past the end.
        self._patches = aligned_empty(max(patches, _BLOCK_NUMBERS) + LANES)
        self._errors = [aligned_zeros(self._tile * widest + LANES) for _ in range(2)]
        self._spare = aligned_zeros(self._room(self._tile))
        self._keep = aligned_zeros(_KEPT_NUMBERS)
        self._kept = _NOTHING_KEPT
        self._biases = aligned_zeros(1, max(layer.outputs for layer in self._layers) + LANES)
        self._ones = np.ones(self._tile * self._layers[0].places, np.float32)
        self._gradient = aligned_zeros(0, 0)
        self._order = np.arange(self._widths[0], dtype=np.uint32).reshape(picture.shape).transpose(picture.axes).ravel()
        self._table = np.array(self._layers, convolution.LAYER)
        self._acting_scratch = aligned_zeros(3, padded(max(widest, patches)) + LANES)
        self._nonzero = np.empty(max(layer.inputs for layer in self._layers), np.uint32)

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = aligned_zeros(len(seeds), self.size)
        for row, seed in zip(weights, seeds, strict=True):
            random = generator(seed, purpose)
            for layer in self._layers:
                gain = self._head_gain if layer is self._layers[-1] else 2**0.5
                matrix, bias = layer.parameters(row)
                if self._init == "uniform":
                    matrix[:] = random.uniform(-1, 1, matrix.shape) * layer.inputs**-0.5
                    bias[:] = random.uniform(-1, 1, bias.shape) * layer.inputs**-0.5
                else:
                    matrix[:] = gain * orthogonal(random, *matrix.shape)
        return weights

    def actor(self, weights: np.ndarray) -> Actor:
        """One row takes as long as its weights take to fetch, which BLAS does not help with."""
        pictures = aligned_zeros(len(weights) * self._widths[0] + LANES)[:-LANES].reshape(len(weights), -1)

        def act(inputs: np.ndarray, runs: np.ndarray, memory: np.ndarray) -> np.ndarray:
            outputs = np.empty((len(runs), self._widths[-1]), np.float32)
            convolution.convert(inputs, self._order, self.picture.scale, pictures)
            convolution.act(self._table, weights, runs, pictures, outputs, self._acting_scratch, self._nonzero)
            return outputs

        return act

    def forward(self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Keeps the layers' values as far as there is room, in case the next call is `backward` on the same arrays."""
        outputs = np.empty((len(inputs), self._widths[-1]), np.float32)
        kept, free = {}, self._keep
        for run, rows in self._tiles(offsets):
            room = self._room(rows.stop - rows.start)
            values = self._values(weights[run], inputs[rows], free if room <= len(free) else self._spare)
            outputs[rows] = values[-1]
            if room <= len(free):
                kept[rows.start], free = values, free[room:]
        self._kept = weights, inputs, kept
        return outputs

    def backward(
        self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray, output_gradient: np.ndarray
    ) -> np.ndarray:
        kept_weights, kept_inputs, kept = self._kept
        self._kept = _NOTHING_KEPT
        if kept_weights is not weights or kept_inputs is not inputs:
            kept = {}
        if self._gradient.shape != weights.shape:
            self._gradient = aligned_zeros(*weights.shape)
        for run, rows in self._tiles(offsets):
            values = kept.get(rows.start) or self._values(weights[run], inputs[rows], self._spare)
            adds = rows.start > offsets[run]
            self._backpropagate(weights[run], values, output_gradient[rows], self._gradient[run], adds)
        return self._gradient

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._as_in_torch(weights)}

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        for name, array in self._as_in_torch(weights):
            array[:] = named[name]

    def _as_in_torch(self, weights: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Views, named as in an nn.Sequential whose odd places are activations."""
        for index, layer in enumerate(self._layers):
            matrix, bias = layer.parameters(weights)
            if index < self._convolutions:
                name = f"convolutions.{2 * index}"
                matrix = matrix.reshape(layer.kernel, layer.kernel, layer.channels, layer.outputs).swapaxes(0, 1)
            else:
                name = f"head.{2 * (index - self._convolutions)}"
            yield f"{name}.weight", matrix.T
            yield f"{name}.bias", bias

    def _tiles(self, offsets: np.ndarray) -> Iterator[tuple[int, slice]]:
        for run, (first, end) in enumerate(pairwise(offsets.tolist())):
            for start in range(first, end, self._tile):
                yield run, slice(start, min(start + self._tile, end))

    def _room(self, rows: int) -> int:
        return sum(padded(rows * width) for width in self._widths) + LANES

    def _values(self, weights: np.ndarray, rows: np.ndarray, memory: np.ndarray) -> list[np.ndarray]:
        """The picture and each layer's outputs, which lie in `memory`."""
        values, at, count = [], 0, len(rows)
        for width in self._widths:
            values.append(memory[at : at + count * width].reshape(count, width))
            at += padded(count * width)
        convolution.convert(rows, self._order, self.picture.scale, values[0])
        for index, (layer, below, above) in enumerate(zip(self._layers, values, values[1:], strict=False)):
            matrix, bias = layer.parameters(weights)
            for block, patches in self._blocks(index, below):
                np.matmul(patches, matrix, out=above[block].reshape(-1, layer.outputs))
            convolution.add_bias_and_activate(above, bias, layer.activation, self._biases)
        return values

    def _blocks(self, index: int, below: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows that this layer's matrix multiplies, for as many pictures at a time as the cache holds."""
        if index >= self._convolutions:
            yield slice(None), below
            return
        layer = self._layers[index]
        per_picture = layer.places * layer.inputs
        count = max(_BLOCK_NUMBERS // per_picture, 1)
        for start in range(0, len(below), count):
            pictures = below[start : start + count]
            convolution.unfold(self._table, index, pictures, self._patches)
            yield slice(start, start + count), self._patches[: len(pictures) * per_picture].reshape(-1, layer.inputs)

    def _backpropagate(
        self, weights: np.ndarray, values: list[np.ndarray], errors: np.ndarray, gradient: np.ndarray, adds: bool
    ) -> None:
        """Writes to one run's gradient, or `adds` to it."""
        errors = errors.astype(np.float32)
        for index, layer in reversed(list(enumerate(self._layers))):
            below, (matrix, _) = values[index], layer.parameters(weights)
            errors_below = self._errors[index % 2][: below.size].reshape(below.shape)
            matrix_gradient, bias_gradient = layer.parameters(gradient)
            by_place = errors.reshape(-1, layer.outputs)
            _product(self._ones[: len(by_place)], by_place, bias_gradient, adds)
            for block, patches in self._blocks(index, below):
                own = errors[block].reshape(-1, layer.outputs)
                _product(patches.T, own, matrix_gradient, adds or bool(block.start))
                if index == 0:  # the picture needs no errors
                    continue
                if index >= self._convolutions:
                    np.matmul(own, matrix.T, out=errors_below)
                else:
                    np.matmul(own, matrix.T, out=patches)
                    convolution.fold(self._table, index, self._patches, errors_below[block])
            if index:
                convolution.through_activation(self._layers[index - 1].activation, below, errors_below)
            errors = errors_below


def _product(a: np.ndarray, b: np.ndarray, out: np.ndarray, adds: bool) -> None:
    if adds:
        out += a @ b
    else:
        np.matmul(a, b, out=out)


def _lay_out(picture: Picture, sizes: Sequence[int], activation: int, reserved: int) -> tuple[list[Layer], int]:
    """The layers, and the length of a run's weights."""
    sources = picture.sizes()
    shapes = [
        (*sources[index], size, stride, channels) for index, (channels, size, stride) in enumerate(picture.convolutions)
    ]
    shapes += [(1, 1, inputs, 1, 1, outputs) for inputs, outputs in pairwise([math.prod(sources[-1]), *sizes])]
    layers, end = [], padded(reserved)
    for index, (height, width, channels, size, stride, outputs) in enumerate(shapes):
        places = math.prod(sources[index + 1][:2]) if index < len(picture.convolutions) else 1
        inputs = size * size * channels
        kind = IDENTITY if index == len(shapes) - 1 else activation
        layers.append(
            Layer(height, width, channels, size, stride, places, inputs, outputs, kind, end, end + inputs * outputs)
        )
        end += padded((inputs + 1) * outputs)
    return layers, end + LANES
