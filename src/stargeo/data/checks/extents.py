"""Signs that new coordinates are not in the run's system. Distance alone is none."""

from collections.abc import Iterator

import numpy as np

from stargeo.core.space import Space

FOOT = 0.3048
MOST_PLACES = 2_000


def extent_of(coords: np.ndarray, space: Space) -> np.ndarray:
    """Return the lowest (x, y) and the highest."""
    return np.array([[axis.min(), axis.max()] for axis in space.unwrapped(coords).T]).T


def coordinate_fault(coords: np.ndarray, extent: np.ndarray, space: Space) -> str | None:
    """Return what seems to be wrong with places that are meant to be in `space`."""
    coords = coords[:: len(coords) // MOST_PLACES + 1]
    size = float(np.hypot(*np.ptp(extent, axis=0)))

    def share_within(places: np.ndarray, margin: float) -> float:
        places = space.unwrapped(places)
        inside = (places >= extent[0] - margin * size) & (places <= extent[1] + margin * size)
        return float(inside.all(axis=1).mean())

    if not size or share_within(coords, 0.1) >= 0.5:
        return None
    is_remote = bool(np.hypot(*extent.mean(axis=0)) > 2 * size and share_within(coords, 1) < 0.5)
    for fault, mended in _mendings(coords, space, is_remote):
        overlap = np.minimum(mended.max(axis=0), extent[1])
        overlap -= np.maximum(mended.min(axis=0), extent[0])
        fills_it = (overlap >= 0.7 * np.ptp(extent, axis=0)).all()
        if share_within(mended, 0.1) >= (0.5 if is_remote else 0.9) and (is_remote or fills_it):
            return fault
    if space.geographic:
        return None
    own, known = np.median(np.abs(coords).max(axis=1)), np.abs(extent).max()
    if own <= 360 and known > max(20 * own, 1000) and is_remote:
        return "in degrees or pixels, and the run's in a projection"
    if known <= 360 and own > max(100 * known, 1000):
        return "in a projection, and the run's in degrees or pixels"
    return None


def _mendings(
    coords: np.ndarray, space: Space, is_remote: bool
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each usual mistake, and where the places would lie without it."""
    yield "swapped", coords[:, ::-1]
    if not space.geographic:
        yield "in metres, and the run's in kilometres", coords / 1000
        yield "in kilometres, and the run's in metres", coords * 1000
    if not is_remote:  # Near the origin, these would match a wider or a neighbouring area too.
        return
    yield "of the wrong sign in x", coords * [-1, 1]
    yield "of the wrong sign in y", coords * [1, -1]
    if not space.geographic:
        yield "in feet, and the run's in metres", coords * FOOT
        yield "in metres, and the run's in feet", coords / FOOT
