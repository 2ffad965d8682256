"""STAR-GP for regression: the STAR tree is the mean, and an NNGP is the residual."""

from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.methods.branching.growth import Grower, gather_evidence, make_cells
from stargeo.methods.branching.refine import grow_and_refine, retrain
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.evidence import gains
from stargeo.methods.interface import Prediction, State
from stargeo.methods.nn_gls import NnGls
from stargeo.methods.reach import Reach
from stargeo.methods.star_h import StarH

TURNS = 2


@dataclass
class StarGpValues(TreeSettings, NnGls):
    """Starts as NN-GLS, and stays so if no split passes."""

    label = "STAR-GP"
    reports = StarH.reports + NnGls.reports

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.neighbours:
            raise StargeoError("star_gp needs method.neighbours above 0: without a GP, use star_h")
        self.tree: RegionTree | None = None  # With no features there is no mapping to divide.
        self.reach = Reach(None)  # of the tree

    def finish(self, train: Samples, val: Samples, rows: Samples) -> None:
        self._grow(rows)  # NN-GLS has just fitted its mean, which becomes the root.
        if self._has_split:
            self._limit_reach(rows)
            self.condition(rows)
        else:
            super().finish(train, val, rows)

    @property
    def _has_split(self) -> bool:
        return self.tree is not None and len(self.tree.nodes) > 1

    def _grow(self, rows: Samples) -> None:
        assert self.base
        n_train = len(self.effect.train_rows)
        cells = make_cells(self.setup, self, rows.coords[:n_train])
        self.tree = RegionTree.of_one(cells, self.networks[0])
        for turn in range(TURNS):
            evidence = gather_evidence(cells, *self._cleared(rows), self.setup.seed)
            grower = Grower(self.setup, self, self.tree, evidence, self.base.epochs_run)
            if turn:
                retrain(grower)
            grow_and_refine(grower)
            if not self._has_split:
                break
            self.effect.fit(rows.target - self.means(rows)[0])

    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        if not self._has_split:
            return super().means(samples)
        outputs = self.reach.blend(self.setup.space, samples, self._root, self._branches)
        return outputs[:, 0], self.plain(samples)

    def predict(self, samples: Samples) -> Prediction:
        return self._with_regions(super().predict(samples), samples)

    def held_out(self, val: Samples) -> Prediction:
        return self._with_regions(super().held_out(val), val)

    def summary(self) -> State:
        n_regions = len(self.tree.leaves) if self.tree else 1
        reach = self.reach.distance if self._has_split else 0.0
        return super().summary() | {"n_partitions": n_regions, "reach": reach}

    def state(self) -> State:
        own = {"tree": self.tree and self.tree.state(), "reach": self.reach.state()}
        return super().state() | own

    def restore(self, state: State) -> None:
        super().restore(state)
        self.reach = Reach.from_state(state.get("reach"))
        if state["tree"]:
            self.tree = RegionTree.from_state(
                state["tree"], self.setup.space, self.setup.new_network()
            )

    def _cleared(self, rows: Samples) -> tuple[Samples, Samples]:
        """Return the training and validation rows, less what their neighbours can predict.

        A split then gains nothing from a smooth random field, only from a change in the mapping.
        """
        cleared = replace(rows, target=self._without_field(rows))
        n_train = len(self.effect.train_rows)
        return cleared.take(slice(n_train)), cleared.take(slice(n_train, None))

    def _limit_reach(self, rows: Samples) -> None:
        train, val = self._cleared(rows)
        gained = gains(self.setup, val, self._root(val), self._branches(val))
        self.reach = Reach.validated(self.setup, train, val, gained, tested=True)

    def _root(self, samples: Samples) -> np.ndarray:
        return self.setup.forward(self.networks[0], samples.features)

    def _branches(self, samples: Samples) -> np.ndarray:
        assert self.tree
        regions = self.tree.region_at(samples.coords)
        return self.tree.outputs(samples.features, regions, self.setup.forward)

    def _without_field(self, rows: Samples) -> np.ndarray:
        """Return the mean plus the decorrelated residuals, which are left in the target's scale."""
        mean = self.means(rows)[0]
        residuals = rows.target - mean - self.effect.located_trend()
        neighbours, weights = self.effect.decorrelation()
        innovations = (weights * residuals[neighbours]).sum(axis=1) / weights[:, 0]
        return (mean + innovations).astype(np.float32)

    def _with_regions(self, prediction: Prediction, samples: Samples) -> Prediction:
        if self.tree is None:
            return prediction
        return replace(prediction, partition=self.tree.region_at(samples.coords) + 1)
