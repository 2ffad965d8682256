"""The learned regions as polygons and as a raster, in the input's CRS."""

import warnings
from collections import defaultdict
from io import BytesIO
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import shapes

from stargeo.core.space import EARTH_RADIUS
from stargeo.experiment.outcome import Outcome
from stargeo.formats.colours import region_classes
from stargeo.formats.geotiff import create_geotiff
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.methods.branching.tree import RegionTree
from stargeo.partition.cells import Grid, Polygons

RASTER_SIDE = 512


def write_region_shapes(
    tree: RegionTree, outcome: Outcome, table: pd.DataFrame, path: Path
) -> None:
    """Write a GeoPackage with one shape, and one row of `table`, for each region."""
    cells, region_of_cell = tree.cells, tree.region_of_cell()
    if isinstance(cells, Polygons):
        parts = {r: list(cells.shapes[region_of_cell == r]) for r in range(len(tree.leaves))}
    else:
        assert isinstance(cells, Grid)
        parts = _grid_shapes(tree, cells, outcome)
    geometry = [shapely.union_all(parts.get(region, [])) for region in range(len(tree.leaves))]
    frame = geopandas.GeoDataFrame(table, geometry=geometry, crs=cells.space.crs)
    packed = BytesIO()  # Python writes the file, as GDAL can fail to report a full disk.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        frame.to_file(packed, driver="GPKG", layer="partitions", promote_to_multi=True)
    path.write_bytes(packed.getvalue())


def write_region_raster(tree: RegionTree, coords: np.ndarray, path: Path) -> None:
    """Write the regions over the extent of the places."""
    grid, regions = _rasterised(tree, coords)
    legend = region_classes(len(tree.leaves))
    with create_geotiff(path, grid, np.uint16, 0, ["partition"], legend) as file:
        file.write(regions.astype(np.uint16) + 1, 1)


def _grid_shapes(
    tree: RegionTree, cells: Grid, outcome: Outcome
) -> dict[int, list[shapely.Geometry]]:
    """Trace the cells, with the outer ones drawn out to hold every predicted place."""
    space = cells.space
    points = space.planar(outcome.shown_coords)
    margin = np.abs(outcome.shown_spacing or 0) * (111_200 if space.geographic else 1)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    to_pole = EARTH_RADIUS * np.radians(90 - abs(space.centre[1]))
    if space.geographic and np.hypot(*np.maximum(-low, high)) > 0.9 * to_pole:
        # Around a pole or the whole globe, a cell is no simple shape in longitude and latitude.
        grid, regions = _rasterised(tree, outcome.shown_coords)
        return _traced(regions, grid.transform)
    low, high = cells.warp(np.stack([low, high]))
    inner = cells.origin, cells.origin + cells.step * cells.shape
    edges = []
    for axis in range(2):
        edges.append(np.linspace(inner[0][axis], inner[1][axis], cells.shape[axis] + 1))
        edges[-1][[0, -1]] = min(low[axis], inner[0][axis]), max(high[axis], inner[1][axis])

    def placed(corners: np.ndarray) -> np.ndarray:
        columns = [np.interp(corners[:, i], np.arange(len(edges[i])), edges[i]) for i in range(2)]
        return space.from_planar(cells.warp.undo(np.column_stack(columns)))

    traced = _traced(tree.region_of_cell().reshape(cells.shape[::-1]), Affine.identity())
    # On the globe, straight edges of the plane are curves: they need a vertex at every cell.
    spacing = 1 if space.geographic else np.inf
    return {
        region: list(
            shapely.make_valid(shapely.transform(shapely.segmentize(parts, spacing), placed))
        )
        for region, parts in traced.items()
    }


def _traced(regions: np.ndarray, transform: Affine) -> dict[int, list[shapely.Geometry]]:
    parts = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):  # rasterio warns of an identity transform.
        for shape, region in shapes(regions, transform=transform):
            parts[int(region)].append(shapely.geometry.shape(shape))
    return parts


def _rasterised(tree: RegionTree, coords: np.ndarray) -> tuple[PixelGrid, np.ndarray]:
    space = tree.cells.space
    coords = space.unwrapped(coords)
    low, span = coords.min(axis=0), np.ptp(coords, axis=0)
    step = span.max() / (RASTER_SIDE - 1) or 1.0
    width, height = (int(side) + 1 for side in np.ceil(span / step - 1e-6))
    transform = Affine(step, 0, low[0] - step / 2, 0, -step, low[1] + (height - 0.5) * step)
    grid = PixelGrid(height, width, transform, CRS.from_wkt(space.crs) if space.crs else None)
    return grid, tree.region_at(grid.centres(np.arange(height * width))).reshape(height, width)
