"""How an observation is read as a picture, and which convolutions suit it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from reinforce.errors import InputError

Convolution = tuple[int, ...]  # channels, kernel size and stride

_NATURE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # of DQN (Mnih et al., 2015)
_SMALLEST_FOR_NATURE = 36
_MINATAR = ((16, 3, 1),)  # (Young and Tian, 2019)


class Picture(NamedTuple):
    """An observation of this `shape` is transposed by `axes` to (height, width, channels...), scaled and convolved."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    scale: float
    convolutions: Sequence[Convolution]

    @staticmethod
    def of(space: Any, channels: str, convolutions: Sequence[Convolution] | None) -> "Picture":
        """The last two are the keys of those names."""
        shape = space.shape or ()
        if not isinstance(space, spaces.Box | spaces.MultiBinary) or not 2 <= len(shape) <= 4:
            raise InputError(
                "policy=cnn needs pictures: a Box with a height, a width, and perhaps channels and stacked frames, but "
                f"the observations are {space}. Pick the picture out with a wrapper (env.wrappers), or use policy=mlp."
            )
        has_channels_first = _seems_channels_first(shape) if channels == "auto" else channels == "first"
        height = len(shape) - 2 if has_channels_first or len(shape) == 2 else len(shape) - 3
        others = [axis for axis in range(len(shape)) if axis not in (height, height + 1)]
        scale = 1.0
        if isinstance(space, spaces.Box) and space.dtype == np.uint8:
            scale /= max(int(space.high.max()), 1)
        if convolutions is None:
            convolutions = _NATURE if min(shape[height : height + 2]) >= _SMALLEST_FOR_NATURE else _MINATAR
        return Picture(shape, (height, height + 1, *others), scale, convolutions)

    @property
    def size(self) -> tuple[int, int, int]:
        """Height, width and channels."""
        height, width, *channels = (self.shape[axis] for axis in self.axes)
        return height, width, math.prod(channels)

    def sizes(self) -> list[tuple[int, int, int]]:
        """Its own, and then that after each convolution. None of them pads."""
        sizes = [self.size]
        for channels, kernel, stride in self.convolutions:
            height, width, _ = sizes[-1]
            if kernel > min(height, width):
                raise InputError(
                    f"policy=cnn reads the shape {self.shape} as (height, width, channels) = {self.size}, and a kernel "
                    f"of {kernel} does not fit the {height} by {width} that it meets. Change policy.convolutions or "
                    "policy.channels."
                )
            sizes.append(((height - kernel) // stride + 1, (width - kernel) // stride + 1, channels))
        return sizes


def _seems_channels_first(shape: tuple[int, ...]) -> bool:
    """The sides are the two axes that are equal, if just two are. Otherwise the shorter end is the channels."""
    if len(shape) < 3:
        return False
    first, middle, last = shape[-3:]
    return middle == last if (first == middle) != (middle == last) else first < last
