"""Searching a STAC API for scenes, and choosing among them."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import requests
from pystac_client import ItemSearch
from pystac_client.stac_api_io import StacApiIO
from shapely import Polygon, box, make_valid
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from stargeo.core.errors import StargeoError
from stargeo.data.sentinel2.conventions import ASSETS, Bounds, tile_in
from stargeo.fetch.web import BadReplyError, Web

PAGE_SIZE = 100
MOST_SCENES = 20_000  # a season over about 250 tiles
NEW_SHARE = 0.05  # A scene of the same day that adds less of its area than this is a duplicate.


@dataclass(frozen=True)
class Item:
    """A catalogue's record of one scene."""

    record: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.record["id"])

    @property
    def day(self) -> date:
        return date.fromisoformat(self.record["properties"]["datetime"][:10])

    @property
    def tile(self) -> str | None:
        properties = self.record["properties"]
        return tile_in(
            f"{properties.get('grid:code')} {properties.get('s2:mgrs_tile')} {self.name}"
        )

    @property
    def cloud(self) -> float:
        return self.record["properties"].get("eo:cloud_cover") or 0

    @property
    def baseline(self) -> float:
        return float(self.record["properties"].get("s2:processing_baseline") or 0)

    @property
    def footprint(self) -> BaseGeometry:
        """The part of the tile that holds data, in degrees."""
        return make_valid(shape(self.record.get("geometry") or box(*self.record["bbox"])))

    def href(self, band: str) -> str | None:
        """Return a band's address, under whichever name the catalogue gives it."""
        assets = self.record["assets"]
        asset = assets.get(band) or assets.get(ASSETS.get(band))
        return asset["href"] if asset else None

    def clear_area(self, region: Bounds | None) -> float:
        """Estimate how much of the region, in square degrees, the scene shows free of cloud."""
        seen = self.footprint.intersection(box(*region)) if region else self.footprint
        return seen.area * (1 - self.cloud / 100)


def search(
    web: Web,
    url: str,
    collection: str,
    days: tuple[date, date],
    tile: str | None,
    region: Bounds | None,
) -> list[Item]:
    """Return every scene of those days in the tile and the region, which is in degrees."""
    if urlsplit(url).scheme not in ("http", "https"):  # pystac-client would open it as a file.
        raise StargeoError(f"stac_url is {url}: give an address that starts with https://")
    filters: list[dict[str, Any]] = (
        [{"bbox": list(region)}]
        if region
        else [
            # Earth Search names tiles the first way, and Planetary Computer the second.
            {"query": {"grid:code": {"eq": f"MGRS-{tile}"}}},
            {"query": {"s2:mgrs_tile": {"eq": tile}}},
        ]
    )
    for place in filters:
        records = ItemSearch(
            f"{url.rstrip('/')}/search",
            stac_io=_PageReader(web),
            collections=collection,
            datetime=f"{days[0]}/{days[1]}",
            limit=PAGE_SIZE,
            **place,
        ).items_as_dicts()
        items = list(map(Item, islice(records, MOST_SCENES + 1)))
        if len(items) > MOST_SCENES:
            raise StargeoError(f"more than {MOST_SCENES:,} scenes match: give a smaller bbox")
        if found := {item.name: item for item in items if tile in (None, item.tile)}:
            return list(found.values())
    return []


def clearest(
    items: list[Item], periods: list[tuple[date, date]], count: int | None, region: Bounds | None
) -> list[Item]:
    """Return the `count` clearest scenes of each tile and period, by date, without duplicates."""
    versions: dict[tuple[str | None, date], list[Item]] = defaultdict(list)
    for item in items:
        versions[item.tile, item.day].append(item)
    candidates: dict[tuple[str | None, date], list[Item]] = defaultdict(list)
    for (tile, day), same_day in versions.items():
        for first, last in periods:
            if first <= day <= last:
                candidates[tile, first] += _distinct(same_day)
    chosen = [
        item
        for group in candidates.values()
        for item in sorted(group, key=lambda item: (-item.clear_area(region), item.name))[:count]
    ]
    return sorted(chosen, key=lambda item: (item.day, item.name))


def _distinct(same_day: list[Item]) -> list[Item]:
    """Keep the newest version of each footprint. Two half-filled scenes are both kept."""
    kept: list[Item] = []
    covered = Polygon()
    for item in sorted(same_day, key=lambda item: (item.baseline, item.name), reverse=True):
        if item.footprint.difference(covered).area > NEW_SHARE * item.footprint.area:
            kept.append(item)
            covered = covered.union(item.footprint)
    return kept


class _PageReader(StacApiIO):
    """Sends pystac-client's requests through `Web`, which also retries a page that is damaged."""

    def __init__(self, web: Web) -> None:
        super().__init__()
        self.web, self.sent = web, set[str]()

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        """Return the text of a page. A link to a GET has its parameters in its address."""
        if (request := json.dumps([href, headers, parameters])) in self.sent:
            raise StargeoError("the catalogue's pages go round in a circle: try again later")
        self.sent.add(request)
        return self.web.ask(href, _page, method or "GET", headers=headers, json=parameters or None)


def _page(reply: requests.Response) -> str:
    page = reply.json()
    if not isinstance(page, dict) or not isinstance(page.get("features"), list):
        raise BadReplyError("the reply is not a list of STAC items")
    return json.dumps(page)
