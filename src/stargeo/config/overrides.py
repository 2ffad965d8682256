"""A command's overrides, spelt so that Hydra's grammar reads them as the user meant them."""

import json
import re
from collections.abc import Iterator, Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from stargeo.core.errors import StargeoError

FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")


def parse_overrides(overrides: Sequence[str]) -> list[Override]:
    """Return the overrides as Hydra reads them."""
    return OverridesParser.create().parse_overrides(list(overrides))


def quote_overrides(overrides: Sequence[str], sweeping: bool = False) -> list[str]:
    """Quote values that Hydra's grammar would refuse, such as paths with = or accents."""
    # Other projects add these groups with a plus. Here they are already in the root config.
    without_plus = [
        re.sub(r"^\+(?=(experiment|transfer)=)", "", override) for override in overrides
    ]
    return [_readable(override, sweeping) for override in without_plus]


def quoted(text: str) -> str:
    """Return text as a quoted value."""
    return QuotedString(text, Quote.single).with_quotes()


def spelt(value: object) -> str:
    """Return a Python value as it is written in an override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spelt, value))}]"
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    return quoted(str(value))


def _readable(override: str, sweeping: bool) -> str:
    key, equals, value = override.partition("=")
    for spelling in _spellings(value, key in FOLDER_KEYS, sweeping):
        try:
            parse_overrides([key + equals + spelling])
        except HydraException:
            continue
        return key + equals + spelling
    if not equals or not re.fullmatch(r"[+~]*[\w./@-]+", key, re.ASCII):
        raise StargeoError(
            f"'{override}' is not a key=value setting. Quote a value with spaces: "
            '''"dataset.path='my data.csv'"'''
        )
    raise StargeoError(f"""cannot read {override}: quote each text, as in "{key}=['a b','c=é']\"""")


def _spellings(value: str, is_folder: bool, sweeping: bool) -> Iterator[str]:
    """Yield the value as it was typed, then with more and more quotes."""
    is_plain = bool(value) and value[0] not in "[{'\""
    if not (is_folder and is_plain):  # A folder named 007 must not become 7.
        yield value
    if items := re.fullmatch(r"\[([^][{}'\"]+)\]", value):
        yield f"[{_each_quoted(items[1])}]"
    if is_plain and not re.match(r"(range|interval|choice|glob|tag)\(.*\)$", value):
        yield _each_quoted(value) if sweeping and not is_folder else quoted(value)


def _each_quoted(items: str) -> str:
    return ",".join(quoted(item.strip()) for item in items.split(","))
