"""The geometry of the console's charts, as fractions of their width and height. The templates draw them as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_MOST_LABELS = 7
_BAR_FILL = 0.76


@dataclass(frozen=True)
class Mark:
    """A bar, or with no size a dot."""

    x: float
    y: float
    tone: str
    title: str
    width: float = 0
    height: float = 0


@dataclass(frozen=True)
class Chart:
    marks: list[Mark]
    x_labels: list[tuple[float, str]]
    y_labels: list[tuple[float, str]]
    level: float | None = None
    """Where to draw a dashed line."""


@dataclass(frozen=True)
class _Axis:
    ticks: range

    @classmethod
    def spanning(cls, low: float, high: float) -> "_Axis":
        """A few round, whole numbers from at most `low` to at least `high`."""
        rough = max((high - low) / 4, 1)
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = math.floor(low / step) * step
        return cls(range(first, max(math.ceil(high / step) * step, first + step) + 1, step))

    def y(self, value: float) -> float:
        return (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0])

    @property
    def labels(self) -> list[tuple[float, str]]:
        return [(self.y(tick), f"{tick:,}") for tick in self.ticks]


def bars(labels: Sequence[str], series: Mapping[tuple[str, str], Sequence[int]]) -> Chart:
    """Stacked bars. `series` maps a name and a tone to one count for each label."""
    axis = _Axis.spanning(0, max(map(sum, zip(*series.values(), strict=True))))
    slot, marks = 1 / len(labels), []
    for index, label in enumerate(labels):
        below = 0
        for (name, tone), counts in series.items():
            if count := counts[index]:
                left, top = slot * (index + (1 - _BAR_FILL) / 2), axis.y(below + count)
                marks.append(Mark(left, top, tone, f"{label}: {count:,} {name}", slot * _BAR_FILL, axis.y(below) - top))
                below += count
    return Chart(marks, _thinned(labels), axis.labels)


def dots(points: Sequence[tuple[str, float, str]], level: float) -> Chart:
    """Evenly spaced values, each with its label and tone, around a level."""
    labels, values, _ = zip(*points, strict=True)
    axis = _Axis.spanning(min(0, *values), max(level, *values))
    marks = [
        Mark((index + 0.5) / len(points), axis.y(value), tone, f"{label}: {value:.1f}")
        for index, (label, value, tone) in enumerate(points)
    ]
    return Chart(marks, _thinned(labels, _MOST_LABELS // 2 + 1), axis.labels, axis.y(level))


def _thinned(labels: Sequence[str], most: int = _MOST_LABELS) -> list[tuple[float, str]]:
    """As many as fit on a phone, counted from the last."""
    every = 1 if sum(map(len, labels)) <= 32 else math.ceil(len(labels) / min(most, 32 // max(map(len, labels))))
    return [((index + 0.5) / len(labels), labels[index]) for index in range(len(labels) - 1, -1, -every)]
