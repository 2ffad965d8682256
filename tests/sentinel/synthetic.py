"""Tiny Sentinel-2 products and CDL rasters, under the real names."""

import json
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from pyproj import Transformer

from stargeo.config import compose
from stargeo.core.targets import call

UTM, WEST, NORTH = "EPSG:32611", 250_020.0, 4_050_000.0
FINE = {"B02", "B03", "B04", "B08"}
EARTH_SEARCH = {"B04": "red", "B8A": "nir08", "B11": "swir16", "SCL": "scl"}


def write_raster(path, values, metres, west=WEST, north=NORTH, crs=UTM):
    values = values.reshape(-1, *values.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    options = lossless if path.suffix == ".jp2" else {"driver": "GTiff"}
    count, height, width = values.shape
    transform = Affine(metres, 0, west, 0, -metres, north)
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=values.dtype, crs=crs,
        transform=transform, **options,
    ) as file:  # fmt: skip
        file.write(values)
    return path


def layers(dn, scl, size):
    """Yield each band's name, resolution and pixels. Values are given at 20 m or at their own."""
    for band, values in {**dn, "SCL": scl}.items():
        factor = 2 if band in FINE else 1
        values = np.asarray(values, np.uint8 if band == "SCL" else np.uint16)
        if values.shape != (size * factor, size * factor):
            values = np.broadcast_to(values, (size, size)).repeat(factor, 0).repeat(factor, 1)
        yield band, 20 // factor, values


def write_safe(root, day, dn, scl=4, baseline="02.12", size=8, tile="11SKA", offsets=None, **place):
    """Write a SAFE product whose files hold `dn` as it is."""
    stamp = day.replace("-", "") + "T184500"
    name = f"S2A_MSIL2A_{stamp}_N{baseline.replace('.', '')}_R070_T{tile}_20240101T000000.SAFE"
    granule = root / name / "GRANULE" / f"L2A_T{tile}_A016000_{stamp}"
    for band, metres, values in layers(dn, scl, size):
        path = granule / "IMG_DATA" / f"R{metres}m" / f"T{tile}_{stamp}_{band}_{metres}m.jp2"
        write_raster(path, values, metres, **place)
    # Decoys that real products have: a coarser copy, and a quality mask named after a band.
    (granule / "QI_DATA").mkdir()
    (granule / "QI_DATA" / "MSK_DETFOO_B04.jp2").touch()
    (granule / "IMG_DATA" / "R60m").mkdir()
    (granule / "IMG_DATA" / "R60m" / f"T{tile}_{stamp}_SCL_60m.jp2").touch()
    listed = "".join(
        f'<BOA_ADD_OFFSET band_id="{index}">{(offsets or {}).get(index, -1000)}</BOA_ADD_OFFSET>'
        for index in range(13 if float(baseline) >= 4 else 0)
    )
    (root / name / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="https://psd-14.sentinel2.eo.esa.int"><n1:General_Info>'
        f"<PRODUCT_START_TIME>{day}T18:45:00.024Z</PRODUCT_START_TIME>"
        f"<PRODUCT_URI>{name}</PRODUCT_URI><PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>"
        f'<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>{listed}'
        "</n1:General_Info></n1:Level-2A_User_Product>"
    )
    return root / name


def stac_item(name, day, assets, size=8, west=WEST, **properties):
    to_degrees = Transformer.from_crs(UTM, 4326, always_xy=True).transform
    corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
    ring = [to_degrees(west + 20 * size * x, NORTH - 20 * size * y) for x, y in corners]
    return {
        "type": "Feature",
        "id": name,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "bbox": [*np.min(ring, axis=0), *np.max(ring, axis=0)],
        "properties": {"datetime": f"{day}T18:45:00Z", "eo:cloud_cover": 0, **properties},
        "assets": assets,
    }


def write_cogs(root, day, dn, scl=4, size=8, offset=0.0, version=0, **properties):
    """Write a scene as Earth Search keeps it, and return its item."""
    name = f"S2A_11SKA_{day.replace('-', '')}_{version}_L2A"
    assets = {}
    for band, metres, values in layers(dn, scl, size):
        write_raster(root / name / f"{band}.tif", values, metres)
        scaling = [{"nodata": 0, "scale": 0.0001, "offset": offset}]
        assets[EARTH_SEARCH[band]] = {"href": f"{name}/{band}.tif", "raster:bands": scaling}
    item = stac_item(name, day, assets, size, **{"grid:code": "MGRS-11SKA", **properties})
    (root / name / f"{name}.json").write_text(json.dumps(item))
    return item


def write_cdl(path, code_at, size=8):
    """Write 30 m Albers labels around a scene. `code_at` takes metres east and south within it."""
    x, y = Transformer.from_crs(UTM, 5070, always_xy=True).transform(WEST, NORTH)
    reach = 30 * (size + 8)
    centres = np.arange(-reach, reach, 30) + 15
    back = Transformer.from_crs(5070, UTM, always_xy=True)
    east, north = back.transform(*np.meshgrid(x + centres, y - centres))
    codes = np.broadcast_to(code_at(east - WEST, NORTH - north), east.shape).astype(np.uint8)
    return write_raster(path, codes, 30, x - reach, y + reach, "EPSG:5070")


def settings(root: Path, **keys):
    """Return the data set's config, for products and labels under `root`."""
    places = {"path": root / "sentinel2", "labels": root / "cdl", "cache": root / "composites"}
    return DEFAULTS | {key: str(path) for key, path in places.items()} | {"bands": ["B04"]} | keys


def load(root: Path, **keys):
    """Load the products under `root`, with corn everywhere unless labels are there."""
    if "labels" not in keys and not (root / "cdl").exists():
        write_cdl(root / "cdl" / "cdl.tif", lambda east, south: 1)
    return call(settings(root, **keys))


def pixels(scene):
    """Return all of a scene, as (rows, columns, steps, bands)."""
    grid = scene.grid
    values = scene.read(rasterio.windows.Window(0, 0, grid.width, grid.height))
    return values.reshape(grid.height, grid.width, scene.n_steps, -1)


# Most tests write a product or two, and so leave most of the season empty.
DEFAULTS = compose("dataset=sentinel2_cdl", "dataset.max_gap=23", "method=base")["dataset"]
