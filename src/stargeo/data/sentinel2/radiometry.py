"""From a product's digital numbers (DN) to reflectance: (DN + offset) / quantification."""

from dataclasses import dataclass

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.data.sentinel2.conventions import ASSETS, BANDS, PRODUCT_METADATA
from stargeo.data.sentinel2.products import File, Product
from stargeo.data.sentinel2.regrid import opened

QUANTIFICATION = 10_000
OFFSET = -1000
FIRST_BASELINE_WITH_OFFSET = 4.0
NODATA, SATURATED = 0, 65535

# Sunlit ground is hardly ever darker than a reflectance of -0.02. If the offset would take
# more than a few such pixels there, the provider has applied it already.
DARKEST_DN = 800
MOST_DARK_SHARE = 0.02
SUNLIT = (4, 5, 6)  # SCL: vegetation, bare ground, water
SAMPLE_SHAPE = (128, 128)


@dataclass(frozen=True)
class Radiometry:
    """What to add to each band's DN, what to divide by, and how that is known."""

    offsets: dict[str, float]
    quantification: float
    source: str


def radiometry(product: Product, bands: list[str], stated_offset: float | None) -> Radiometry:
    """Work out the offsets. ESA's metadata is trusted; a catalogue's is checked on the pixels."""

    def uniform(offset: float, source: str) -> Radiometry:
        return Radiometry(dict.fromkeys(bands, offset), QUANTIFICATION, source)

    if product.metadata is not None:
        listed = {
            list(BANDS)[int(entry.attrib["band_id"])]: float(entry.text or 0)
            for entry in product.metadata.iter("BOA_ADD_OFFSET")
        }
        offsets = {band: listed.get(band, _offset_by_baseline(product) or 0) for band in bands}
        divisor = product.metadata.findtext(".//BOA_QUANTIFICATION_VALUE") or QUANTIFICATION
        return Radiometry(offsets, float(divisor), "product metadata")
    if stated_offset is not None:
        return uniform(stated_offset, "dataset.offset")
    offset = _offset_by_item(product, bands[0])
    if offset is None:
        offset = _offset_by_baseline(product)
    if offset != 0 and _would_turn_negative(product, bands):
        return uniform(0, "pixels, which an offset would make negative")
    if offset is None:
        raise StargeoError(
            f"nothing says whether the values of {product.name} hold the offset of baseline "
            f"04.00: keep its {PRODUCT_METADATA} or STAC item beside it, put its baseline in "
            f"its name (like _N0500_), or set dataset.offset (for star-predict, offset) to "
            f"{OFFSET} if they do and 0 if not"
        )
    return uniform(offset, "STAC item" if product.item else "baseline in the name")


def masked_dn(values: np.ndarray) -> np.ndarray:
    """Return DN as floats, with NaN where there is no data or the sensor was saturated."""
    numbers = values.astype(np.float32)
    numbers[(values == NODATA) | (values == SATURATED)] = np.nan
    return numbers


def _offset_by_baseline(product: Product) -> float | None:
    if product.baseline is None:
        return None
    return OFFSET if product.baseline >= FIRST_BASELINE_WITH_OFFSET else 0


def _offset_by_item(product: Product, band: str) -> float | None:
    if product.item is None:
        return None
    properties, assets = product.item["properties"], product.item["assets"]
    if any(properties.get(f"{key}:boa_offset_applied") for key in ("earthsearch", "sentinel")):
        return 0
    asset = assets.get(band) or assets.get(ASSETS[band]) or {}
    offset = (asset.get("raster:bands") or [{}])[0].get("offset", asset.get("raster:offset"))
    return None if offset is None else round(offset * QUANTIFICATION)


def _would_turn_negative(product: Product, bands: list[str]) -> bool:
    scl = product.bands.get("SCL")
    sunlit = np.isin(_sample(scl), SUNLIT) if scl else np.ones(SAMPLE_SHAPE, bool)
    for band in bands:
        values = _sample(product.bands[band])[sunlit]
        values = values[values != NODATA]
        if (values < DARKEST_DN).sum() > MOST_DARK_SHARE * len(values):
            return True
    return False


def _sample(file: File) -> np.ndarray:
    with opened(file) as raster:
        return raster.read(1, out_shape=SAMPLE_SHAPE)
