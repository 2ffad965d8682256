"""The classes of a classification task."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Classes:
    """The classes of a classification task. Targets are indices into these lists."""

    names: list[str]
    codes: list[int]  # what a map holds for each class
    colours: list[str] | None = None  # as #rrggbb, where the source has its own
