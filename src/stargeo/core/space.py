"""What coordinates mean: degrees on the globe, or a plane in some unit."""

from dataclasses import dataclass

import numpy as np

EARTH_RADIUS = 6_371_008.8  # metres


@dataclass(frozen=True)
class Space:
    """A coordinate system, reduced to what array code needs, and centred on the data."""

    crs: str | None = None  # WKT; None is a plane in the data's own units
    geographic: bool = False  # coordinates are longitude and latitude, in degrees
    unit: str = "units"  # of the distances that `cartesian` and `planar` give
    centre: tuple[float, float] = (0.0, 0.0)

    def centred_on(self, coords: np.ndarray) -> "Space":
        """Return this space with its centre amid `coords`, even if they span the date line."""
        if self.geographic:
            x, y, z = self.cartesian(coords).mean(axis=0)
            centre = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        else:
            centre = np.array([(axis.min() + axis.max()) / 2 for axis in coords.T])
        return Space(self.crs, self.geographic, self.unit, (float(centre[0]), float(centre[1])))

    def extent(self, coords: np.ndarray) -> str:
        """Say where the places lie. This is how a user sees that x and y are swapped."""
        (west, east), (south, north) = ((axis.min(), axis.max()) for axis in coords.T)
        x, y = ("longitude", "latitude") if self.geographic else ("x", "y")
        return f"{x} {west:.7g} to {east:.7g}, {y} {south:.7g} to {north:.7g}"

    def unwrapped(self, coords: np.ndarray) -> np.ndarray:
        """Bring longitudes within 180 degrees of the centre, so that the date line cuts nothing."""
        if not self.geographic:
            return coords
        lon = (coords[:, 0] - self.centre[0] + 180) % 360 - 180 + self.centre[0]
        return np.column_stack([lon, coords[:, 1]])

    def cartesian(self, coords: np.ndarray) -> np.ndarray:
        """Return points whose straight-line distances are true: 3-D in metres on the globe."""
        if not self.geographic:
            return coords - self.centre
        lon, lat = np.radians(coords).T
        directions = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
        return EARTH_RADIUS * np.column_stack(directions)

    def local(self, coords: np.ndarray) -> np.ndarray:
        """Return `cartesian` points as (east, north, up), in the directions at the centre.

        On the globe, up counts from the middle of the Earth. On a plane it is 0.
        """
        points = self.cartesian(coords)
        if self.geographic:
            return points @ self._local_axes().T
        return np.column_stack([points, np.zeros(len(points))])

    def planar(self, coords: np.ndarray) -> np.ndarray:
        """Return (east, north) from the centre: on the globe, azimuthal equidistant metres."""
        if not self.geographic:
            return coords - self.centre
        east, north, up = self.local(coords).T
        sideways = np.hypot(east, north)
        stretch = EARTH_RADIUS * np.arctan2(sideways, up) / np.maximum(sideways, 1e-9)
        return np.column_stack([east * stretch, north * stretch])

    def from_planar(self, points: np.ndarray) -> np.ndarray:
        """Undo `planar`."""
        if not self.geographic:
            return points + self.centre
        angle = np.hypot(*points.T) / EARTH_RADIUS
        sideways = points / EARTH_RADIUS * np.sinc(angle / np.pi)[:, None]
        x, y, z = (np.column_stack([sideways, np.cos(angle)]) @ self._local_axes()).T
        angles = np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        return self.unwrapped(np.degrees(angles))

    def _local_axes(self) -> np.ndarray:
        """Return the unit vectors east, north and up at the centre, as rows."""
        lon, lat = np.radians(self.centre)
        east = [-np.sin(lon), np.cos(lon), 0.0]
        up = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        return np.array([east, np.cross(up, east), up])
