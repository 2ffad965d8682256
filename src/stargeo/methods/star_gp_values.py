"""STAR-GP for regression: the STAR tree is the mean, and an NNGP is the residual."""

from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.learners import Learner
from stargeo.methods.branching.growth import Grower, gather_evidence, make_cells
from stargeo.methods.branching.refine import grow_and_refine, retrain
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.evidence import gains
from stargeo.methods.interface import Prediction, State
from stargeo.methods.kriging.cross_fitting import finish_plain
from stargeo.methods.kriging.gls import GlsFit
from stargeo.methods.kriging.means import Regional
from stargeo.methods.kriging.method import KrigedMethod
from stargeo.methods.kriging.settings import GlsSettings
from stargeo.methods.reach import Reach

TURNS = 2  # of growing the tree, with the covariance fitted again after each


@dataclass
class StarGpValues(TreeSettings, GlsSettings, KrigedMethod):
    """Starts as NN-GLS, and stays so if no split passes."""

    label = "STAR-GP"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.neighbours:
            raise StargeoError("star_gp needs method.neighbours above 0: without a GP, use star_h")
        self.tree: RegionTree | None = None  # With no features there is no mapping to divide.

    def fit_further(self, train: Samples, val: Samples, rows: Samples) -> None:
        if not self.base:
            return finish_plain(self.setup, self.kriged, train, val, rows)
        gls = GlsFit(self.setup, self, self.kriged, self.base.learner)
        self.curves |= gls.alternate(train, val, rows, self.label)
        self._grow(rows, len(train), gls.learner, self.base.epochs_run)
        if isinstance(mean := self.kriged.mean, Regional):
            self._limit_reach(mean, *self._cleared(rows, len(train)))
            self.kriged.condition(rows)
        else:
            gls.finish(train, val, rows)

    def predict(self, samples: Samples) -> Prediction:
        return super().predict(samples).with_layers(partition=self._regions(samples))

    def held_out(self, val: Samples) -> Prediction:
        return super().held_out(val).with_layers(partition=self._regions(val))

    def summary(self) -> State:
        n_regions, mean = len(self.tree.leaves) if self.tree else 1, self.kriged.mean
        reach = mean.reach.distance if isinstance(mean, Regional) else 0.0
        return super().summary() | {"n_partitions": n_regions, "reach": reach}

    def state(self) -> State:
        return super().state() | {"tree": self.tree and self.tree.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        if isinstance(self.kriged.mean, Regional):
            self.tree = self.kriged.mean.tree
        elif self.base:  # The tree has one region, and holds only the splits that were tried.
            self.tree = RegionTree.from_state(state["tree"], self.setup.space, self.base.learner)

    def _grow(self, rows: Samples, n_train: int, root: Learner, root_epochs: float) -> None:
        """Grow a tree from the GLS learner. If it splits, it becomes the mean."""
        cells = make_cells(self.setup, self, rows.coords[:n_train])
        self.tree = RegionTree.of_one(cells, root)
        for turn in range(TURNS):
            evidence = gather_evidence(cells, *self._cleared(rows, n_train), self.setup.seed)
            grower = Grower(self.setup, self, self.tree, evidence, root_epochs)
            if turn:
                retrain(grower)
            grow_and_refine(grower)
            if len(self.tree.nodes) == 1:
                break
            self.kriged.mean = Regional(self.tree, Reach(None))
            self.kriged.fit_effect(rows)

    def _limit_reach(self, mean: Regional, train: Samples, val: Samples) -> None:
        gained = gains(self.setup, val, mean.root_outputs(val), mean.tree.outputs(val))
        mean.reach = Reach.validated(self.setup, train, val, gained, tested=True)

    def _cleared(self, rows: Samples, n_train: int) -> tuple[Samples, Samples]:
        """Return the training and validation rows, less what their neighbours can predict.

        A split then gains nothing from a smooth random field, only from a change in the mapping.
        """
        mean, effect = self.kriged.mean.at(rows), self.kriged.effect
        residuals = rows.target - mean - effect.located_trend()
        neighbours, weights = effect.decorrelation()
        innovations = (weights * residuals[neighbours]).sum(axis=1) / weights[:, 0]
        cleared = replace(rows, target=(mean + innovations).astype(np.float32))
        return cleared.take(slice(n_train)), cleared.take(slice(n_train, None))

    def _regions(self, samples: Samples) -> np.ndarray | None:
        return self.tree.region_at(samples.coords) + 1 if self.tree else None
