"""Colours for classes and regions."""

import colorsys

from stargeo.core.classes import Classes

# Far apart in hue and in lightness. The first seven are Okabe and Ito's colour-blind safe set.
_DISTINCT = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#5b2c83", "#8c5a2b", "#a5d96a", "#7f1128", "#8a8a8a", "#fbc4d8", "#1b4d3e"),
    *("#c3b1f0", "#14214d", "#ffd9a0", "#9fe8e0", "#7a7a14", "#e62ea0"),
]


def colours_of(classes: Classes) -> list[str]:
    """Return the classes' own colours, or some that are easy to tell apart."""
    return classes.colours or distinct_colours(len(classes.names))


def distinct_colours(count: int) -> list[str]:
    """Return `count` colours as #rrggbb."""
    extra = (
        colorsys.hls_to_rgb(index * 0.618 % 1, (0.35, 0.55, 0.75)[index % 3], 0.6)
        for index in range(count - len(_DISTINCT))
    )
    return _DISTINCT[:count] + ["#" + bytes(round(255 * c) for c in rgb).hex() for rgb in extra]


def region_classes(count: int) -> Classes:
    """Return the legend of a partition, whose regions are numbered from 1."""
    numbers = list(range(1, count + 1))
    return Classes([f"region {number}" for number in numbers], numbers)
