"""What reports and comparisons need of a run's rows, in two small files."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save
from scipy.spatial import KDTree

from stargeo.core.files import write_json
from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.formats.table_text import cell_text
from stargeo.inference.fitted import Z_95, Answer
from stargeo.reporting.run_report import DIAGNOSTICS_FILE
from stargeo.reporting.score_table import main_columns, score_table
from stargeo.scoring.blocks import BLOCKS_FILE, spatial_blocks
from stargeo.scoring.limits import score_limits
from stargeo.scoring.metrics import confusion, normal_crps
from stargeo.storage.fingerprints import digest

MOST_CLASSES = 40  # in the confusion matrix
MOST_DOTS = 800
MOST_SOUGHT = 4000  # rows whose nearest training row is found
LEVELS = np.linspace(0, 1, 41)


def write_diagnostics(outcome: Outcome, folder: Path) -> None:
    """Write diagnostics.json and, if any row tests, the sums of the errors in each block."""
    trial, data = outcome.trial, outcome.trial.data
    role = outcome.scored_role
    rows, answer = trial.rows(role), list(outcome.answers(role).values())[-1]
    table = main_columns(score_table(outcome, role))
    val = trial.rows(Role.VAL)
    contents = {
        "scored_on": "test" if outcome.test else "validation",
        "target": data.target_name,
        "table": [list(table), *(list(map(cell_text, row)) for row in table.itertuples(False))],
        "limits": score_limits(data, trial.roles),
        "val_rows_sha256": digest(data.coords[val], data.target[val].astype(np.float64)),
        "distances": _distances(outcome),
    }
    if data.classes:
        contents["confusion"] = _confusion(data.target[rows], answer, data.classes.names)
    else:
        dots = np.random.default_rng(0).permutation(len(rows))[:MOST_DOTS]
        contents["dots"] = [data.target[rows[dots]].tolist(), answer.prediction[dots].tolist()]
    write_json(contents, folder / DIAGNOSTICS_FILE)
    if outcome.test:
        (folder / BLOCKS_FILE).write_bytes(save(_block_sums(outcome, rows, answer)))


def _block_sums(outcome: Outcome, rows: np.ndarray, answer: Answer) -> dict[str, np.ndarray]:
    """Return sums over each block's test rows, from which every score can be found again."""
    data = outcome.trial.data
    truth = data.target[rows]
    blocks, n_blocks = spatial_blocks(data.space, data.coords, rows)
    sums = {"rows": np.bincount(blocks, minlength=n_blocks)}
    if data.classes:
        n_classes = len(data.classes.names)
        right = truth == answer.prediction
        tallies = {
            "hits": (blocks * n_classes + truth)[right],
            "support": blocks * n_classes + truth,
            "claimed": blocks * n_classes + answer.prediction,
        }
        for name, cells in tallies.items():
            counts = np.bincount(cells, minlength=n_blocks * n_classes)
            sums[name] = counts.reshape(n_blocks, n_classes).astype(np.int32)
        return sums
    # Every fold has this centre, and it keeps the squares of a large target exact enough.
    error, centred = truth - answer.prediction, truth - data.target.mean()
    terms = {"squared": error**2, "absolute": np.abs(error), "truth": centred}
    terms["truth_squared"] = centred**2
    if answer.sd is not None:
        terms |= {"covered": np.abs(error) <= Z_95 * answer.sd}
        terms |= {"crps": normal_crps(error, answer.sd)}
    return sums | {name: np.bincount(blocks, term, n_blocks) for name, term in terms.items()}


def _confusion(truth: np.ndarray, answer: Answer, names: list[str]) -> dict[str, Any]:
    counts = confusion(truth, answer.prediction, len(names))
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    return {
        "names": [names[index] for index in shown],
        "counts": counts[np.ix_(shown, shown)].tolist(),
        "support": counts.sum(axis=1)[shown].tolist(),
        "hidden": len(names) - len(shown),
    }


def _distances(outcome: Outcome) -> dict[str, Any] | None:
    """Return quantiles of the distance from the rows of each role to the nearest training row."""
    trial, data = outcome.trial, outcome.trial.data
    if len(train := trial.rows(Role.TRAIN)) < 2:
        return None
    random, space = np.random.default_rng(0), data.space
    sites = data.coords[train]
    if outcome.shown_spacing is None:  # In a table, many rows can share a site.
        sites = np.unique(sites[:, 0] + 1j * sites[:, 1]).view(np.float64).reshape(-1, 2)
    tree = KDTree(space.cartesian(sites), 32, compact_nodes=False, balanced_tree=False)
    quantiles = {}
    for role in (Role.TRAIN, Role.VAL, Role.TEST):
        if len(rows := trial.rows(role)):
            sought = data.coords[random.choice(rows, min(len(rows), MOST_SOUGHT), replace=False)]
            # A training row's nearest site is its own, so it takes the next.
            nth = 2 if role == Role.TRAIN and len(sites) > 1 else 1
            gaps = tree.query(space.cartesian(sought), k=[nth])[0]
            quantiles[role.name.lower()] = np.quantile(gaps, LEVELS).tolist()
    later = False
    if data.time is not None and len(test := trial.rows(Role.TEST)):
        later = bool(data.time[test].min() > data.time[train].max())
    return {"unit": space.unit, "quantiles": quantiles, "test_is_later": later}
