"""NN-GLS (Zhan and Datta): a learner trained on residuals that an NNGP has decorrelated."""

from dataclasses import dataclass

from stargeo.core.samples import Samples
from stargeo.methods.kriging.cross_fitting import finish_plain
from stargeo.methods.kriging.gls import GlsFit
from stargeo.methods.kriging.method import KrigedMethod
from stargeo.methods.kriging.settings import GlsSettings


@dataclass
class NnGls(GlsSettings, KrigedMethod):
    """Starts from residual kriging, then updates the learner and the covariance in turn."""

    label = "NN-GLS"

    def fit_further(self, train: Samples, val: Samples, rows: Samples) -> None:
        if not (self.base and self.neighbours):
            return finish_plain(self.setup, self.kriged, train, val, rows)
        gls = GlsFit(self.setup, self, self.kriged, self.base.learner)
        self.curves |= gls.alternate(train, val, rows, self.label)
        gls.finish(train, val, rows)
