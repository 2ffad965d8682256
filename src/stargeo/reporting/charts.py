"""Small charts laid out for inline SVG. They cost a millisecond, where a figure costs hundreds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 62, 348, 10, 200  # of the plot, in a picture of 360 x 240


@dataclass(frozen=True)
class Series:
    """Some points, and how to draw them: `line`, `dots`, or a `guide` that has no legend."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    style: str = "line"


def chart(
    title: str, x_label: str, y_label: str, series: Sequence[Series], log_y: bool = False
) -> dict[str, Any]:
    """Return what the template's `chart` macro draws."""
    place_x, x_ticks = _axis([x for one in series for x in one.x], LEFT, RIGHT, False)
    place_y, y_ticks = _axis([y for one in series for y in one.y], BOTTOM, TOP, log_y)
    drawn = []
    for one in series:
        points = [f"{place_x(x):.1f} {place_y(y):.1f}" for x, y in zip(one.x, one.y, strict=True)]
        # A dot is a line of no length with a round cap.
        path = "h0M".join(points) if one.style == "dots" else "L".join(points)
        drawn.append({"label": one.label, "style": one.style, "path": f"M{path}h0"})
    labels = {"title": title, "x_label": x_label, "y_label": y_label}
    return labels | {"x_ticks": x_ticks, "y_ticks": y_ticks, "series": drawn}


def _axis(
    values: list[float], start: float, end: float, log: bool
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """Return the place of any value, and the places and text of some round ones."""
    least, most = min(values), max(values)
    log = log and 0 < least < most / 10
    stretch: Callable[[float], float] = math.log if log else float
    margin = (stretch(most) - stretch(least)) * 0.03 or abs(most) * 0.03 or 1
    low, high = stretch(least) - margin, stretch(most) + margin

    def place(value: float) -> float:
        return start + (stretch(value) - low) / (high - low) * (end - start)

    if log:
        powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
        steps = (1, 3) if len(powers) < 6 else (1,)
        ticks = [step * 10.0**power for power in powers[:: len(powers) // 8 + 1] for step in steps]
        ticks = [tick for tick in ticks if low <= math.log(tick) <= high]
    else:
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        gap = next(power * step for step in (1, 2, 5, 10) if power * step >= (high - low) / 5)
        ticks = [gap * n for n in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
    return place, [(round(place(tick), 1), _tick_text(tick)) for tick in ticks]


def _tick_text(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{value / size:.12g}{suffix}"
    return f"{value:.12g}"
