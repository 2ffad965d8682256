"""Predictions and intervals from a mean function plus kriging, calibrated on held-out rows.

Everywhere here, `means` is (rows, 2, members): the GLS mean function, then the plain one. On few
rows each is a committee with a member for each fold, and otherwise it has one member.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from stargeo.gp.blend import Blend, Checks, Estimate
from stargeo.gp.covariance import Covariance
from stargeo.gp.folds import equal_blocks
from stargeo.gp.kriging import KrigedValues, Rehearsal, Sites

VAL_FOLDS = 4
ROWS_FOR_A_FOLD = 4000  # of the other folds: enough for the weights of a held-out estimate


@dataclass(frozen=True)
class Observations:
    """Labelled rows."""

    points: np.ndarray
    target: np.ndarray
    means: np.ndarray  # (rows, 2): where there is a committee, its member that did not see the row
    groups: np.ndarray | None

    @property
    def residuals(self) -> np.ndarray:
        return self.target[:, None] - self.means

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the chosen rows."""
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    def sites(self) -> Sites:
        """Return the residuals, ready to krige."""
        return Sites.from_rows(self.points, self.residuals)

    def checks(self, kriged: KrigedValues) -> Checks:
        """Return these rows as evidence, given what other rows said of them."""
        return Checks(self.target, self.means, kriged, equal_blocks(self.points, self.groups))


@dataclass
class Predictor:
    """The sites' columns are the two residuals, then any committee's share in each fold."""

    covariance: Covariance
    count: int  # of kriging neighbours
    sites: Sites
    blend: Blend

    @classmethod
    def validated(
        cls,
        covariance: Covariance,
        count: int | None,
        rows: Observations,
        n_train: int,
        doubt: float,
    ) -> tuple[Self, Estimate, Estimate]:
        """Calibrate on the rows after the first `n_train`, then condition on all rows.

        Also return two estimates of those validation rows from the training rows alone. The first
        is by the fitted blend. In the second, each quarter of them takes its neighbours, weights
        and scale from the other three.
        """
        train, val = rows.take(slice(n_train)), rows.take(slice(n_train, None))
        folds = np.zeros(len(val.target), np.int64)
        rehearsal = Rehearsal(covariance, [train.sites()], folds, val.points, val.residuals[:, 0])
        chosen = rehearsal.enough() if count is None else count
        checks = val.checks(rehearsal.krige(chosen))
        fitted = cls(covariance, chosen, rows.sites(), Blend.fit(covariance, checks, doubt))

        held_out, folds = np.empty((3, len(folds))), checks.blocks % VAL_FOLDS
        for fold in np.unique(folds):
            own, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            others = others[:: len(others) // ROWS_FOR_A_FOLD + 1]
            seen, unseen = checks.take(others), checks.take(own)
            if count is None and (theirs := rehearsal.enough(folds != fold)) != chosen:
                seen = replace(seen, kriged=rehearsal.krige(theirs, others))
                unseen = replace(unseen, kriged=rehearsal.krige(theirs, own))
            estimate = Blend.fit(covariance, seen, doubt).estimate(unseen.means, unseen.kriged)
            held_out[:, own] = estimate.value, estimate.mean, estimate.sd
        return fitted, fitted.blend.estimate(checks.means, checks.kriged), Estimate(*held_out)

    @classmethod
    def cross_validated(
        cls,
        covariance: Covariance,
        count: int | None,
        rows: Observations,
        folds: np.ndarray,
        doubt: float,
        freedom: int,
    ) -> tuple[Self, Estimate]:
        """Calibrate on every row, with each fold kriged from the others. Also return that."""
        numbers = np.arange(folds.max() + 1)
        others = [rows.take(folds != fold).sites() for fold in numbers]
        rehearsal = Rehearsal(covariance, others, folds, rows.points, rows.residuals[:, 0])
        count = rehearsal.enough() if count is None else count
        checks = rows.checks(rehearsal.krige(count))
        blend = Blend.fit(covariance, checks, doubt, freedom)
        columns = np.column_stack([rows.residuals, folds[:, None] == numbers])
        fitted = cls(covariance, count, Sites.from_rows(rows.points, columns), blend)
        return fitted, blend.estimate(checks.means, checks.kriged)

    def improve(self, rows: Observations) -> None:
        """Take a GLS mean that has learnt from the validation rows too."""
        self.sites, self.blend = rows.sites(), self.blend.favouring_gls()

    def predict(self, points: np.ndarray, means: np.ndarray) -> Estimate:
        """Return the estimate for new rows."""
        kriged, average = self.sites.krige(self.covariance, points, self.count), means.mean(axis=2)
        residuals, by_fold = kriged.values[:, :2], kriged.values[:, 2:]
        if means.shape[2] > 1:
            # A site's residual is added to the member that left it, as in the jackknife+. The
            # other members have learnt some of that residual, and would count it twice.
            residuals = residuals + np.einsum("rf,rmf->rm", by_fold, means - average[..., None])
        return self.blend.estimate(average, replace(kriged, values=residuals))

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""
        terms = [
            {**asdict(term), "stretch": term.stretch and list(term.stretch)}
            for term in self.covariance.terms
        ]
        return {
            "covariance": {"terms": terms, "nugget": self.covariance.nugget},
            "count": self.count,
            "sites": [self.sites.points, self.sites.values, self.sites.counts],
            **self.blend.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        covariance, sites = Covariance.from_state(state["covariance"]), Sites(*state["sites"])
        return cls(covariance, state["count"], sites, Blend.from_state(state))
