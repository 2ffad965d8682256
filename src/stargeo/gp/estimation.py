"""The most probable parameters of a covariance, and the choice of its form.

The bounds and starting values suit points whose extent is about 1.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from stargeo.gp.covariance import KINDS, Covariance, Term
from stargeo.gp.nngp import Nngp, Score
from stargeo.gp.priors import Prior

MOST_STEPS = 50
LONGEST_STEP = 1.5  # in any parameter, on the log scale
RANGES = (1e-8, 3.0)  # a range far beyond the data's extent cannot be told from the variance
LEAST_SHARE = 1e-8  # of the total variance, for any part: it keeps the matrices invertible
MOST_STRETCH = 3.0
MOST_TERMS = 3
CLEAR_GAIN = 3.0  # standard errors
ROWS_TO_CHOOSE = 20_000
# The prior log odds against a kind that is smoother than the exponential: real fields are rough.
SMOOTH_COST = 3.0
ROWS_TO_TELL_KINDS = 5000  # So many outvote that prior.


@dataclass(frozen=True)
class Family:
    """The forms of covariance to choose among. None leaves the choice to the data."""

    kind: str | None = None
    anisotropy: bool | None = None
    terms: int | None = None


def maximise(
    nngp: Nngp,
    values: np.ndarray,
    start: Covariance,
    tolerance: float = 1e-3,
    prior: Prior | None = None,
) -> Score:
    """Climb by Fisher scoring, in a trust region, until a step gains less than `tolerance`."""

    def score(covariance: Covariance) -> Score:
        likelihood = nngp.score(covariance, values)
        return prior.added_to(likelihood) if prior else likelihood

    best, radius = score(start), LONGEST_STEP
    for _ in range(MOST_STEPS):
        step = _step(best, radius)
        if step @ best.gradient < tolerance:
            break
        moved = best.covariance.with_parameters(best.covariance.parameters() + step)
        trial = score(moved)
        gain = trial.log_likelihood - best.log_likelihood
        as_expected = gain > 0.1 * step @ best.gradient
        radius = min(2 * radius, LONGEST_STEP) if as_expected else np.abs(step).max() / 3
        if gain > 0:
            best = trial
    return best


def choose(nngp: Nngp, values: np.ndarray, family: Family) -> Covariance:
    """Grow the covariance a step at a time, keeping the steps that improve the BIC."""
    nngp = nngp.thinned(ROWS_TO_CHOOSE)
    prior = Prior.of(nngp)
    kinds = [family.kind] if family.kind else list(KINDS)
    stretch = (0.0, 0.0) if family.anisotropy else None

    def merit(score: Score) -> float:
        return score.log_likelihood - len(score.gradient) * math.log(len(nngp.rows)) / 2

    def best_of(starts: list[Covariance], *others: Score) -> Score:
        return max([*others, *(maximise(nngp, values, s, 0.1, prior) for s in starts)], key=merit)

    def with_anisotropy(best: Score) -> Score:
        for index in range(len(best.covariance.terms) if family.anisotropy is None else 0):
            terms = list(best.covariance.terms)
            if not terms[index].stretch:
                terms[index] = replace(terms[index], stretch=(0.0, 0.0))
                stretched = best_of([replace(best.covariance, terms=tuple(terms))], best)
                if stretched is not best and _gains_clearly(nngp, values, stretched, best):
                    best = stretched
        return best

    reach = _starting_range(nngp)
    best = best_of([Covariance((Term(kind, 1.0, reach, stretch),), 0.3) for kind in kinds])
    best = with_anisotropy(best)
    for n_terms in range(2, (family.terms or MOST_TERMS) + 1):
        *others, last = best.covariance.terms
        # Only the shortest range can tell the kinds apart.
        shorter_kinds = [last.kind] if others else kinds
        splits = [_split(last, kind, kinds[0], stretch) for kind in shorter_kinds]
        starts = [replace(best.covariance, terms=(*others, *pair)) for pair in splits]
        best = best_of(starts) if family.terms else best_of(starts, best)
        if len(best.covariance.terms) < n_terms:
            break
        best = with_anisotropy(best)
    terms = best.covariance.terms
    n_smooth = sum(term.kind != "exponential" for term in terms)
    if n_smooth and not family.kind and len(nngp.rows) < ROWS_TO_TELL_KINDS:
        # This comes last, as a rough term would take on a direction to make up for its kind.
        rough_terms = tuple(replace(term, kind="exponential") for term in terms)
        rough = best_of([replace(best.covariance, terms=rough_terms)])
        if merit(rough) > merit(best) - SMOOTH_COST * n_smooth:
            best = rough
    return best.covariance


def _gains_clearly(nngp: Nngp, values: np.ndarray, new: Score, old: Score) -> bool:
    """Say whether the gain in likelihood is spread over many rows, as in Vuong's test.

    In skewed data, two high values that happen to lie in a line can buy a direction for the map.
    """
    gains = nngp.log_factors(new.covariance, values) - nngp.log_factors(old.covariance, values)
    return bool(gains.mean() > CLEAR_GAIN * gains.std() / math.sqrt(len(gains)))


def _starting_range(nngp: Nngp) -> float:
    """Return twice the usual distance from a point to one of its neighbours."""
    distances = nngp.distances(nngp.neighbours.max(axis=1))
    return float(np.median(distances)) * 2 if len(distances) else 1.0


def _split(
    term: Term, shorter_kind: str, longer_kind: str, stretch: tuple[float, float] | None
) -> tuple[Term, Term]:
    """Return a term of shorter range, and one of longer range with the given stretch."""
    shorter = replace(term, kind=shorter_kind, variance=term.variance / 4, range=term.range / 4)
    return shorter, Term(longer_kind, term.variance, min(3 * term.range, RANGES[1]), stretch)


def _step(score: Score, radius: float) -> np.ndarray:
    """Return the scoring step, damped until it is within the radius, and kept within bounds."""
    now = score.covariance.parameters()
    low, high = _bounds(score.covariance).T
    stuck = ((now < low + 0.01) & (score.gradient < 0)) | (
        (now > high - 0.01) & (score.gradient > 0)
    )
    curvatures, axes = np.linalg.eigh(score.information[np.ix_(~stuck, ~stuck)])
    slopes = axes.T @ score.gradient[~stuck]
    step = np.zeros(len(now))
    for damping in 1e-6 * 2.0 ** np.arange(80):
        step[~stuck] = axes @ (slopes / (np.abs(curvatures) + damping))
        if np.abs(step).max() <= radius:
            break
    return np.clip(now + step, low, high) - now


def _bounds(covariance: Covariance) -> np.ndarray:
    variance = (math.log(LEAST_SHARE * (covariance.sill + covariance.nugget)), math.inf)
    bounds = [variance]
    for term in covariance.terms:
        bounds += [variance, (math.log(RANGES[0]), math.log(RANGES[1]))]
        bounds += [(-MOST_STRETCH, MOST_STRETCH)] * len(term.stretch or ())
    return np.array(bounds)
