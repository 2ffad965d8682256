"""Spatial k-fold cross-validation, with blocks and a buffer suited to the data's correlation."""

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree

from stargeo.core.errors import Fact, StargeoError
from stargeo.core.ties import stretched
from stargeo.core.warp import Warp, filled_extent
from stargeo.data.dataset import Dataset
from stargeo.data.splits.draws import class_labels, group_by, group_centres, squares
from stargeo.data.splits.roles import Role, absent_classes, deal_groups, rarest_class, thinned
from stargeo.gp.variogram import Pairs

RANGES_PER_BLOCK = 3  # so that a buffer of one range leaves the middle of the blocks beside it
BLOCKS_PER_FOLD = 4  # at least, or a fold would be one corner of the map
MOST_BUFFERED = 0.5  # share of the rows outside a fold that a suggested buffer may take
LEAST_STRUCTURE = 0.1  # share of the variance that must depend on distance, for there to be a range
SAMPLE = 20_000  # rows
FEWEST_PAIRS = 240


def kfold(
    data: Dataset,
    folds: int,
    fold: int,
    size: float | None,
    buffer: float | None,
    val: float,
    keep: float,
    seed: int,
    column: str | None = None,
) -> np.ndarray:
    """Test on one fold of blocks or groups, and leave out the rows within `buffer` of its rows."""
    points, unit, labels = data.space.planar(data.coords), data.space.unit, class_labels(data)
    groups = group_by(data, column) if column else None
    reach, is_suggested = 0.0, buffer is None
    if groups is not None and size is None:
        blocks, kind = groups, f"groups in {column}"
    else:
        if size is None or buffer is None:
            reach = correlation_range(Warp.over(points)(points), data.target, labels is not None)
            data.notes["correlation range of the target"] = Fact(_length(reach, unit))
        centres = group_centres(data)
        size = size or _suggested_size(centres, reach, folds)
        blocks, kind = squares(centres, size), f"blocks of {_length(size, unit)}"
    fold_of = _deal_folds(blocks, labels, folds, seed)
    if buffer is None:
        buffer = reach and min(reach, _affordable_buffer(points, fold_of))
    short = ", less than that range, so as to leave rows to train on" if buffer < reach else ""
    data.notes[f"fold {fold} of {folds}"] = Fact(
        f"{kind}, and a buffer of {_length(buffer, unit)}{short}"
    )
    roles = np.where(fold_of == fold - 1, Role.TEST, Role.UNUSED).astype(np.uint8)
    rest = np.flatnonzero(roles != Role.TEST)
    if buffer:
        beyond = np.isinf(_gaps(points[roles == Role.TEST], points[rest], stretched(buffer)))
        if labels is not None and is_suggested:  # A class that it would take whole stays.
            beyond |= np.isin(labels[rest], absent_classes(labels[rest], beyond))
        rest = rest[beyond]
    parts = np.unique(blocks[rest], return_inverse=True)[1]
    what = "blocks beyond the buffer; lower split.buffer or split.size"
    roles[rest] = deal_groups(parts, None if labels is None else labels[rest], val, 0, seed, what)
    return thinned(roles, keep, seed)


def correlation_range(points: np.ndarray, target: np.ndarray, categorical: bool) -> float:
    """Return the distance at which the target's correlation has fallen by 95%, or 0 if none.

    An exponential model is fitted to the variogram; for classes, to the share of unlike pairs.
    """
    pairs = Pairs.among(points)
    pairs = pairs.within(pairs.distance.max())
    first, second = target[pairs.first], target[pairs.second]
    unlike = first != second if categorical else (first - second) ** 2
    if len(unlike) < FEWEST_PAIRS or not unlike.any():
        return 0.0
    edges, counts, (lag, height) = pairs.binned(pairs.distance, unlike / unlike.mean())
    # Every well filled bin counts alike, or the many far pairs would hide the rise.
    weight = np.sqrt(np.minimum(counts, len(points) / 4))
    fits = []
    for reach in np.geomspace(edges[0], edges[-1], 100):
        design = np.column_stack([np.ones(len(lag)), 1 - np.exp(-3 * lag / reach)])
        parts, misfit = nnls(design * weight[:, None], height * weight)
        rise = parts[1] * np.exp(-3 * edges[0] / reach)  # as far as pairs can show it
        fits.append((misfit, float(reach) if rise > LEAST_STRUCTURE * parts.sum() else 0.0))
    return min(fits)[1]


def _suggested_size(points: np.ndarray, reach: float, folds: int) -> float:
    """Return a side of a few ranges that divides the map evenly, if that leaves enough blocks."""
    extent = filled_extent(points)
    finest = int(np.clip(np.sqrt(len(points) / 10), 4, 64))
    per_side = int(np.clip(extent / (RANGES_PER_BLOCK * reach), 1, finest)) if reach else finest
    sample = points[:: len(points) // SAMPLE + 1]
    while (
        per_side < 4096 and squares(sample, extent / per_side).max() < BLOCKS_PER_FOLD * folds - 1
    ):
        per_side += 1 + per_side // 8
    return extent / per_side


def _deal_folds(blocks: np.ndarray, labels: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """Give each of the shuffled blocks to the fold that has the fewest rows so far.

    Rows of the block's rarest class count first, so that no fold holds all of a class.
    """
    sizes = np.bincount(blocks)
    if len(sizes) < max(folds, 3):
        raise StargeoError(
            f"the rows lie in {len(sizes)} block(s), too few for {folds} folds: "
            "lower split.size or split.folds"
        )
    strata = np.zeros(len(sizes), int) if labels is None else rarest_class(blocks, labels)
    fold_of, totals = np.zeros(len(sizes), np.int16), np.zeros((strata.max() + 1, folds))
    for block in np.random.default_rng(seed).permutation(len(sizes)):
        fold_of[block] = fold = np.lexsort([totals.sum(axis=0), totals[strata[block]]])[0]
        totals[strata[block], fold] += sizes[block]
    return fold_of[blocks]


def _affordable_buffer(points: np.ndarray, fold_of: np.ndarray) -> float:
    """Return the widest buffer that every fold can spare."""
    chosen = np.random.default_rng(0).permutation(len(points))[:SAMPLE]
    points, fold_of = points[chosen], fold_of[chosen]
    gaps = (_gaps(points[fold_of == fold], points[fold_of != fold]) for fold in set(fold_of))
    return min(float(np.quantile(each, MOST_BUFFERED, method="lower")) for each in gaps) * 0.999


def _gaps(tested: np.ndarray, others: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """Return each other point's distance to the nearest tested one, or inf beyond the limit."""
    tree = KDTree(tested, balanced_tree=False)
    return tree.query(others, distance_upper_bound=limit)[0]


def _length(value: float, unit: str) -> str:
    return f"{float(f'{value:.4g}'):.12g} {unit}"
