"""Weak priors on a covariance. They hold a few rows in check, and many rows outvote them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stargeo.gp.covariance import Covariance
from stargeo.gp.nngp import Nngp, Score

STRETCH_SD = 0.5  # of the log of an anisotropy ratio
LONGEST_RANGE = 0.5  # as a share of the extent
RANGE_SD = 1.0  # of the log of a range, beyond those that the sites can show
NUGGET_CENTRE, NUGGET_SD = -1.0, 2.0  # of the log of the nugget over the sill


@dataclass(frozen=True)
class Prior:
    """Normal on the log scale, and flat over the ranges from the sites' spacing to their extent."""

    shortest_range: float

    @classmethod
    def of(cls, nngp: Nngp) -> Self:
        """Return the prior for these sites, whose extent is about 1."""
        gaps = nngp.distances(nngp.neighbours[:, 0]) if nngp.neighbours.size else np.zeros(0)
        return cls(min(float(np.median(gaps)) / 2, LONGEST_RANGE) if len(gaps) else LONGEST_RANGE)

    def added_to(self, score: Score, step: float = 1e-5) -> Score:
        """Turn a likelihood into a posterior."""
        covariance = score.covariance
        centre, surprises = covariance.parameters(), self._surprises(covariance)
        moved = [covariance.with_parameters(centre + move) for move in step * np.eye(len(centre))]
        slopes = np.array([self._surprises(each) - surprises for each in moved]) / step
        return replace(
            score,
            log_likelihood=score.log_likelihood - surprises @ surprises / 2,
            gradient=score.gradient - slopes @ surprises,
            information=score.information + slopes @ slopes.T,
        )

    def _surprises(self, covariance: Covariance) -> np.ndarray:
        """Return by how many standard deviations the covariance is unusual, in each respect."""
        if not covariance.terms:
            return np.zeros(0)
        found = [(math.log(covariance.nugget / covariance.sill) - NUGGET_CENTRE) / NUGGET_SD]
        for term in covariance.terms:
            usual = min(max(term.range, self.shortest_range), LONGEST_RANGE)
            found.append(math.log(term.range / usual) / RANGE_SD)
            found += [part / STRETCH_SD for part in term.stretch or ()]
        return np.array(found)
