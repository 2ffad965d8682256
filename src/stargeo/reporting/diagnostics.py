"""What reports and comparisons need of a run's rows, in two small files."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from stargeo.core.files import write_json
from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.formats.table_text import cell_text
from stargeo.reporting.run_report import DIAGNOSTICS_FILE
from stargeo.reporting.score_table import remarks, shown_tables
from stargeo.scoring.blocks import BLOCKS_FILE
from stargeo.scoring.distances import site_tree
from stargeo.storage.fingerprints import digest

MOST_CLASSES = 40  # in the confusion matrix
MOST_DOTS = 800
MOST_SOUGHT = 4000  # rows whose nearest training row is found
LEVELS = np.linspace(0, 1, 41)


def write_diagnostics(outcome: Outcome, folder: Path) -> None:
    """Write diagnostics.json and, if any row tests, the sums of the errors in each block."""
    data = outcome.trial.data
    role = outcome.scored_role
    rows, (label, answer) = outcome.scored_rows(role), list(outcome.answers(role).items())[-1]
    table, *more_tables = (
        [list(one), *(list(map(cell_text, row)) for row in one.itertuples(False))]
        for one in shown_tables(outcome)
    )
    val = outcome.scored_rows(Role.VAL)
    contents = {
        "scored_on": outcome.name_of(role),
        "target": data.target_name,
        "table": table,
        "more_tables": more_tables,
        "remarks": remarks(outcome),
        "limits": outcome.limits,
        "val_rows_sha256": digest(data.coords[val], data.target[val].astype(np.float64)),
        "distances": _distances(outcome),
    }
    if data.classes:
        contents["confusion"] = _confusion(outcome.confusions(role)[label], data.classes.names)
    else:
        dots = np.random.default_rng(0).permutation(len(rows))[:MOST_DOTS]
        contents["dots"] = [data.target[rows[dots]].tolist(), answer.prediction[dots].tolist()]
    write_json(contents, folder / DIAGNOSTICS_FILE)
    if outcome.test:
        (folder / BLOCKS_FILE).write_bytes(save(outcome.test_sums()))


def _confusion(counts: np.ndarray, names: list[str]) -> dict[str, Any]:
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    return {
        "names": [names[index] for index in shown],
        "counts": counts[np.ix_(shown, shown)].tolist(),
        "support": counts.sum(axis=1)[shown].tolist(),
        "hidden": len(names) - len(shown),
    }


def _distances(outcome: Outcome) -> dict[str, Any] | None:
    """Return quantiles of the distance from the rows of each role to the nearest training row."""
    data = outcome.trial.data
    if len(train := outcome.rows(Role.TRAIN)) < 2:
        return None
    random, space = np.random.default_rng(0), data.space
    tree = site_tree(data, train)
    quantiles = {}
    for role in (Role.TRAIN, Role.VAL, Role.TEST):
        if len(rows := outcome.rows(role)):
            sought = data.coords[random.choice(rows, min(len(rows), MOST_SOUGHT), replace=False)]
            # A training row's nearest site is its own, so it takes the next.
            nth = 2 if role == Role.TRAIN and tree.n > 1 else 1
            gaps = tree.query(space.cartesian(sought), k=[nth])[0]
            quantiles[role.name.lower()] = np.quantile(gaps, LEVELS).tolist()
    if own := outcome.trial.model.method.out_of_fold:  # These rows replace the validation rows.
        quantiles.pop("val", None)
        quantiles["out_of_fold"] = np.quantile(own.distances, LEVELS).tolist()
    later = False
    if data.time is not None and len(test := outcome.rows(Role.TEST)):
        later = bool(data.time[test].min() > data.time[train].max())
    return {"unit": space.unit, "quantiles": quantiles, "test_is_later": later}
