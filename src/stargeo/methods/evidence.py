"""Comparing two fits on validation rows, of which a whole polygon or site counts once."""

import numpy as np
import pandas as pd

from stargeo.core.samples import Samples
from stargeo.methods.interface import Setup
from stargeo.partition.significance import block_test, blocks_by_side

ROWS_PER_GROUP = 3  # From this mean size on, the groups and not the rows limit what is known.
AMPLE_GROUPS = 100  # validation groups, from which their loss can be trusted to stop a fit
FEWEST_GROUPS = 10  # Fewer can all favour one fit by luck, or by where they were drawn.
STOPPING_ALPHA = 0.05
PURE = 0.9  # share of the rows that have the main class of their group


def is_clustered(samples: Samples) -> bool:
    """Return whether the rows come many to a polygon or site."""
    return len(samples) >= ROWS_PER_GROUP * samples.n_groups > 0


def has_few_polygons(setup: Setup, train: Samples, val: Samples) -> bool:
    """Return whether a classifier is validated on too few polygons to be stopped by them.

    One odd polygon among a few makes the cross-entropy rise from the first steps, long before
    the classes are learnt.
    """
    if setup.task != "classification" or train.groups is None or val.groups is None:
        return False
    if not 0 < val.n_groups < AMPLE_GROUPS or np.isin(val.groups, train.groups).mean() > 0.5:
        return False
    # Mixed classes at a site are label noise, which a fit without early stopping would learn.
    return copies_labels(train)


def copies_labels(samples: Samples) -> bool:
    """Return whether the rows come many to a polygon or site, and nearly all share its label."""
    if not is_clustered(samples):
        return False
    sizes = pd.DataFrame({"group": samples.groups, "label": samples.target}).value_counts()
    return bool(sizes.groupby("group").max().sum() >= PURE * len(samples))


def stops_clearly_better(
    setup: Setup, val: Samples, stopped: np.ndarray, steady: np.ndarray
) -> bool:
    """Return whether a fit that was stopped early beats one that ran its course, beyond doubt."""
    return is_clear(setup, val, gains(setup, val, steady, stopped), STOPPING_ALPHA)


def gains(setup: Setup, val: Samples, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return how much lower each row's squared error is with the outputs `after`.

    For classes it is the error of the probabilities, which no confident mistake can blow up.
    """
    errors = (setup.likelihood.squared_errors(outputs, val.target) for outputs in (before, after))
    return next(errors).astype(np.float64) - next(errors)


def is_clear(setup: Setup, val: Samples, row_gains: np.ndarray, alpha: float) -> bool:
    """Return whether enough groups show a gain that is significant at level `alpha`."""
    return val.n_groups >= FEWEST_GROUPS and chance_of(setup, val, row_gains) < alpha


def chance_of(setup: Setup, val: Samples, row_gains: np.ndarray) -> float:
    """Return the p-value of the gains, over blocks of whole groups."""
    points, side = setup.space.planar(val.coords), np.ones(len(val), bool)
    return block_test(row_gains, blocks_by_side(points, side, val.groups)).p
