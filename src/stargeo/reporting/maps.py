"""Maps, each with a legend and a scale."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from stargeo.core.classes import Classes
from stargeo.core.space import EARTH_RADIUS, Space
from stargeo.formats.colours import colours_of
from stargeo.formats.table_text import printable

MOST_DOTS = 30_000  # Beyond this, points are drawn as pixels.
MOST_LEGEND_ENTRIES = 40
LETTERS_PER_INCH = 11
# For the scripts that matplotlib's own font lacks, on Linux, macOS and Windows.
FALLBACK_FONTS = [
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
]
STYLE = {
    "axes.titley": 1.0,  # An automatic title position measures every tick label, which is slow.
    "text.parse_math": False,
    "font.size": 9,
    "font.family": ["DejaVu Sans", *sorted({*FALLBACK_FONTS} & {*fontManager.get_font_names()})],
    "axes.formatter.useoffset": False,
}


@dataclass(frozen=True)
class Map:
    """Values at places."""

    title: str
    coords: np.ndarray
    values: np.ndarray  # indices into `classes`, or numbers
    classes: Classes | None = None
    spacing: tuple[float, float] | None = None  # of places on a lattice; see `PixelGrid.spacing`
    limits: tuple[float, float] | None = None  # of the colour bar; by default, nearly all values
    colour_map: str = "viridis"


@contextmanager
def figure_at(path: Path, width: float, height: float, heading: str = "") -> Iterator[Figure]:
    """Yield a figure, sized in inches, in which text is never read as TeX. Then save it."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        layout = ConstrainedLayoutEngine(compress=True)
        figure = Figure(figsize=(width, height), dpi=110, layout=layout)
        FigureCanvasAgg(figure)
        if heading:
            figure.suptitle(heading)
        yield figure
        for text in figure.texts:
            _fit_text(text, width)
        for axes in figure.axes:
            across, down = np.multiply(axes.get_position(original=True).size, (width, height))
            for text, room in ((axes.title, across), (axes.xaxis.label, across)):
                _fit_text(text, max(room, 3))
            _fit_text(axes.yaxis.label, max(down, 3))
        with warnings.catch_warnings():
            # A letter that no font has is drawn as a box, so the warning would add nothing.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            # If savefig did the layout, it would draw the whole figure twice.
            layout.execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(path, pil_kwargs={"compress_level": 3})


def shortened(name: str, most: int) -> str:
    """Cut the middle out of a long name: those that begin alike often differ at the end."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most * 2 // 3]}…{name[-(most // 3) :]}"


def _fit_text(text: Text, inches: float) -> None:
    most = int(inches * LETTERS_PER_INCH)
    text.set_text("\n".join(shortened(line, most) for line in text.get_text().split("\n")[:3]))


def save_maps(maps: list[Map], space: Space, path: Path, heading: str, per_row: int = 3) -> None:
    """Draw maps side by side. Neighbours with the same classes share a legend."""
    n_columns, n_rows = min(len(maps), per_row), -(-len(maps) // per_row)
    with figure_at(path, 4.6 * n_columns + 1.6, 4.3 * n_rows + 0.4, heading) as figure:
        for index, (one, following) in enumerate(zip(maps, [*maps[1:], None], strict=True)):
            axes = figure.add_subplot(n_rows, n_columns, index + 1)
            draw_map(axes, one, space, legend=not (following and following.classes is one.classes))


def draw_map(axes: Axes, chart: Map, space: Space, legend: bool = True) -> None:
    """Draw one map on `axes`."""
    x, y = space.unwrapped(chart.coords).T
    colouring = _colouring(chart)
    paint: dict[str, Any] = {"cmap": colouring.get_cmap(), "norm": colouring.norm}
    if chart.spacing or len(x) > MOST_DOTS:
        image, extent = _as_image(x, y, chart)
        axes.imshow(image, extent=extent, origin="lower", interpolation="nearest", **paint)
    else:
        axes.scatter(x, y, c=chart.values, s=np.clip(30_000 / len(x), 2, 40), linewidths=0, **paint)
    if chart.spacing and chart.spacing[1] > 0:
        axes.invert_yaxis()
    squeeze = max(np.cos(np.radians(space.centre[1])), 0.05) if space.geographic else 1.0
    axes.set_aspect(1 / squeeze, adjustable="box" if chart.spacing else "datalim")
    axes.set_title(chart.title)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4))
        axis.set_label_coords(0.5, 0.5)  # This skips a slow search for an empty label's place.
    axes.ticklabel_format(style="plain")
    _add_scale(axes, space, squeeze)
    if chart.classes is None:
        axes.figure.colorbar(colouring, ax=axes, shrink=0.8)
    elif legend:
        _add_legend(axes, chart.classes)


def _colouring(chart: Map) -> ScalarMappable:
    if chart.classes:
        colours = colours_of(chart.classes)
        return ScalarMappable(Normalize(-0.5, len(colours) - 0.5), ListedColormap(colours))
    limits = chart.limits or np.nanquantile(chart.values, [0.005, 0.995])
    return ScalarMappable(Normalize(*limits), chart.colour_map)


def _as_image(
    x: np.ndarray, y: np.ndarray, chart: Map
) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    side = max(np.ptp(x), np.ptp(y)) / min(400, np.sqrt(len(x)) / 1.5) or 1.0
    dx, dy = np.abs(chart.spacing or (side, side))
    cols, rows = np.rint((x - x.min()) / dx).astype(int), np.rint((y - y.min()) / dy).astype(int)
    image = np.full((rows.max() + 1, cols.max() + 1), np.nan, np.float32)
    image[rows, cols] = chart.values
    west, south = x.min() - dx / 2, y.min() - dy / 2
    return image, (west, west + dx * image.shape[1], south, south + dy * image.shape[0])


def _add_scale(axes: Axes, space: Space, squeeze: float) -> None:
    per_x = np.radians(1) * EARTH_RADIUS * squeeze if space.geographic else 1.0
    quarter = np.ptp(axes.get_xlim()) * per_x / 4
    power = 10 ** np.floor(np.log10(quarter))
    length = max(step * power for step in (1, 2, 5) if step * power <= quarter * 1.001)
    in_km = space.unit == "m" and length >= 1000
    label = f"{length / 1000:g} km" if in_km else f"{length:g} {space.unit}"
    bar = AnchoredSizeBar(axes.transData, length / per_x, label, "lower left", pad=0.3, sep=3)
    bar.patch.set(alpha=0.85, linewidth=0)
    axes.add_artist(bar)


def _add_legend(axes: Axes, classes: Classes) -> None:
    names = [shortened(name, 28) for name in classes.names[:MOST_LEGEND_ENTRIES]]
    swatches = [Patch(color=colour) for colour in colours_of(classes)[: len(names)]]
    hidden = len(classes.names) - len(names)
    axes.legend(
        swatches,
        names,
        title=f"({hidden} more not listed)" if hidden else None,
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        ncols=1 + (len(names) > 20),
        frameon=False,
        fontsize=8,
        handlelength=1,
        columnspacing=0.8,
    )
