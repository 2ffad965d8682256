"""MAML: weights from which a few gradient steps fit any part of the area, or a new one."""

import copy
import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.learners.network import Network
from stargeo.methods.base import Base
from stargeo.methods.evidence import gains
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Reach
from stargeo.methods.zones import Zones
from stargeo.training import History
from stargeo.training.meta_learning import Batch, MetaLearner

INNER_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)  # tried when none is set
USUAL_META_STEPS, MOST_META_STEPS = 200, 5000
CHECK_EVERY = 25  # meta-steps
RATE_DROP, MOST_DROPS = 0.2, 2
MOST_CHECKED = 512  # validation rows of a task
MOST_SUPPORT = 8192  # rows in the inner steps that give a final network
FEWEST_ROWS = 8  # in a task
LONGEST_GRADIENT = 1.0  # Second derivatives of deep, narrow networks spike now and then.


@dataclass
class Maml(Method):
    """Meta-trains from the fitted base network, on tasks that are clusters of locations.

    In its own area each task's adapted weights predict that task's zone, near the labels.
    """

    label = "MAML"
    needs_features = True

    n_tasks: int
    second_order: bool
    inner_steps: int
    inner_rate: float | None
    shots: int
    meta_steps: int | None
    meta_batch: int
    meta_rate: float

    def __post_init__(self) -> None:
        self.base = Base(self.setup)
        self.shared = Base(self.setup)  # the meta-learned weights, or after `adapt` the tuned ones
        if not isinstance(self.base.learner, Network):
            raise StargeoError("MAML takes gradient steps, so it needs a network: use model=dnn")
        self.zones = Zones(self.setup)
        self.rate = self.inner_rate or INNER_RATES[0]

    def fit(self, train: Samples, val: Samples) -> None:
        self.setup.fit_stage(self.base, train, val)
        self.shared.restore(self.base.state() | {"refitted": None})
        self.zones.make_clusters(train, min(self.n_tasks, max(len(train) // (4 * FEWEST_ROWS), 1)))
        tasks = {
            zone: rows
            for zone, rows in enumerate(self.zones.rows(train))
            if len(rows) >= min(FEWEST_ROWS, len(train))
        }
        random = np.random.default_rng(self.setup.seed)
        meta = self._meta_learner()
        checks = self._checks(train, val, tasks, random)
        if self.inner_rate is None:
            self.rate = min(INNER_RATES, key=lambda r: _score(replace(meta, rate=r), checks))
            meta = replace(meta, rate=self.rate)
        self._meta_train(meta, train, list(tasks.values()), checks, random)
        self._module.load_state_dict(meta.network.state_dict())
        self.zones.learners = {
            zone: self._stepped(meta, train, rows) for zone, rows in tasks.items()
        }
        gained = gains(self.setup, val, self.base.unseen_outputs(val), self._adapted(val))
        self.reach = Reach.validated(self.setup, train, val, gained)

    def adapt(self, train: Samples, val: Samples) -> None:
        """Take the inner steps on a new region's rows, then fine-tune as the base model does."""
        self.base.adapt(train, val)
        self.zones, self.reach = Zones(self.setup), Reach(None)
        if len(train):
            self.shared.learner = self._stepped(
                self._meta_learner(), train, np.arange(len(train)), val
            )
            self.shared.adapt(train, val)
            self.curves[self.label] = self.shared.curves[self.shared.label]

    def predict(self, samples: Samples) -> Prediction:
        plain = self.base.outputs
        return Prediction(self.reach.blend(self.setup.space, samples, plain, self._adapted))

    def held_out(self, val: Samples) -> Prediction:
        plain = self.base.unseen_outputs
        return Prediction(self.reach.blend(self.setup.space, val, plain, self._adapted))

    def stages(self) -> list[Method]:
        return [self.base, self]

    def summary(self) -> State:
        return {"inner_rate": self.rate, "reach": self.reach.distance}

    def state(self) -> State:
        parts = {name: getattr(self, name).state() for name in ("base", "shared", "zones", "reach")}
        return parts | {"rate": self.rate}

    def restore(self, state: State) -> None:
        for name in ("base", "shared", "zones"):
            getattr(self, name).restore(state[name])
        self.rate, self.reach = state["rate"], Reach(**state["reach"])

    @property
    def _module(self) -> nn.Module:
        """The shared weights."""
        return cast(Network, self.shared.learner).module

    def _adapted(self, samples: Samples) -> np.ndarray:
        return self.zones.outputs(samples, self.shared.learner)

    def _meta_learner(self) -> MetaLearner:
        network = copy.deepcopy(self._module).to(self.setup.training.device).eval()
        return MetaLearner(network, self.setup.likelihood.torch_loss, self.inner_steps, self.rate)

    def _batch(self, samples: Samples, rows: np.ndarray) -> Batch:
        device = self.setup.training.device
        features, target = samples.features[rows], samples.target[rows]
        return torch.from_numpy(features).to(device), torch.from_numpy(target).to(device)

    def _checks(
        self,
        train: Samples,
        val: Samples,
        tasks: dict[int, np.ndarray],
        random: np.random.Generator,
    ) -> list[tuple[Batch, Batch]]:
        """Return fixed episodes, with training rows as support and validation rows as query."""
        val_rows = self.zones.rows(val)
        pairs = [(rows, val_rows[zone]) for zone, rows in tasks.items() if len(val_rows[zone])]
        return [
            (
                self._batch(train, _draw(support, self.shots, random)),
                self._batch(val, _draw(query, MOST_CHECKED, random)),
            )
            for support, query in pairs or [(np.arange(len(train)), np.arange(len(val)))]
        ]

    def _meta_train(
        self,
        meta: MetaLearner,
        train: Samples,
        tasks: list[np.ndarray],
        checks: list[tuple[Batch, Batch]],
        random: np.random.Generator,
    ) -> None:
        """Run the outer loop, and end with the weights that adapted best on validation rows."""
        network, n_steps = meta.network, self._budget(len(train))
        optimiser = torch.optim.Adam(meta.weights().values(), self.meta_rate, foreach=True)
        sizes = np.array([len(rows) for rows in tasks])
        best_score, best_weights = _score(meta, checks), copy.deepcopy(network.state_dict())
        curve = self.curves[self.label] = History()
        losses, n_drops = [], 0
        for step in tqdm(range(1, n_steps + 1), self.label, leave=False, disable=None):
            decay = RATE_DROP**n_drops * (1 + math.cos(math.pi * (step - 1) / n_steps)) / 2
            optimiser.param_groups[0]["lr"] = self.meta_rate * decay
            optimiser.zero_grad()
            for task in random.choice(len(tasks), self.meta_batch, p=sizes / sizes.sum()):
                halves = np.array_split(_draw(tasks[task], 2 * self.shots, random), 2)
                support, query = (self._batch(train, rows) for rows in halves)
                loss = meta.meta_loss(support, query, self.second_order)
                (loss / self.meta_batch).backward()
                losses.append(loss.detach())
            if not nn.utils.clip_grad_norm_(network.parameters(), LONGEST_GRADIENT).isfinite():
                optimiser.zero_grad()  # With no gradients the step changes nothing.
            optimiser.step()
            if step % CHECK_EVERY == 0 or step == n_steps:
                score, train_loss = _score(meta, checks), torch.stack(losses).mean().item()
                losses.clear()
                if math.isfinite(score + train_loss):
                    curve.epoch.append(step * self.meta_batch * 2 * self.shots / len(train))
                    curve.train_loss.append(train_loss)
                    curve.val_loss.append(score)
                if score < best_score:
                    best_score, best_weights = score, copy.deepcopy(network.state_dict())
                elif n_drops < MOST_DROPS:  # The rate is undoing what the base network learnt.
                    network.load_state_dict(best_weights)
                    n_drops += 1
        if not math.isfinite(best_score):
            raise StargeoError("the loss of MAML turned NaN: lower method.inner_rate")
        network.load_state_dict(best_weights)

    def _budget(self, n_rows: int) -> int:
        """Return the number of meta-steps. A pinned `training.epochs` applies to them too."""
        if self.meta_steps or not (epochs := self.setup.training.epochs):
            return self.meta_steps or USUAL_META_STEPS
        return min(math.ceil(epochs * n_rows / (2 * self.shots * self.meta_batch)), MOST_META_STEPS)

    def _stepped(
        self, meta: MetaLearner, samples: Samples, rows: np.ndarray, val: Samples | None = None
    ) -> Network:
        """Return the network after the inner steps, unless they do harm on `val`, else `rows`."""
        random = np.random.default_rng(self.setup.seed)
        support = self._batch(samples, _draw(rows, MOST_SUPPORT, random))
        weights = meta.adapted(support)
        network = copy.deepcopy(self._module)
        check = (
            self._batch(val, _draw(np.arange(len(val)), MOST_SUPPORT, random)) if val else support
        )
        with torch.no_grad():
            if meta.loss(weights, check) < meta.loss(meta.weights(), check):
                network.load_state_dict(weights, strict=False)
        return Network(network, self.setup.training)


def _draw(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return random.choice(rows, min(count, len(rows)), replace=False)


def _score(meta: MetaLearner, episodes: list[tuple[Batch, Batch]]) -> float:
    """Return the mean loss of the query rows after adaptation, or infinity if it diverged."""
    losses = [meta.meta_loss(support, query).item() for support, query in episodes]
    mean = float(np.average(losses, weights=[len(query[1]) for _, query in episodes]))
    return mean if math.isfinite(mean) else math.inf
