"""The second half of a run: predict everything, and score each stage on held-out rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from stargeo.data.dataset import SceneData, TableData
from stargeo.data.passes import each_window, find_in_window
from stargeo.data.ranges import note_late_code, span_of
from stargeo.data.splits import Role
from stargeo.fitted import Answer
from stargeo.mapping import MapWriter, predict_window, window_samples
from stargeo.reporting.metrics import Scores, classification_scores, confusion, regression_scores
from stargeo.reporting.prediction_table import located_rows, write_prediction_table
from stargeo.trial import Trial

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
    shown_spacing: tuple[float, float] | None = None
    n_without_data: int = 0  # labelled pixels that hold no observation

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
        stage.label: model.answer(stage.held_out(trial.val), probabilities=False)
        for stage in (model.method.stages() if len(trial.val) else [])
    }
    if isinstance(data, TableData):
        return _evaluate_table(trial, data, val, folder)
    assert isinstance(data, SceneData)
    return _evaluate_scene(trial, data, val, folder)


def _evaluate_table(trial: Trial, data: TableData, val: dict[str, Answer], folder: Path) -> Outcome:
    model = trial.model
    located, samples = located_rows(model, data)
    answer = model.predict(samples)
    roles = np.full(len(data.frame), Role.UNUSED, np.uint8)
    roles[data.rows] = trial.roles
    write_prediction_table(
        data.frame, located, answer, model.schema, folder / "predictions.csv", roles
    )
    answer = _bare(answer)
    test = {}
    if len(places := np.flatnonzero(roles[located] == Role.TEST)):
        *earlier, last = model.method.stages()
        test = {stage.label: _bare(model.predict(samples.take(places), stage)) for stage in earlier}
        test[last.label] = answer.take(places)
    labelled_row = np.full(len(data.frame), -1)
    labelled_row[data.rows] = np.arange(len(data.rows))
    return Outcome(trial, val, test, samples.coords, answer, labelled_row[located])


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
    spans: list[np.ndarray] = []

    def work(window: Window) -> Any:
        seen, samples = window_samples(model, data.scene, window)
        rows, places = find_in_window(grid, window, data.pixels)
        blind = rows[~seen[places]]
        trial.roles[blind] = Role.UNUSED
        answer, layers = predict_window(model, seen, samples)
        layers["split"] = np.zeros(len(seen), np.uint8)
        layers["split"][places] = trial.roles[rows]
        if answer is None:
            return layers, len(blind), None
        if not data.simulated:
            spans.append(span_of(samples.features, model.preprocessor))
        answer, testing = _bare(answer), trial.roles[rows] == Role.TEST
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
        return (
            layers,
            len(blind),
            _Piece(rows[testing], test, pixels[lattice], answer.take(lattice)),
        )

    pieces, n_without_data = [], 0
    paths = {"prediction": "predictions", "partition": "partitions"}
    with MapWriter(grid, model, lambda layer: folder / f"{paths.get(layer, layer)}.tif") as writer:
        for window, (layers, n_blind, piece) in each_window(data.scene, work, "predicting"):
            writer.write(window, layers)
            n_without_data += n_blind
            pieces += [piece] if piece else []
    if spans:
        note_late_code(data, spans, model.preprocessor)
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
        shown_spacing=grid.spacing(stride),
        n_without_data=n_without_data,
    )


def _bare(answer: Answer) -> Answer:
    return replace(answer, probabilities=None)
