"""The second half of a run: predict everything, and score each stage on held-out rows."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from stargeo.data.dataset import SceneData, TableData
from stargeo.data.passes import each_window, find_in_window
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Trial
from stargeo.formats.spreadsheet import write_csv
from stargeo.inference.fitted import Answer
from stargeo.inference.mapping import MapWriter, predict_window, window_samples
from stargeo.inference.prediction_table import (
    located_rows,
    predict_rows,
    repair_notes,
    with_predictions,
)
from stargeo.inference.screening import REASONS, Tally, Verdict
from stargeo.scoring.metrics import Scores, classification_scores, confusion, regression_scores

PREVIEW_SIDE = 640  # pixels


@dataclass
class Outcome:
    """A trial with its predictions: all that the files of a run are made from."""

    trial: Trial
    # By stage label, without probabilities, in the order of `trial.rows(role)`.
    val: dict[str, Answer]
    test: dict[str, Answer]  # empty if no row tests
    # For maps: a table's rows, or a lattice of a scene's pixels that are `shown_spacing` apart.
    shown_coords: np.ndarray
    shown: Answer
    shown_rows: np.ndarray  # the labelled row of each, or -1
    tally: Tally  # of all the rows or pixels that have a place
    unusable: dict[str, int]  # labelled rows that took no part, by the reason
    shown_spacing: tuple[float, float] | None = None
    predicted_rows: np.ndarray = field(default_factory=lambda: np.arange(0))  # of a table's frame

    @property
    def scored_role(self) -> Role:
        """The rows that tables and maps report on: test rows or, with none, validation rows."""
        return Role.TEST if self.test else Role.VAL

    def answers(self, role: Role) -> dict[str, Answer]:
        """Return each stage's predictions for the validation or the test rows."""
        return self.test if role == Role.TEST else self.val

    def scores(self, role: Role) -> dict[str, Scores]:
        """Return each stage's scores."""
        data, rows = self.trial.data, self.trial.rows(role)
        truth = data.target[rows]
        if data.classes:
            return {
                label: classification_scores(
                    confusion(truth, a.prediction, len(data.classes.names))
                )
                for label, a in self.answers(role).items()
            }
        true_mean = None if data.true_mean is None else data.true_mean[rows]
        return {k: regression_scores(truth, a, true_mean) for k, a in self.answers(role).items()}


def evaluate(trial: Trial, folder: Path) -> Outcome:
    """Write the predictions for the whole data set into `folder`, and keep those to score."""
    model, data = trial.model, trial.data
    val = {
        stage.label: model.answer(stage.unseen or stage.held_out(trial.val), probabilities=False)
        for stage in (model.method.stages() if len(trial.val) else [])
    }
    if isinstance(data, TableData):
        return _evaluate_table(trial, data, val, folder)
    assert isinstance(data, SceneData)
    return _evaluate_scene(trial, data, val, folder)


def _evaluate_table(trial: Trial, data: TableData, val: dict[str, Answer], folder: Path) -> Outcome:
    model, located = trial.model, located_rows(data)
    verdicts = np.zeros(len(data.frame), np.uint8)
    verdicts[located], tally = trial.screen.sift(data.features.iloc[located])
    unusable = _release(trial, verdicts[data.rows], tally)
    roles = np.full(len(data.frame), Role.UNUSED, np.uint8)
    roles[data.rows] = trial.roles
    rows = located[verdicts[located] <= Verdict.FILLED]
    data.notes |= tally.notes("row") | repair_notes(model, data, rows)
    answer = predict_rows(model, data, rows)
    table = with_predictions(data.frame, rows, answer, model.schema, roles)
    write_csv(table, folder / "predictions.csv")
    answer = _bare(answer)
    test = {}
    if len(places := np.flatnonzero(roles[rows] == Role.TEST)):
        *earlier, last = model.method.stages()
        test = {s.label: _bare(predict_rows(model, data, rows[places], s)) for s in earlier}
        test[last.label] = answer.take(places)
    labelled_row = np.full(len(data.frame), -1)
    labelled_row[data.rows] = np.arange(len(data.rows))
    shown = data.all_coords[rows], answer, labelled_row[rows]
    return Outcome(trial, val, test, *shown, tally, unusable, predicted_rows=rows)


def _release(trial: Trial, verdicts: np.ndarray, tally: Tally) -> dict[str, int]:
    """Take test rows without a prediction out of the test, as happens alike for every method.

    Return how many labelled rows have no role for each reason.
    """
    blank, testing = verdicts > Verdict.FILLED, trial.roles == Role.TEST
    if not tally.n_predicted or (testing.any() and blank[testing].all()):
        raise tally.refusal(f"no test row of {trial.data.name} can be predicted", "row")
    trial.roles[blank & testing] = Role.UNUSED
    if n_lost := (testing & blank & (verdicts != Verdict.EMPTY)).sum():
        trial.data.notes["test rows that have no prediction, and so no score"] = f"{n_lost:,}"
    counts = np.bincount(verdicts[trial.roles == Role.UNUSED], minlength=len(Verdict))
    return {reason: int(counts[verdict]) for verdict, reason in REASONS.items()}


@dataclass
class _Piece:
    """What is kept of one window."""

    test_rows: np.ndarray
    test: dict[str, Answer]
    shown_pixels: np.ndarray
    shown: Answer


def _evaluate_scene(trial: Trial, data: SceneData, val: dict[str, Answer], folder: Path) -> Outcome:
    model, grid = trial.model, data.scene.grid
    *earlier, last = model.method.stages()
    stride = -(-max(grid.height, grid.width) // PREVIEW_SIDE)
    labelled_verdicts = np.zeros(len(data.pixels), np.uint8)

    def work(window: Window) -> Any:
        verdicts, samples, tally = window_samples(model, trial.screen, data.scene, window)
        seen = verdicts <= Verdict.FILLED
        rows, places = find_in_window(grid, window, data.pixels)
        labelled_verdicts[rows] = verdicts[places]
        answer, layers = predict_window(model, seen, samples)
        layers["split"] = np.zeros(len(seen), np.uint8)
        layers["split"][places] = np.where(seen[places], trial.roles[rows], Role.UNUSED)
        if answer is None:
            return layers, tally, None
        answer, testing = _bare(answer), (trial.roles[rows] == Role.TEST) & seen[places]
        test = {}
        if testing.any():
            among_seen = (np.cumsum(seen) - 1)[places[testing]]
            chosen = samples.take(among_seen) if earlier else samples
            for stage in earlier:
                test[stage.label] = _bare(model.answer(stage.predict(chosen), probabilities=False))
            test[last.label] = answer.take(among_seen)
        pixels = grid.pixels_in(window)[seen]
        lattice = np.flatnonzero(
            (pixels // grid.width % stride) + (pixels % grid.width % stride) == 0
        )
        return layers, tally, _Piece(rows[testing], test, pixels[lattice], answer.take(lattice))

    pieces, tally = [], Tally()
    paths = {"prediction": "predictions", "partition": "partitions"}
    with MapWriter(grid, model, lambda layer: folder / f"{paths.get(layer, layer)}.tif") as writer:
        for window, (layers, counted, piece) in each_window(data.scene, work, "predicting"):
            writer.write(window, layers)
            tally.add(counted)
            pieces += [piece] if piece else []
    unusable = _release(trial, labelled_verdicts, tally)
    data.notes |= tally.notes("pixel")
    if (n_filled := tally.rows[Verdict.FILLED]) and not data.simulated:
        data.notes["pixels with gaps filled"] = f"{n_filled:,}"
    test = {}
    if tested := [piece for piece in pieces if piece.test]:
        order = np.argsort(np.concatenate([piece.test_rows for piece in tested]), kind="stable")
        test = {k: Answer.joined([p.test[k] for p in tested]).take(order) for k in tested[0].test}
    pixels = np.concatenate([piece.shown_pixels for piece in pieces])
    rows = np.minimum(np.searchsorted(data.pixels, pixels), len(data.pixels) - 1)
    return Outcome(
        trial,
        val,
        test,
        shown_coords=grid.centres(pixels),
        shown=Answer.joined([piece.shown for piece in pieces]),
        shown_rows=np.where(data.pixels[rows] == pixels, rows, -1),
        tally=tally,
        unusable=unusable,
        shown_spacing=grid.spacing(stride),
    )


def _bare(answer: Answer) -> Answer:
    return replace(answer, probabilities=None)
