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
    link: str | None
    width: float = 0
    height: float = 0


@dataclass(frozen=True)
class Column:
    """All that a chart shows above one label, for a table and for a link."""

    label: str
    values: list[str]
    link: str | None


@dataclass(frozen=True)
class Chart:
    headings: list[str]
    """Of the columns' values."""
    columns: list[Column]
    marks: list[Mark]
    x_labels: list[tuple[float, str]]
    y_labels: list[tuple[float, str]]
    level: float | None = None
    """Where to draw a dashed line."""


@dataclass(frozen=True)
class _Axis:
    ticks: range

    @classmethod
    def spanning(cls, low: float, high: float) -> _Axis:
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


def bars(labels: Sequence[str], series: Mapping[tuple[str, str], Sequence[int]], links: Sequence[str] = ()) -> Chart:
    """Stacked bars. `series` maps a name and a tone to one count for each label."""
    axis = _Axis.spanning(0, max(map(sum, zip(*series.values(), strict=True))))
    slot, marks, columns = 1 / len(labels), [], []
    for index, label in enumerate(labels):
        below, link = 0, links[index] if links else None
        for (name, tone), counts in series.items():
            if count := counts[index]:
                left, top = slot * (index + (1 - _BAR_FILL) / 2), axis.y(below + count)
                size = slot * _BAR_FILL, axis.y(below) - top
                marks.append(Mark(left, top, tone, f"{label}: {count:,} {name}", link, *size))
                below += count
        if below:
            columns.append(Column(label, [f"{counts[index]:,}" for counts in series.values()], link))
    return Chart([name for name, _ in series], columns, marks, _thinned(labels), axis.labels)


def dots(points: Sequence[tuple[str, float, tuple[str, str], str]], level: float) -> Chart:
    """Evenly spaced scores around a level, each with its label, its result and that one's tone, and its link."""
    labels, values, _, _ = zip(*points, strict=True)
    axis, marks, columns = _Axis.spanning(min(0, *values), max(level, *values)), [], []
    for index, (label, value, (result, tone), link) in enumerate(points):
        marks.append(Mark((index + 0.5) / len(points), axis.y(value), tone, f"{label}: {value:.1f}", link))
        columns.append(Column(label, [f"{value:+.1f}", result], link))
    thinned = _thinned(labels, _MOST_LABELS // 2 + 1)
    return Chart(["score", "result"], columns, marks, thinned, axis.labels, axis.y(level))


def _thinned(labels: Sequence[str], most: int = _MOST_LABELS) -> list[tuple[float, str]]:
    """As many as fit on a phone, counted from the last."""
    every = 1 if sum(map(len, labels)) <= 32 else math.ceil(len(labels) / min(most, 32 // max(map(len, labels))))
    return [((index + 0.5) / len(labels), labels[index]) for index in range(len(labels) - 1, -1, -every)]
