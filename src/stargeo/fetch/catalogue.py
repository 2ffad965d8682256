"""Searching a STAC API for scenes, and choosing among them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import requests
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
    query: dict[str, Any] = {
        "collections": [collection],
        "datetime": f"{days[0]}T00:00:00Z/{days[1]}T23:59:59Z",
        "limit": PAGE_SIZE,
    }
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
        items = map(Item, _records(web, f"{url.rstrip('/')}/search", query | place))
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


def _records(web: Web, url: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Follow the `next` links, which may be GETs, or POSTs whose body is merged into ours."""
    link: dict[str, Any] | None = {"href": url, "method": "POST", "body": query}
    followed, n_records = set(), 0
    while link:
        method = link.get("method", "GET")
        body = (query if link.get("merge") else {}) | link.get("body", {})
        if (request := json.dumps([link["href"], body, link.get("headers")])) in followed:
            raise StargeoError(f"the pages of {url} go round in a circle: try again later")
        followed.add(request)
        how = {"json": body if method == "POST" else None, "headers": link.get("headers")}
        page = web.ask(link["href"], _page, method, **how)
        if (n_records := n_records + len(page["features"])) > MOST_SCENES:
            raise StargeoError(f"more than {MOST_SCENES:,} scenes match: give a smaller bbox")
        yield from page["features"]
        links = page.get("links", []) if page["features"] else []
        link = next((each for each in links if each.get("rel") == "next"), None)


def _page(reply: requests.Response) -> dict[str, Any]:
    page = reply.json()
    if not isinstance(page, dict) or not isinstance(page.get("features"), list):
        raise BadReplyError("the reply is not a list of STAC items")
    return page
