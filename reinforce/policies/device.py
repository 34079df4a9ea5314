"""Keeps a state's weights and optimizer on a torch device while its runs train."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from reinforce.errors import InputError


class Device:
    """A state is NumPy arrays. Once `held` has copied one here, the copy is the truth until it is written back."""

    def __init__(self, name: str) -> None:
        try:
            self.torch = torch.device(name)
            torch.zeros(1, device=self.torch).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"device={name} cannot be used: {cause}. Try device=cpu.") from error
        self._copies: dict[int, tuple[np.ndarray, torch.Tensor]] | None = None  # by the array's id

    @contextmanager
    def holding(self) -> Iterator[None]:
        """All that is held within the outermost such block is written back at its end."""
        if self._copies is not None:
            yield
            return
        self._copies = {}
        try:
            with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
                yield
            self.write_back(*(array for array, _ in self._copies.values()))
        finally:
            self._copies = None

    def held(self, array: np.ndarray) -> torch.Tensor:
        assert self._copies is not None
        if id(array) not in self._copies:
            self._copies[id(array)] = array, torch.tensor(array, device=self.torch)
        return self._copies[id(array)][1]

    def read(self, array: np.ndarray) -> torch.Tensor:
        """Its current values, on the device."""
        return self.held(array) if self._is_held(array) else torch.tensor(array, device=self.torch)

    def write_back(self, *arrays: np.ndarray, columns: int | None = None) -> None:
        for array in filter(self._is_held, arrays):
            array[:, :columns] = self.held(array)[:, :columns].cpu().numpy()

    def _is_held(self, array: np.ndarray) -> bool:
        return id(array) in (self._copies or {})


class DeviceGradient:
    """What a network on a device gives the optimizer. The first `reserved` columns are the distribution's."""

    def __init__(self, device: Device, shape: tuple[int, ...], reserved: int) -> None:
        self.device, self.reserved = device, reserved
        self.tensor = torch.zeros(shape, device=device.torch)

    def __setitem__(self, index: Any, values: Any) -> None:
        self.tensor[index] = self.tensor.new_tensor(values)
