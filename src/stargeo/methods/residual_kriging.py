"""The two-step baseline: a learner that ignores correlation, then kriging of its residuals."""

from dataclasses import dataclass

from stargeo.core.samples import Samples
from stargeo.methods.kriging.cross_fitting import finish_plain
from stargeo.methods.kriging.method import KrigedMethod


@dataclass
class ResidualKriging(KrigedMethod):
    """With no features there is no learner, and this is plain kriging around a trend."""

    label = "residual kriging"

    def fit_further(self, train: Samples, val: Samples, rows: Samples) -> None:
        finish_plain(self.setup, self.kriged, train, val, rows)
