"""STAR-M: STAR-H's branches, mixed by a moderator that sees features and never the location."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from stargeo.core.samples import Samples
from stargeo.learners import Lesson, teach
from stargeo.learners.network import Network
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.star_h import StarH
from stargeo.models.branches import layers_of
from stargeo.models.building import seeded
from stargeo.models.layers import Snapshot
from stargeo.models.networks import moderator
from stargeo.training import Examples, Mixture

MOST_BRANCH_VALUES = 1 << 27  # rows x branches x outputs that are kept for training
CHUNK = 8192
LOGIT_SPAN = 10.0


@dataclass
class StarM(TreeSettings, Method):
    """Eq. 10, on the branches' logits or, for regression, on their values."""

    label = "STAR-M"
    needs_features = True

    moderator_width: int

    def __post_init__(self) -> None:
        self.star_h = StarH(self.setup, **self.tree_settings())
        self.carried = False  # to a region where the learned borders mean nothing

    @property
    def tree(self) -> RegionTree:
        """The frozen branches."""
        return self.star_h.tree

    def fit(self, train: Samples, val: Samples) -> None:
        self.setup.fit_stage(self.star_h, train, val)
        self.moderator = self._new_moderator()
        if not self._is_refitted_base:
            self._train_moderator(train, val)

    def adapt(self, train: Samples, val: Samples) -> None:
        self.carried = True
        if len(train):
            self._train_moderator(train, val)

    def weights(self, samples: Samples) -> np.ndarray:
        """Return the moderator's (rows, branches, outputs)."""
        weights = self.moderator.predict(samples.features)
        return weights.reshape(len(samples), -1, self.setup.n_outputs)

    def predict(self, samples: Samples) -> Prediction:
        chunks = samples.chunks(CHUNK)
        mixed = [np.einsum("rbo,rbo->ro", self.weights(c), self._branch_outputs(c)) for c in chunks]
        regions = None if self.carried else self.tree.region_at(samples.coords) + 1
        return Prediction(np.concatenate(mixed), partition=regions)

    def held_out(self, val: Samples) -> Prediction:
        is_base = self._is_refitted_base and not self.carried
        return self.star_h.held_out(val) if is_base else self.predict(val)

    def stages(self) -> list[Method]:
        return [self] if self.carried else [*self.star_h.stages(), self]

    def summary(self) -> State:
        return {"n_partitions": len(self.tree.leaves)}

    def state(self) -> State:
        own = {"moderator": self.moderator.state(), "carried": self.carried}
        return self.star_h.state() | own

    def restore(self, state: State) -> None:
        self.star_h.restore(state)
        self.moderator, self.carried = self._new_moderator(), state["carried"]
        self.moderator.restore(state["moderator"])

    @property
    def _is_refitted_base(self) -> bool:
        """Whether the only branch has learnt from every label, leaving none to moderate it by."""
        return len(self.tree.leaves) == 1 and self.star_h.base.refitted is not None

    def _new_moderator(self) -> Network:
        setup, root = self.setup, self.tree.root
        # It sees what the branches see: one date only, if they are snapshot networks.
        layers = layers_of(root.module) if isinstance(root, Network) else []
        entry = [layer for layer in layers[:1] if isinstance(layer, Snapshot)]
        sizes = setup.n_features, 1 if entry else setup.n_steps, len(self.tree.leaves)
        with seeded(setup.seed):
            weigher = moderator(*sizes, setup.n_outputs, self.moderator_width)
        return Network(nn.Sequential(*entry, *weigher), setup.training)

    def _train_moderator(self, train: Samples, val: Samples) -> None:
        checks = self._examples(val, MOST_BRANCH_VALUES // 8) if len(val) else None
        learning = self._examples(train, MOST_BRANCH_VALUES)
        # A new moderator gives the branches' plain average, which is a fair answer already.
        lesson = Lesson(self.moderator, learning, checks, self.setup.seed, fine_tunes=True)
        [self.curves["moderator"]] = teach([lesson], self.setup.training, "moderator")

    def _examples(self, samples: Samples, most_values: int) -> Examples:
        shape = len(self.tree.leaves), self.setup.n_outputs
        most = most_values // (shape[0] * shape[1] + samples.features[0].size // 2)
        if len(samples) > most:
            chosen = np.random.default_rng(self.setup.seed).choice(
                len(samples), most, replace=False
            )
            samples = samples.take(np.sort(chosen))
        branches = np.empty((len(samples), *shape), np.float32)
        for index, chunk in enumerate(samples.chunks(CHUNK)):
            branches[index * CHUNK : (index + 1) * CHUNK] = self._branch_outputs(chunk)
        loss = Mixture(branches, self.setup.likelihood.loss(samples.target))
        return Examples(samples.features, loss, np.arange(len(samples)))

    def _branch_outputs(self, samples: Samples) -> np.ndarray:
        if self._is_refitted_base:
            outputs = self.star_h.base.outputs(samples)[:, None]
        else:
            outputs = self.tree.all_outputs(samples.features)
        if self.setup.task == "classification":
            # Logits are measured from the largest one and clipped, or a branch that never saw a
            # class would veto it in any mixture.
            logits = torch.from_numpy(outputs)
            logits.sub_(logits.amax(dim=2, keepdim=True) - LOGIT_SPAN / 2)
            logits.clamp_(min=-LOGIT_SPAN / 2)
        return outputs
