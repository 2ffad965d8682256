"""out_of_fold.csv: each held-out row with its truth and its predictions, for users' own checks."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.formats.spreadsheet import write_csv
from stargeo.inference.answer import VALUE, Answer, class_layer
from stargeo.inference.prediction_table import with_predictions
from stargeo.methods.prediction import Layer
from stargeo.scoring.distances import site_tree
from stargeo.storage.run_folder import FOLD_ROWS, OUT_OF_FOLD


def write_held_out_rows(outcome: Outcome, folder: Path, fold: int | None) -> None:
    """Write a method's own out-of-fold rows. A `fold` of a sweep leaves its test rows for it."""
    trial, data = outcome.trial, outcome.trial.data
    if own := trial.model.method.out_of_fold:
        rows, _ = outcome.listed(Role.VAL)
        order = np.argsort(trial.unseen_rows())
        places = order[np.searchsorted(outcome.scored_rows(Role.VAL), rows)]
        frame = _described(data, rows, own.folds[places] + 1, own.distances[places])
        write_csv(_with_answers(frame, outcome, Role.VAL), folder / OUT_OF_FOLD)
    if fold and outcome.test:
        rows, _ = outcome.listed(Role.TEST)
        labels = site_tree(data, np.flatnonzero(np.isin(outcome.roles, [Role.TRAIN, Role.VAL])))
        distances = labels.query(data.space.cartesian(data.coords[rows]))[0]
        frame = _described(data, rows, np.full(len(rows), fold), distances)
        _with_answers(frame, outcome, Role.TEST).to_parquet(folder / FOLD_ROWS, index=False)


def _described(
    data: Dataset, rows: np.ndarray, folds: np.ndarray, distances: np.ndarray
) -> pd.DataFrame:
    """Return the columns that say where each labelled row is."""
    if isinstance(data, TableData):
        place = {"row": data.rows[rows]}
    else:
        assert isinstance(data, SceneData)
        down, across = np.divmod(data.pixels[rows], data.scene.grid.width)
        place = {"row": down, "column": across}
    x, y = data.coords[rows].T
    return pd.DataFrame(place | {"x": x, "y": y, "fold": folds, "distance": distances})


def _with_answers(frame: pd.DataFrame, outcome: Outcome, role: Role) -> pd.DataFrame:
    """Add the truth, the method's layers, and the prediction of each earlier stage."""
    data, (rows, answer) = outcome.trial.data, outcome.listed(role)
    main = class_layer(data.classes) if data.classes else VALUE

    def named(name: str) -> Layer:
        return replace(main, name=re.sub(r"\W+", "_", name))

    layers = {named("truth"): data.target[rows]} | answer.layers
    places = np.searchsorted(outcome.scored_rows(role), rows)
    for label, earlier in list(outcome.answers(role).items())[:-1]:
        layers[named(f"prediction {label}")] = earlier.prediction[places]
    return with_predictions(frame, np.arange(len(rows)), Answer(layers))
