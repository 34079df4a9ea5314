"""A wave is one decision of a sweep: some trials that train side by side. It is stored before they do."""

from dataclasses import dataclass, field
from typing import NamedTuple

from reinforce.config.schema import Flat


class Span(NamedTuple):
    """A part of a run's budget, in percent."""

    start: int
    end: int


SPANS = EARLY, MIDWAY, LATE = Span(15, 30), Span(25, 50), Span(60, 90)


@dataclass(frozen=True)
class Pruner:
    """Stops a trial at the end of `span`, if its mean return over that span is behind the bar."""

    span: Span
    bar: float
    sign: int
    points: int  # how many scores a run of a user's trainer gives, which stands for its budget; 0 if that varies
    spared: list[int] = field(default_factory=list)  # trial numbers

    def is_behind(self, mean_return: float) -> bool:
        return bool(self.sign * mean_return < self.sign * self.bar)


@dataclass(frozen=True)
class Entry:
    number: int
    params: Flat  # the searched keys
    first_seed: int
    seeds: int  # 0 if other trials hold all the runs that it needs
    key: str = ""  # in the explanation, the key in which it differs from the winner
    is_profile: bool = False  # its other keys are tuned anew


@dataclass(frozen=True)
class Wave:
    stage: str
    entries: list[Entry]
    budget: str  # the sweep's at the time. It tells the waves before an extension from those after it.
    pruner: Pruner | None = None
    seconds_used: float = 0.0  # by the sweep, before this wave
    is_unselected: bool = False  # its settings were proposed before any score was known
    error_share: float = 0.0  # of a wave of variants: its part of the error rate of their differences
