"""NN-GLS (Zhan and Datta): a network trained on residuals that an NNGP has decorrelated."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from stargeo.core.samples import Samples
from stargeo.methods.committee import Committee, networks_from
from stargeo.methods.interface import State
from stargeo.methods.kriged import FOLDS, needs_folds
from stargeo.methods.residual_kriging import ResidualKriging
from stargeo.models.building import weights_of
from stargeo.training import Examples, Gls, History, Job, TrainingSettings, train_networks

# A restart is kept unless it loses by this much: new networks differ, so they average better.
CLEAR_GAIN = 0.02
RESTART_EPOCHS = 4600  # over the square root of the rows: 60 for 6,000 rows, 6 for 600,000
REFIT_LENGTH = 1.5  # times the epochs that validated best: more rows and an average bear more


@dataclass(frozen=True)
class Recipe:
    """A way to train the mean function."""

    start: nn.Module | None  # None starts from new weights
    settings: TrainingSettings
    epochs: int = 0  # to train for when no rows are left to stop by

    @property
    def fine_tunes(self) -> bool:
        return self.start is not None


@dataclass
class NnGls(ResidualKriging):
    """Starts from residual kriging, then updates the network and the covariance in turn."""

    label = "NN-GLS"

    rounds: int
    restart_rate: float | None
    restart_decay: float
    refits: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.networks: list[nn.Module] = []  # the mean function is their average
        self._recipe: Recipe | None = None  # the one that validated best

    def fit(self, train: Samples, val: Samples) -> None:
        if not (self.base and self.neighbours):
            return super().fit(train, val)
        rows = self.fit_plain(train, val)
        self.networks = [self.base.network]
        for turn in range(1, self.rounds + 1):
            self._recipe = self._update_network(rows, turn)
            # This also sets the intercept, which the GLS loss barely constrains.
            self.effect.fit(rows.target - self.means(rows)[0], keep_form=turn < self.rounds)
        self.finish(train, val, rows)

    def finish(self, train: Samples, val: Samples, rows: Samples) -> None:
        """With the way to train chosen, calibrate, and let the validation rows train too."""
        if needs_folds(train, val):
            self.networks = []
            return self.cross_fit(train, val, max(FOLDS, self.refits))
        self.condition(rows)
        if self.refits:
            self._refit(rows)
            self.effect.recondition(rows.target, *self.means(rows))

    def fit_folds(self, rows: Samples, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        plain, _ = super().fit_folds(rows, folds)
        if not (recipe := self._recipe):
            return plain, None
        effect, [first] = self.effect, self.committees

        def examples(train: np.ndarray, val: np.ndarray) -> tuple[Examples, Examples]:
            neighbours, weights, train, val = effect.decorrelation_among(train, val)
            loss = Gls(self.detrended(rows), neighbours, weights)
            return Examples(rows.features, loss, train), Examples(rows.features, loss, val)

        for _ in range(self.rounds):
            networks = [
                self.new_network(fold) if recipe.start is None else deepcopy(network)
                for fold, network in enumerate(self.committees[-1].networks)
            ]
            how = recipe.settings, recipe.fine_tunes
            gls = Committee.train(self.setup, networks, rows, folds, examples, *how)
            gls.shrink(*effect.slope(rows.target, gls.unseen(rows, folds)))
            self.committees, mean = [first, gls], gls.unseen(rows, folds)
            effect.fit(rows.target - mean)
        return mean, plain

    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        if not self.networks:
            return super().means(samples)
        outputs = [self.setup.forward(each, samples.features) for each in self.networks]
        return np.mean(outputs, axis=0)[:, 0], self.plain(samples)

    def state(self) -> State:
        return {**super().state(), "networks": [weights_of(each) for each in self.networks]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.networks = networks_from(self.setup, state["networks"])

    def _update_network(self, rows: Samples, turn: int) -> Recipe:
        """Train in each way, keep the network that validates best, and return how it was made."""
        training, (train, val) = self.setup.training, self.gls_examples(rows)
        recipes = [Recipe(self.networks[0], training)]
        if self.restart_rate:
            # The plain fit has learnt some of the spatial effect, which is hard to unlearn. Large
            # steps from a new start find a smoother function, if the model can bear them.
            epochs = math.ceil(RESTART_EPOCHS / math.sqrt(len(train.rows)))
            bold = replace(
                training,
                learning_rate=self.restart_rate,
                weight_decay=self.restart_decay,
                epochs=training.epochs or epochs,
                patience=3 * training.patience,
            )
            recipes.append(Recipe(None, bold))
        label = f"{self.label} round {turn}"
        tried: list[tuple[History, nn.Module, Recipe]] = []
        for recipe in recipes:
            network = self._starting_network(recipe, 0)
            job = Job(network, train, val, self.setup.seed + turn, recipe.fine_tunes)
            [curve] = train_networks([job], recipe.settings, label)
            tried.append((curve, job.network, recipe))
        is_clear = min(tried[0][0].val_loss) < (1 - CLEAR_GAIN) * min(tried[-1][0].val_loss)
        curve, network, recipe = tried[0 if is_clear else -1]
        self.curves[label], self.networks = curve, [network]
        epochs = math.ceil(REFIT_LENGTH * curve.epoch[np.argmin(curve.val_loss)])
        return replace(recipe, epochs=min(epochs, training.epochs or epochs))

    def _refit(self, rows: Samples) -> None:
        recipe = self._recipe
        assert recipe
        train, val = self.gls_examples(rows)
        both = replace(train, rows=np.concatenate([train.rows, val.rows]))
        self.networks = [self._starting_network(recipe, k) for k in range(self.refits)]
        jobs = [
            Job(network, both, None, self.setup.seed + number, recipe.fine_tunes)
            for number, network in enumerate(self.networks)
        ]
        settings = replace(recipe.settings, epochs=recipe.epochs, patience=0)
        train_networks(jobs, settings, f"{self.label} refit")

    def _starting_network(self, recipe: Recipe, number: int) -> nn.Module:
        return self.new_network(number) if recipe.start is None else deepcopy(recipe.start)
