"""What `star-fetch` does."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import numpy as np
import requests
from filelock import FileLock, Timeout
from tqdm import tqdm

from stargeo.core.errors import StargeoError
from stargeo.core.files import atomic, write_json
from stargeo.data.sentinel2.cache import fingerprint
from stargeo.data.sentinel2.conventions import (
    DEGREES,
    PRODUCT_METADATA,
    UNFINISHED,
    Bounds,
    band_list,
    half_months,
    project_box,
    read_box,
    tile_name,
)
from stargeo.fetch import cdl
from stargeo.fetch.catalogue import Item, clearest, search
from stargeo.fetch.rasters import check_raster, download_clip, serves_parts
from stargeo.fetch.web import BadReplyError, Web

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Download:
    """A request for scenes and labels. The fields are the keys of configs/fetch.yaml."""

    year: int
    tile: str | None
    bbox: list[float] | None
    crs: str | None
    folder: str
    months: list[int]
    bands: list[str]
    max_cloud: float
    per_period: int | None
    clip: bool
    labels: str
    dry_run: bool
    workers: int
    retries: int
    retry_wait: float
    timeout: float
    stac_url: str
    collection: str
    token_url: str | None
    cdl_clip_url: str
    cdl_national_url: str

    def __post_init__(self) -> None:
        if not (self.tile or self.bbox):
            raise StargeoError("say where: tile=11SKA, or bbox=[west,south,east,north]")
        self.tile = tile_name(self.tile) if self.tile else None
        self.bands = [*band_list(self.bands), "SCL"]
        self.box = read_box(self.bbox, self.crs) if self.bbox else None
        self.web = Web(self.retries, self.retry_wait, self.timeout)
        self.root = Path(self.folder).expanduser()

    def run(self, command: str) -> list[Item]:
        """Get whatever is still missing, and return the scenes. `command` repeats this request."""
        items = self._choose()
        albers = self._extent(items) if self.labels != "none" else None
        if albers:
            cdl.require_coverage(albers)
        if self.dry_run:
            return items
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            # Two downloads of one file would append to the same partial copy.
            with FileLock(self.root / ".fetch.lock", timeout=0):
                self._get_scenes(items, command)
                if albers and self.labels == "clip":
                    cdl.fetch_clip(
                        self.web, self.cdl_clip_url, self.year, albers, self.root / "cdl"
                    )
                elif albers:
                    cdl.fetch_national(
                        self.web, self.cdl_national_url, self.year, self.root / "cdl"
                    )
        except Timeout:
            raise StargeoError(
                f"another star-fetch is writing to {self.root}: let it end"
            ) from None
        except OSError as error:
            raise StargeoError(
                f"{self.root} cannot be written ({error.strerror or error}): free some space and "
                "run the command again, or set folder"
            ) from None
        return items

    def _choose(self) -> list[Item]:
        periods = half_months(self.year, self.months)
        region = project_box(*self.box, DEGREES) if self.box else None
        season = periods[0][0], periods[-1][1]
        found = search(self.web, self.stac_url, self.collection, season, self.tile, region)
        usable = [item for item in found if item.cloud <= self.max_cloud]
        if lacking := [item.name for item in usable if not all(map(item.href, self.bands))]:
            log.warning("Skipping scenes that lack a band: %s", ", ".join(lacking))
        usable = [item for item in usable if item.name not in lacking]
        if not (items := clearest(usable, periods, self.per_period, region)):
            raise StargeoError(
                f"{self.collection} has {len(found)} scene(s) there from {season[0]} to "
                f"{season[1]}, and none with every band and at most {self.max_cloud:g}% cloud: "
                "check year, tile, bbox, collection and max_cloud"
            )
        return items

    def _extent(self, items: list[Item]) -> Bounds:
        """Return the box that needs labels, in the CDL's CRS."""
        if self.box:
            return project_box(*self.box, cdl.ALBERS)
        boxes = np.array([item.footprint.bounds for item in items])
        return project_box((*boxes[:, :2].min(0), *boxes[:, 2:].max(0)), DEGREES, cdl.ALBERS)

    def _get_scenes(self, items: list[Item], command: str) -> None:
        # The loader refuses the folder while this file is there, since scenes are still missing.
        request = fingerprint([self.year, self.tile, self.bbox])
        marker = self.root / "sentinel2" / f"{request}{UNFINISHED}"
        with atomic(marker) as scratch:
            scratch.write_text(command)
        pool = ThreadPoolExecutor(self.workers)
        try:
            done = pool.map(self._get_scene, items)
            list(tqdm(done, desc="scenes", total=len(items), disable=None))
        finally:
            pool.shutdown(cancel_futures=True)
        marker.unlink()

    def _get_scene(self, item: Item) -> None:
        whole = self.root / "sentinel2" / re.sub(r"^\.|[^\w.-]", "_", item.name)
        box = self.box if self.clip and not whole.exists() else None
        folder = (
            whole.with_name(f"{whole.name}_clip-{fingerprint(self.bbox)[:8]}") if box else whole
        )
        # A new scene is hidden from the loader until all of its bands are there.
        target = folder if folder.exists() else folder.with_name(f".partial-{folder.name}")
        for band in self.bands:
            url = str(item.href(band))
            suffix = ".jp2" if urlsplit(url).path.endswith(".jp2") else ".tif"
            if (path := target / f"{band}{suffix}").exists():
                continue
            url = self._signed(url)
            if box and suffix == ".tif" and serves_parts(self.web, url):
                download_clip(self.web, url, path, box)
            else:
                self.web.download(url, path, check_raster)
        if (metadata := item.href("product-metadata")) and not (target / PRODUCT_METADATA).exists():
            self.web.download(self._signed(metadata), target / PRODUCT_METADATA, _check_xml)
        if not (record := target / "item.json").exists():
            with atomic(record) as scratch:
                write_json(item.record, scratch)
        target.rename(folder)

    def _signed(self, url: str) -> str:
        """Add a fresh token to the address, if the catalogue needs one. They soon expire."""
        if urlsplit(url).scheme not in ("http", "https"):
            raise StargeoError(f"the catalogue keeps its files at {url}: use one that serves HTTP")
        if not self.token_url:
            return url
        return f"{url}{'&' if '?' in url else '?'}{self.web.ask(self.token_url, _token)}"


def _token(reply: requests.Response) -> str:
    if not isinstance(answer := reply.json(), dict) or "token" not in answer:
        raise BadReplyError("the reply holds no token")
    return str(answer["token"])


def _check_xml(path: Path) -> None:
    try:
        whole = ElementTree.parse(path).find(".//PROCESSING_BASELINE") is not None
    except ElementTree.ParseError:
        whole = False
    if not whole:
        raise BadReplyError("the file is cut short or is not product metadata")
