"""A measured figure with its interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: list[float] | None  # 95%; None with fewer than two samples

    @property
    def excludes_zero(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    def is_ahead(self, sign: int) -> bool:
        return self.excludes_zero and sign * self.mean > 0

    def is_behind(self, sign: int) -> bool:
        return self.is_ahead(-sign)
