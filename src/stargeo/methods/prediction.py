"""What a method says of some rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Prediction:
    """A method's answer for some rows, in standardised units."""

    outputs: np.ndarray  # (rows, n_outputs): logits, or the predicted value
    partition: np.ndarray | None = None  # STAR methods: each row's region, counted from 1
    mean: np.ndarray | None = None  # GP regression: the mean function alone
    sd: np.ndarray | None = None  # GP regression: the predictive standard deviation

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays from which `from_state` builds the same prediction."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        return cls(**state)
