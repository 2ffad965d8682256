"""The keys that the STAR methods share. configs/method/star_h.yaml explains them."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass
class TreeSettings:
    """How regions are sought and tested."""

    search: str
    alpha: float
    effect_size: float
    beta: float
    shrink_beta: bool
    max_depth: int | None
    min_samples: int
    grid: int
    min_cells: int

    @property
    def depth_limit(self) -> int:
        """The most splits above a region. The paper's blocky regions need more of them."""
        return self.max_depth if self.max_depth is not None else 8 if self.search == "paper" else 5

    def tree_settings(self) -> dict[str, Any]:
        """Return these keys alone, from a method that has more."""
        return {field.name: getattr(self, field.name) for field in fields(TreeSettings)}
