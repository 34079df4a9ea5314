"""Lets a loss that was written for one run compute all runs' losses in one call.

A `Packed` stands for one run's tensor, and holds every run's. It offers only operations that it can keep within each
run: a sum over steps becomes a sum over each run's segment. Anything else raises, as does every look at a value and
`len`. So if a loss gets through once, it takes the same path for any data, and no run's loss reads another's rows.
"""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.distributions import kl_divergence, register_kl

# torch computes the end of a tensor without SIMD, which can round differently. Padding keeps real rows away from it.
_BLOCK = 64

_BINARY_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "and", "or")
_OPERATORS = (
    *(f"__{side}{name}__" for name in _BINARY_OPERATORS for side in ("", "r")),
    *(f"__{name}__" for name in ("neg", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne")),
)
_ELEMENTWISE = {
    *_OPERATORS,
    *("add", "sub", "mul", "div", "pow", "neg", "abs", "sign", "square", "sqrt", "rsqrt", "reciprocal"),
    *("exp", "expm1", "log", "log1p", "tanh", "sigmoid", "log_sigmoid", "softplus", "relu"),
    *("clamp", "clip", "clamp_min", "clamp_max", "minimum", "maximum", "where", "masked_fill"),
    *("lt", "le", "gt", "ge", "eq", "ne", "logical_and", "logical_or", "logical_not"),
    *("detach", "clone", "float", "double", "long", "zeros_like", "ones_like"),
}
_REDUCTIONS = ("sum", "mean", "var", "std", "max", "min")


class Unpackable(Exception):
    """The loss did something that only one run's own tensors can do."""


def _require(holds: bool) -> None:
    if not holds:
        raise Unpackable


def _padded(count: int) -> int:
    return -(-count // _BLOCK) * _BLOCK


def padded_runs(values: np.ndarray) -> torch.Tensor:
    """A row for each run, and one for each of the made-up runs that own the padding."""
    return _with_zeros(values, _padded(len(values) + 1))


def _with_zeros(values: np.ndarray, rows: int, dtype: Any = None) -> torch.Tensor:
    padded = np.zeros((rows, *values.shape[1:]), dtype or values.dtype)
    padded[: len(values)] = values
    return torch.from_numpy(padded)


class Segments:
    """Consecutive rows for each run, such as its steps. Made-up runs follow the real ones, and own the padding."""

    def __init__(self, counts: np.ndarray) -> None:
        self.counts = np.ones(_padded(len(counts) + 1), np.int64)
        self.counts[: len(counts)] = counts
        self.rows = _padded(int(self.counts.sum()))
        self.counts[-1] += self.rows - self.counts.sum()
        self.starts = self.counts.cumsum() - self.counts

    def pad(self, values: np.ndarray, dtype: Any) -> torch.Tensor:
        return _with_zeros(values, self.rows, dtype)

    def reduce(self, operation: np.ufunc, rows: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(operation.reduceat(rows.detach().contiguous().numpy(), self.starts))

    def repeat(self, per_run: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(per_run.detach().numpy().repeat(self.counts, axis=0))


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: torch.Tensor, segments: Segments) -> torch.Tensor:
        context.segments = segments
        return segments.reduce(np.add, rows)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.segments.repeat(*gradients), None


class _Repeat(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, per_run: torch.Tensor, segments: Segments) -> torch.Tensor:
        context.segments = segments
        return segments.repeat(per_run)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.segments.reduce(np.add, *gradients), None


class Packed:
    """With `segments`, the runs' tensors lie end to end. Without, each run has one number."""

    __array_ufunc__ = None  # NumPy's numbers leave the operation to us

    def __init__(self, tensor: torch.Tensor, segments: Segments | None = None) -> None:
        self.tensor, self.segments = tensor, segments

    @property
    def ndim(self) -> int:
        return self.tensor.ndim if self.segments else 0

    @property
    def dtype(self) -> torch.dtype:
        return self.tensor.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """Each run has its own length."""
        return (Packed(torch.from_numpy(self.segments.counts)), *self.tensor.shape[1:]) if self.segments else ()

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def numel(self) -> Any:
        return math.prod(self.shape)

    def index_add(self, dim: int, index: "PackedIndex", source: "Packed") -> "Packed":
        _require(dim == 0 and index.into is self.segments and index.segments is source.segments)
        return Packed(self.tensor.index_add(0, index.among_all_runs(), source.tensor), self.segments)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> "Packed":
        return _apply(function, *arguments, **keywords or {})

    def __getattr__(self, name: str) -> Any:
        _require(name in _ELEMENTWISE or name in _REDUCTIONS or name in ("dot", "unsqueeze"))
        return functools.partial(_apply, getattr(torch.Tensor, name), self)

    def __matmul__(self, other: Any) -> "Packed":
        return _apply(torch.dot, self, other)

    def __getitem__(self, index: Any) -> "Packed":
        if isinstance(index, PackedIndex):
            _require(index.into is self.segments)
            return Packed(self.tensor[index.among_all_runs()], index.segments)
        _require(self.segments is not None and isinstance(index, tuple) and index[0] in (slice(None), ...))
        _require(all(isinstance(each, int | slice | None) for each in index[1:]))
        _require(index[0] is not ... or sum(each is not None for each in index[1:]) < self.ndim)
        return Packed(self.tensor[index].contiguous(), self.segments)

    def _refuse(self, *arguments: Any) -> Any:
        raise Unpackable

    __bool__ = __repr__ = __format__ = __iter__ = _refuse


def _operator(name: str) -> Callable[..., Packed]:
    return lambda *operands: _elementwise(getattr(torch.Tensor, name), *operands)


def _in_place(name: str) -> Callable[..., Any]:
    """Whatever shares the rows' memory sees the change, as with one run's tensors. A number is replaced instead."""

    def change(packed: Packed, other: Any) -> Any:
        if packed.segments is None:
            return NotImplemented
        _require(packed.dtype != torch.int64)  # a changed index could reach another run
        return _elementwise(getattr(torch.Tensor, name), packed, other)

    return change


for _name in _OPERATORS:
    setattr(Packed, _name, _operator(_name))
for _name in _BINARY_OPERATORS:
    setattr(Packed, f"__i{_name}__", _in_place(f"__i{_name}__"))


class PackedIndex(Packed):
    """For each row, a row of the same run in tensors that have the segments `into`."""

    segments: Segments

    def __init__(self, tensor: torch.Tensor, segments: Segments, into: Segments) -> None:
        super().__init__(tensor, segments)
        self.into = into

    def among_all_runs(self) -> torch.Tensor:
        return self.tensor + self.segments.repeat(torch.from_numpy(self.into.starts))


def _apply(function: Any, *arguments: Any, **keywords: Any) -> Packed:
    name = function.__name__
    _require("out" not in keywords and not keywords.get("inplace"))
    if name in ("min", "max") and len(arguments) == 2 and isinstance(arguments[1], Packed | torch.Tensor):
        return _elementwise(function, *arguments, **keywords)
    if name in _ELEMENTWISE:
        _require(name != "where" or len(arguments) == 3)
        return _elementwise(function, *arguments, **keywords)
    if name in ("dot", "matmul"):
        _require(all(isinstance(each, Packed) and each.ndim == 1 for each in arguments))
        return _reduce("sum", _elementwise(torch.mul, *arguments))
    if name == "unsqueeze":
        packed, axis = (*arguments, *keywords.values())
        _require(packed.segments is not None and axis % (packed.ndim + 1) != 0)
        return Packed(packed.tensor.unsqueeze(axis), packed.segments)
    _require(name in _REDUCTIONS)
    return _reduce(name, *arguments, **keywords)


def _elementwise(function: Any, *arguments: Any, **keywords: Any) -> Packed:
    operands = [each for each in (*arguments, *keywords.values()) if isinstance(each, Packed | torch.Tensor)]
    with_rows = [each for each in operands if isinstance(each, Packed) and each.segments]
    segments, rank = (with_rows[0].segments, with_rows[0].ndim) if with_rows else (None, 1)
    # Broadcasting must pair rows with rows, and a plain tensor must not reach their axis.
    _require(all(each.segments is segments and each.ndim == rank for each in with_rows))
    _require(all(each.ndim < rank for each in operands if isinstance(each, torch.Tensor)))
    is_double = any(each.tensor.dtype == torch.float64 for each in with_rows)

    def unwrapped(value: Any) -> Any:
        if not isinstance(value, Packed):
            return value
        if value.segments is segments:
            return value.tensor
        is_narrowed = value.tensor.dtype == torch.float64 and not is_double  # one number never widens a tensor
        per_run = value.tensor.float() if is_narrowed else value.tensor
        return _Repeat.apply(per_run, segments).reshape(-1, *[1] * (rank - 1))

    result = function(*map(unwrapped, arguments), **{name: unwrapped(value) for name, value in keywords.items()})
    _require(isinstance(result, torch.Tensor))
    return Packed(result, segments)


def _reduce(name: str, packed: Packed, dim: Any = None, **options: Any) -> Packed:
    rows, segments = packed.tensor, packed.segments
    if segments is None:
        _require(name in ("sum", "mean") and dim is None and not options)
        return packed
    if dim is not None:
        _require(type(dim) is int and name not in ("max", "min"))
        if dim % rows.ndim:  # within each row
            return Packed(getattr(rows, name)(dim, **options), segments)
        _require(rows.ndim == 1)
    if rows.ndim > 1:
        rows, segments = rows.flatten(), _widened(segments, rows[0].numel())
    if name in ("max", "min"):
        _require(not rows.requires_grad and not options)
        return Packed(segments.reduce(np.maximum if name == "max" else np.minimum, rows))
    correction = options.pop("correction", options.pop("unbiased", 1)) if name in ("var", "std") else 0
    _require(not options and isinstance(correction, int))
    total = _Sum.apply(rows if rows.is_floating_point() else rows.long(), segments)
    if name == "sum":
        return Packed(total)
    counts = torch.from_numpy(segments.counts)
    if name == "mean":
        return Packed(total / counts)
    deviations = rows - _Repeat.apply(total / counts, segments)
    variance = _Sum.apply(deviations.square(), segments) / (counts - int(correction)).clamp(min=0)
    if name == "var":
        return Packed(variance)
    is_zero = variance == 0  # where torch's own `std` has the gradient 0
    return Packed(variance.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0))


def _widened(segments: Segments, width: int) -> Segments:
    """The segments of a tensor with this many numbers a row, once it is flattened."""
    widened = copy.copy(segments)
    widened.counts = segments.counts * width
    widened.starts = segments.starts * width
    widened.rows = segments.rows * width
    return widened


class PackedDistribution:
    """Stands for one run's distribution. Its rows are independent, so only what it takes and gives needs packing."""

    def __init__(self, distribution: Any, segments: Segments) -> None:
        self.distribution, self.segments = distribution, segments

    def __getattr__(self, name: str) -> Any:
        if name == "base_dist":
            return PackedDistribution(self.distribution.base_dist, self.segments)
        _require(name in ("probs", "logits", "loc", "scale", "mean", "stddev", "variance"))
        return Packed(getattr(self.distribution, name), self.segments)

    def entropy(self) -> Packed:
        return Packed(self.distribution.entropy(), self.segments)

    def log_prob(self, value: Packed) -> Packed:
        shape = self.distribution.batch_shape + self.distribution.event_shape
        _require(value.segments is self.segments and value.tensor.shape == shape)
        return Packed(self.distribution.log_prob(value.tensor), self.segments)


@register_kl(PackedDistribution, PackedDistribution)
def _kl_of_packed(p: PackedDistribution, q: PackedDistribution) -> Packed:
    return Packed(kl_divergence(p.distribution, q.distribution), p.segments)
