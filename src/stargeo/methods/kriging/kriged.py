"""target = mean(features) + effect(location) + noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.samples import Samples
from stargeo.gp.blend import Estimate
from stargeo.gp.effect import SpatialEffect
from stargeo.gp.folds import equal_blocks
from stargeo.methods.interface import Scaling
from stargeo.methods.kriging.means import Mean
from stargeo.methods.kriging.skew import Skew
from stargeo.training import Examples, Gls


@dataclass
class Kriged:
    """Any mean function, with a spatial effect on its residuals.

    GLS can spoil a mean far from the data. So beside a mean that GLS fitted there is a `plain`
    one, by least squares, and the effect blends the two.
    """

    mean: Mean
    effect: SpatialEffect
    scaling: Scaling
    plain: Mean | None = None
    skew: Skew | None = None  # Without one, the errors are normal.
    held_out_skew: Skew | None = None  # that of `effect.held_out`

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value of the law, in the user's units."""
        return self.skew.bounds if self.skew else (-math.inf, math.inf)

    def predict(self, samples: Samples) -> Estimate:
        """Return the estimate of new rows."""
        plain = self.plain.members(samples) if self.plain else None
        return self.effect.predict(samples.coords, self.mean.members(samples), plain)

    def mean_function(self, samples: Samples) -> np.ndarray:
        """Return the mean alone, without the trend."""
        return self.mean.at(samples)

    def locate(self, rows: Samples, n_train: int) -> None:
        """Link the rows to their neighbours. Those after the first `n_train` validate."""
        self.effect.locate(rows.coords, n_train, rows.groups, rows.target)

    def fit_effect(self, rows: Samples) -> None:
        """Fit the trend and the covariance to the located rows' residuals."""
        self.effect.fit(rows.target - self.mean.at(rows))

    def condition(self, rows: Samples) -> None:
        """End a fit: calibrate on the validation rows, then krige from all rows."""
        held_out = self.effect.condition(rows.target, *self._means(rows))
        self.skew = Skew.chosen(rows, self.effect.checked, self.scaling)
        if self.skew:
            val = rows.take(slice(-len(held_out.sd), None))
            blocks = equal_blocks(self.effect.points(val.coords), val.groups)
            self.held_out_skew = self.skew.crossed(val, held_out, blocks % 2 == 0)

    def cross_validate(self, rows: Samples, folds: np.ndarray) -> None:
        """End a fit by committees: calibrate on every row, as the other folds predict it."""
        plain = self.plain.unseen(rows, folds) if self.plain else None
        mean = self.mean.unseen(rows, folds)
        self.effect.cross_validate(folds, rows.target, mean, plain)
        self.skew = Skew.chosen(rows, self.effect.checked, self.scaling)

    def recondition(self, rows: Samples) -> None:
        """Krige from the residuals of a mean that has since learnt from all rows."""
        self.effect.recondition(rows.target, *self._means(rows))

    def gls_loss(self, rows: Samples, neighbours: np.ndarray, weights: np.ndarray) -> Gls:
        """Return the loss of the located rows under a decorrelation."""
        target = (rows.target - self.effect.located_trend()).astype(np.float32)
        return Gls(target, neighbours, weights)

    def gls_examples(self, rows: Samples) -> tuple[Examples, Examples]:
        """Return the training and the validation rows under the current covariance's GLS loss."""
        effect = self.effect
        loss = self.gls_loss(rows, *effect.decorrelation())
        train = Examples(rows.features, loss, effect.train_rows)
        return train, replace(train, rows=effect.val_rows)

    def _means(self, rows: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        return self.mean.at(rows), self.plain.at(rows) if self.plain else None
