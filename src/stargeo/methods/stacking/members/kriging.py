"""Universal kriging of values, and indicator kriging of classes, from the nearest sites."""

from dataclasses import asdict

import numpy as np

from stargeo.core.samples import Samples
from stargeo.gp.covariance import Covariance
from stargeo.gp.estimation import Family, choose
from stargeo.gp.folds import deal, sites_of
from stargeo.gp.kriging import Sites
from stargeo.gp.nngp import Nngp
from stargeo.learners import Lesson, teach
from stargeo.learners.linear import Linear
from stargeo.learners.objective import flattened
from stargeo.methods.interface import State
from stargeo.methods.stacking.folds import Fold, Plan
from stargeo.methods.stacking.member import Member, Place, logits_of
from stargeo.training import Examples, Gls

NEIGHBOURS = 15  # in the likelihood
ROWS_FOR_THE_COVARIANCE, ROWS_FOR_THE_MEAN = 100_000, 20_000
MOST_SLOPES = 1000
INNER_FOLDS = 10
SPARE_SHARE = 0.05


class Kriging(Member):
    """The mean is a ridge regression on the features, by GLS."""

    label, prior = "kriging", 0.6
    place: Place = "fades"
    family, n_sites = Family(), 40

    def seconds(self, rows: Samples, plan: Plan) -> float:
        return 0.2 + 1.5e-5 * plan.sizes.sum()

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        self._points = self.ground.points(rows)
        if rows.groups is not None:
            self._points = self._points[sites_of(self._points, rows.target, rows.groups)]
        self._within: dict[int, np.ndarray] = {}
        # A few parameters learn next to nothing of any one row, so all folds share them.
        seen = (plan.whole if plan.cross_fits else plan.near[0]).train
        seen = seen[:: len(seen) // ROWS_FOR_THE_COVARIANCE + 1]
        _, residuals = self._fit_mean(seen, None)
        varied = residuals[:, residuals.var(axis=0).argmax()]
        nngp = Nngp.build(self._points[seen], NEIGHBOURS).without_copies(varied)
        self.covariance = choose(nngp, varied, self.family)

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        return [self._krige(*self._fit(fold), self.rows.take(fold.held)) for fold in folds]

    def within(self, fold: Fold) -> np.ndarray:
        if fold.number not in self._within:
            train, points = self.rows.take(fold.train), self._points[fold.train]
            coefficients, residuals = self._fit_mean(fold.train, self.covariance)
            groups = train.groups if train.n_groups > 1 else None
            parts, outputs = deal(points, groups, INNER_FOLDS, False), np.empty((len(train), 2))
            for part in (parts == number for number in np.unique(parts)):
                sites = Sites.from_rows(points[~part], residuals[~part])
                outputs[part] = self._krige(coefficients, sites, train.take(part))
            self._within[fold.number] = outputs
        return self._within[fold.number]

    def finish(self) -> None:
        self.coefficients, self.sites = self._fit(self.plan.whole)

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return self._krige(self.coefficients, self.sites, samples)

    def state(self) -> State:
        sites = [self.sites.points, self.sites.values, self.sites.counts]
        fitted = {"covariance": asdict(self.covariance), "coefficients": self.coefficients}
        return fitted | {"sites": sites}

    def restore(self, state: State) -> None:
        self.covariance = Covariance.from_state(state["covariance"])
        self.coefficients, self.sites = state["coefficients"], Sites(*state["sites"])

    def _fit(self, fold: Fold) -> tuple[np.ndarray, Sites]:
        coefficients, residuals = self._fit_mean(fold.train, self.covariance)
        sites = Sites.from_rows(self._points[fold.train], residuals)
        if self.ground.has_classes:  # A column for each class makes up most of the saved model.
            sites.values = sites.values.astype(np.float32)
        return coefficients, sites

    def _fit_mean(
        self, rows: np.ndarray, covariance: Covariance | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercept and any slopes, and the rows' residuals."""
        setup, train = self.setup, self.rows.take(rows)
        coefficients = np.array([[train.target.mean(dtype=float)]])
        if 0 < self.ground.n_columns <= MOST_SLOPES:
            spread = slice(None, None, len(rows) // ROWS_FOR_THE_MEAN + 1)
            some = train.take(spread)
            examples = setup.examples(some)
            if covariance:
                nngp = Nngp.build(self._points[rows[spread]], NEIGHBOURS)
                loss = Gls(some.target, *nngp.factor(covariance))
                examples = Examples(some.features, loss, examples.rows)
            linear = Linear(setup.n_features, setup.n_steps, setup.likelihood)
            teach([Lesson(linear, examples, None, setup.seed)], setup.training, self.label)
            coefficients = linear.coefficients
        return coefficients, train.target[:, None] - _mean(coefficients, train)

    def _krige(self, coefficients: np.ndarray, sites: Sites, samples: Samples) -> np.ndarray:
        kriged = sites.krige(self.covariance, self.ground.points(samples), self.n_sites)
        values = _mean(coefficients, samples) + kriged.values
        return np.column_stack([values, np.sqrt(kriged.variance)])


class IndicatorKriging(Kriging):
    """It sees place alone. All classes have the covariance of the one that varies most."""

    place, prior = "needs labels near", 0.2
    family, n_sites = Family("exponential", anisotropy=False, terms=1), 15

    def seconds(self, rows: Samples, plan: Plan) -> float:
        return super().seconds(rows, plan) / 8

    def _fit_mean(
        self, rows: np.ndarray, covariance: Covariance | None
    ) -> tuple[np.ndarray, np.ndarray]:
        indicators = np.eye(self.setup.n_outputs, dtype=np.float32)[self.rows.target[rows]]
        shares = indicators.mean(axis=0, keepdims=True)
        indicators -= shares
        return shares, indicators

    def _krige(self, coefficients: np.ndarray, sites: Sites, samples: Samples) -> np.ndarray:
        shares = super()._krige(coefficients, sites, samples)[:, :-1]
        return logits_of(shares.astype(np.float32), SPARE_SHARE)


def _mean(coefficients: np.ndarray, samples: Samples) -> np.ndarray:
    return (
        coefficients[0] + flattened(samples.features)[:, : len(coefficients) - 1] @ coefficients[1:]
    )
