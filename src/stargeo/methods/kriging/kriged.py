"""target = mean(features) + effect(location) + noise."""

from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.samples import Samples
from stargeo.gp.blend import Estimate
from stargeo.gp.effect import SpatialEffect
from stargeo.methods.kriging.means import Mean
from stargeo.training import Examples, Gls


@dataclass
class Kriged:
    """Any mean function, with a spatial effect on its residuals.

    GLS can spoil a mean far from the data. So beside a mean that GLS fitted there is a `plain`
    one, by least squares, and the effect blends the two.
    """

    mean: Mean
    effect: SpatialEffect
    plain: Mean | None = None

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
        self.effect.condition(rows.target, *self._means(rows))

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
