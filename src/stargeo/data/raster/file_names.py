"""What the names of raster files say: their dates, and what tells them apart."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from stargeo.core.names import fold

_MONTHS = [
    "jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?",
    "aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?",
]  # fmt: skip
_SEASONS = ["spring", "summer", "autumn|fall", "winter"]
_YEAR, _MONTH, _DAY = r"(?<!\d)(19[5-9]\d|20[0-4]\d)", r"(0[1-9]|1[0-2])", r"([0-2]\d|3[01])"
# The most exact comes first. Each one's groups sort by time.
_DATES = [
    rf"{_YEAR}[-_./]?{_MONTH}[-_./]?{_DAY}(?:t?\d{{6}})?(?!\d)",
    rf"{_YEAR}[-_.]?([0-3]\d\d)(?:t\d{{6}})?(?!\d)",  # the day of the year
    rf"{_YEAR}[-_./]?{_MONTH}(?!\d)",
    rf"{_YEAR}(?!\d)",
    r"(?<![a-z])(?:t|time|date|step|day|doy|week|month)[-_]?(\d+)",
]

Date = tuple[int, ...]


def short_names(paths: Sequence[Path]) -> list[str]:
    """Return the files' names without suffix, and with their folders where those differ."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - A link keeps its name.
    if len({path.stem for path in whole}) == len(set(whole)) and not _in_dated_folders(whole):
        return [path.stem for path in whole]
    shared = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(shared).with_suffix("").as_posix() for path in whole]


def _in_dated_folders(paths: list[Path]) -> bool:
    folders, stems = [path.parent.name for path in paths], [path.stem for path in paths]
    return dates_in(stems) is None and dates_in(folders) is not None


def distinctive(names: Sequence[str]) -> list[str]:
    """Drop the words that all names start or end with: a_clay and a_sand give clay and sand."""
    parts = [_words(name) for name in names]
    for end in (0, -1):
        while all(len(each) > 1 and each[end] == parts[0][end] for each in parts):
            for each in parts:
                each.pop(end)
    return ["_".join(each) for each in parts]


def order_of(wanted: Sequence[str], own: Sequence[str]) -> list[int] | None:
    """Return where each wanted name is, if the two lists hold the same names."""
    wanted, own = [fold(name) for name in wanted], [fold(name) for name in own]
    same = sorted(own) == sorted(wanted) and len(set(own)) == len(own)
    return [own.index(name) for name in wanted] if same else None


def matching_order(wanted: Sequence[str], own: Sequence[str]) -> list[int] | None:
    """Like `order_of`, but overlook the words that name one side's scene or year."""

    def plain(names: Sequence[str], others: Sequence[str]) -> list[str]:
        parts = [_words(name.casefold()) for name in names]
        uses = Counter(word for each in parts for word in set(each))
        known = {word for name in others for word in _words(name.casefold())}
        scene = {w for w in uses.keys() - known if uses[w] > 1 or re.fullmatch(_YEAR + r"\d*", w)}
        return ["_".join(word for word in each if word not in scene) for each in parts]

    left, right = plain(wanted, own), plain(own, wanted)
    return order_of(wanted, own) or (order_of(left, right) if all(left + right) else None)


def dates_in(names: Sequence[str]) -> list[Date] | None:
    """Return what sorts the names by time, if all hold a date of one form and not all the same."""
    return _dates_and_rests(names)[0]


def lack_years(names: Sequence[str]) -> bool:
    """Say whether names are dated by month or season alone, so that New Year may lie between."""
    dates = dates_in(names) or []
    return bool(dates) and all(len(date) == 2 and date[0] == 0 for date in dates)


def without_dates(names: Sequence[str]) -> list[str]:
    """Return what the names hold besides dates and satellites."""
    rests = _dates_and_rests(names)[1]
    return [re.sub(r"(?<![a-z\d])(s[12][a-d]|l[ceot]0?\d|[ls]30)(?![a-z])", "", r) for r in rests]


def _dates_and_rests(names: Sequence[str]) -> tuple[list[Date] | None, list[str]]:
    # A capital starts a word, as in ndviJune.
    names = [re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name).casefold() for name in names]
    for periods in (_MONTHS, _SEASONS):
        pattern = rf"(?<![a-z])(?:({')|('.join(periods)}))(?![a-z])"
        if found := _in_all(pattern, names):
            years = [int(year[1]) for year in _in_all(_DATES[3], names)] or [0] * len(names)
            dates: list[Date] = [(y, m.lastindex or 0) for y, m in zip(years, found, strict=True)]
            if len(set(dates)) > 1:
                return dates, [re.sub(f"{pattern}|{_DATES[3]}", "", name) for name in names]
    for pattern in _DATES:
        dates = [tuple(map(int, match.groups())) for match in _in_all(pattern, names)]
        if len(set(dates)) > 1:
            return dates, [re.sub(pattern, "", name) for name in names]
    return None, names


def _in_all(pattern: str, names: list[str]) -> list[re.Match[str]]:
    found = [match for name in names if (match := re.search(pattern, name))]
    return found if len(found) == len(names) else []


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name) or [name]
