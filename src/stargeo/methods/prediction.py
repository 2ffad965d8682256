"""What a method says of some rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Prediction:
    """A method's answer for some rows, in standardised units."""

    outputs: np.ndarray  # (rows, n_outputs): logits, or the predicted value
    partition: np.ndarray | None = None  # STAR methods: each row's region, counted from 1
    mean: np.ndarray | None = None  # GP regression: the mean function alone
    sd: np.ndarray | None = None  # GP regression: the predictive standard deviation
