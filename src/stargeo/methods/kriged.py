"""What the methods that add a spatial effect to a mean function have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stargeo.core.blocks import count_groups
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.gp.blend import Estimate
from stargeo.gp.effect import EffectSettings, SpatialEffect
from stargeo.gp.estimation import Family
from stargeo.gp.folds import deal, lie_apart
from stargeo.methods.interface import Method, Prediction, State
from stargeo.training import Examples, Gls

LEAST_ROWS = 12  # for training and validation together
MOST_TO_CROSS_FIT = 1000  # rows, or groups of rows
LEAST_TO_VALIDATE = 50  # rows or groups that training has no part of
FOLDS = 8
LEAST_FOLDS = 3  # one to leave out, one to stop by and one to learn from


@dataclass
class KrigedMethod(Method):
    """A mean function plus an NNGP. A subclass fits the mean, and supplies `means`."""

    tasks = ("regression",)
    reports: ClassVar[tuple[str, ...]] = ("stargeo.reporting.gp_plots.write",)

    neighbours: int
    kriging_neighbours: int | str
    covariance: str
    terms: int | str
    anisotropy: bool | str
    trend: str

    def __post_init__(self) -> None:
        family = Family(*map(_unless_auto, (self.covariance, self.anisotropy, self.terms)))
        by_default = False if self.setup.n_features else None
        linear = by_default if self.trend == "auto" else self.trend == "linear"
        settings = EffectSettings(
            self.neighbours, _unless_auto(self.kriging_neighbours), family, linear
        )
        self.effect = SpatialEffect(self.setup.space, settings)

    @abstractmethod
    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the mean function without the trend and, if GLS fitted it, a plain fit too."""

    @abstractmethod
    def fit_folds(self, rows: Samples, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Fit a mean for each fold, and the effect. Return `means` that did not see each row."""

    def members(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `means`, with a column for each fold if they were fitted by folds."""
        return self.means(samples)

    def locate(self, train: Samples, val: Samples) -> Samples:
        """Build the neighbour graph, and return its rows: the training rows, then the others."""
        rows = train.join(val)
        if len(rows) < LEAST_ROWS:
            raise StargeoError(
                f"{self.label} needs {LEAST_ROWS} training and validation rows to tell how large "
                f"its errors are, and has {len(rows)}: give more labelled rows, lower split.test, "
                "or use method=ridge, which gives no intervals"
            )
        self.effect.locate(rows.coords, len(train), rows.groups, rows.target)
        return rows

    def cross_fit(self, train: Samples, val: Samples, n_folds: int = FOLDS) -> None:
        """End a fit on few rows: fit by folds, first without the validation rows to score them."""
        effect = self.effect
        in_blocks = bool(len(val)) and lie_apart(*map(effect.points, (train.coords, val.coords)))

        def fit(rows: Samples) -> None:
            effect.locate(rows.coords, len(rows), rows.groups, rows.target)
            groups = rows.groups if count_groups(len(rows), rows.groups) >= LEAST_FOLDS else None
            folds = deal(effect.points(rows.coords), groups, n_folds, in_blocks)
            effect.cross_validate(folds, rows.target, *self.fit_folds(rows, folds))

        fit(train)
        held_out = effect.predict(val.coords, *self.members(val))
        fit(train.join(val))
        effect.heed(held_out, val.target, val.groups)

    def detrended(self, rows: Samples) -> np.ndarray:
        """Return the located rows' target for a GLS loss."""
        return (rows.target - self.effect.located_trend()).astype(np.float32)

    def gls_examples(self, rows: Samples) -> tuple[Examples, Examples]:
        """Return the training and the validation rows under the current covariance's GLS loss."""
        effect = self.effect
        loss = Gls(self.detrended(rows), *effect.decorrelation())
        train, val = (
            Examples(rows.features, loss, r) for r in (effect.train_rows, effect.val_rows)
        )
        return train, val

    def condition(self, rows: Samples) -> None:
        """End a fit: calibrate on the validation rows, then krige from all rows."""
        self.effect.condition(rows.target, *self.means(rows))

    def predict(self, samples: Samples) -> Prediction:
        return _prediction(self.effect.predict(samples.coords, *self.members(samples)))

    def held_out(self, val: Samples) -> Prediction:
        return _prediction(self.effect.held_out)

    def summary(self) -> State:
        covariance = self.effect.summary(self.setup.scaling.target_scale)
        return {"covariance": covariance, "kriging_neighbours": self.effect.predictor.count}


def needs_folds(train: Samples, val: Samples) -> bool:
    """Say whether the validation rows are too few to calibrate on, or all at training sites."""
    n_train = count_groups(len(train), train.groups)
    n_new = len(val)
    if train.groups is not None and val.groups is not None:
        n_new = len(np.setdiff1d(val.groups, train.groups))
    if n_train + n_new <= MOST_TO_CROSS_FIT:
        return True
    # A forecast is for the same sites, so there they are the right test.
    is_forecast = (
        train.time is not None and val.time is not None and (val.time > train.time.max()).all()
    )
    return (len(val) if is_forecast else n_new) < LEAST_TO_VALIDATE


def _prediction(estimate: Estimate) -> Prediction:
    return Prediction(estimate.value[:, None], mean=estimate.mean, sd=estimate.sd)


def _unless_auto(value: Any) -> Any:
    return None if value == "auto" else value
