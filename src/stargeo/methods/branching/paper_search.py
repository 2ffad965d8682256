"""`method.search=paper`: scan the size of the errors, on a grid that gets finer with depth."""

import numpy as np

from stargeo.methods.branching.branch_trainer import BranchTrainer
from stargeo.methods.branching.settings import TreeSettings
from stargeo.partition.cells import Cells
from stargeo.partition.scan import absorb_islands, normal_scan, poisson_scan


def grid_side(settings: TreeSettings, level: int) -> int:
    """Return the cells a side at a level: they double every two levels."""
    return settings.grid << min(level // 2, max(0, (512 // settings.grid).bit_length() - 1))


def scan_errors(
    trainer: BranchTrainer, cells: Cells, members: np.ndarray, settings: TreeSettings, level: int
) -> np.ndarray:
    """Return which of a region's cells form the subset with unusually large errors."""
    unit_of_cell, touching = cells.merged(grid_side(settings, level))
    units, examples, unit_of_member = np.unique(
        unit_of_cell[members], return_index=True, return_inverse=True
    )
    rows = trainer.rows.train
    row_units = np.searchsorted(units, unit_of_cell[rows.cells])
    counts = np.bincount(row_units, minlength=len(units))
    outputs, target, held = (
        trainer.outputs(trainer.parent, rows),
        rows.target[rows.index],
        counts > 0,
    )
    side = np.zeros(len(units), bool)
    if trainer.setup.task == "regression":
        losses = trainer.setup.likelihood.row_losses(outputs, target)
        totals = np.bincount(row_units, losses, len(units))
        side[held] = normal_scan(totals[held] / counts[held], counts[held])
    else:
        pairs, size = row_units * outputs.shape[1] + target, len(units) * outputs.shape[1]
        errors, samples = (
            np.bincount(pairs, weights, size).reshape(len(units), -1)[held]
            for weights in (outputs.argmax(axis=1) != target, None)
        )
        side[held] = poisson_scan(errors, samples)
    side = cells.spread(members[examples], side, held)
    inner = np.searchsorted(units, touching[np.isin(touching, units).all(axis=1)])
    return absorb_islands(side, inner, settings.min_cells)[unit_of_member]
