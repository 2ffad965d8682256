"""Matching, sorting and listing the names of columns, bands and classes."""

import re
import unicodedata
from collections.abc import Iterable


def fold(name: object) -> str:
    """Return a name without what differs between exports: case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def words(name: str) -> list[str]:
    """Split a name such as `AreaKey` or `lat_2` into lower-case words."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def natural(name: str) -> tuple[list[str | int], str]:
    """Return a sort key under which `b2` comes before `B10`."""
    parts = re.split(r"([0-9]+)", fold(name))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def listed(names: Iterable[object], most: int = 6) -> str:
    """Return the first few names for a message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
