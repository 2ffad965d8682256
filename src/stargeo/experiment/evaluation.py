"""The second half of a run: predict every row or pixel, and keep the predictions to score."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.data.dataset import SceneData, TableData
from stargeo.data.passes import find_in_window
from stargeo.data.splits.roles import Role
from stargeo.experiment.held_out import Part, Scored, Scorer
from stargeo.experiment.outcome import Outcome
from stargeo.experiment.trial import Trial
from stargeo.inference.answer import Answer
from stargeo.inference.fitted import CHUNK
from stargeo.inference.mapping import Bands
from stargeo.inference.prediction_table import (
    located_rows,
    predict_parts,
    repair_notes,
    with_predictions,
)
from stargeo.inference.scene_pass import PredictedWindow, predict_scene
from stargeo.inference.verdicts import REASONS, Tally, Verdict
from stargeo.methods.prediction import Layer

PREVIEW_SIDE = 640  # pixels
SPLIT_CLASSES = Classes(["train", "val", "test"], [Role.TRAIN, Role.VAL, Role.TEST])
SPLIT = Layer("split", "own", "uint8", Role.UNUSED, SPLIT_CLASSES, raster="split")


class Sink(Protocol):
    """Takes the predictions for the whole data set, which an `Outcome` is too small to hold."""

    def write_table(self, table: pd.DataFrame) -> None:
        """Take a table's own rows and columns, followed by ours."""

    def write_window(self, window: Window, bands: Bands) -> None:
        """Take one window of a scene. The windows come in order, each once."""


def evaluate(trial: Trial, sink: Sink | None = None, lists_tests: bool = False) -> Outcome:
    """Predict the whole data set into `sink`. The trial is left as it was.

    With `lists_tests`, the outcome keeps every layer of the test rows.
    """
    data, val = trial.data, _validate(trial)
    scorer = Scorer(trial.model, data, trial.rows(Role.TEST), by_block=True, lists=lists_tests)
    if isinstance(data, TableData):
        return _evaluate_table(trial, data, val, scorer, sink)
    assert isinstance(data, SceneData)
    return _evaluate_scene(trial, data, val, scorer, sink)


def _validate(trial: Trial) -> dict[str, Scored]:
    """Score what each stage said of the validation or out-of-fold rows, without their targets."""
    model, rows, scored = trial.model, trial.unseen_rows(), {}
    scorer = Scorer(model, trial.data, rows, by_block=False, lists=bool(model.method.out_of_fold))
    order = np.argsort(rows)
    chunks = [slice(start, start + CHUNK) for start in range(0, len(rows), CHUNK)]
    for stage in model.method.stages() if len(rows) else []:
        unseen = stage.unseen or stage.held_out(trial.val)
        parts = [scorer.part(stage, rows[c], model.answer(unseen.take(c))) for c in chunks]
        scored[stage.label] = scorer.joined(parts, order)
    return scored


def _evaluate_table(
    trial: Trial, data: TableData, val: dict[str, Scored], scorer: Scorer, sink: Sink | None
) -> Outcome:
    model, located = trial.model, located_rows(data)
    verdicts = np.zeros(len(data.frame), np.uint8)
    verdicts[located], tally = trial.screen.sift(data.features.iloc[located])
    roles, notes = _final_roles(trial, verdicts[data.rows], tally)
    frame_roles = np.full(len(data.frame), Role.UNUSED, np.uint8)
    frame_roles[data.rows] = roles
    rows = located[verdicts[located] <= Verdict.FILLED]
    labelled_row = np.full(len(data.frame), -1)
    labelled_row[data.rows] = np.arange(len(data.rows))
    *earlier, last = model.method.stages()
    answers, parts = [], []
    for some, answer in predict_parts(model, data, rows):
        answers.append(answer.without_law())
        if (testing := frame_roles[some] == Role.TEST).any():
            parts.append(scorer.part(last, labelled_row[some[testing]], answer.take(testing)))
    answer, test = Answer.joined(answers), {}
    del answers  # The table that is written next is as large again.
    if sink:
        sink.write_table(with_predictions(data.frame, rows, answer, frame_roles))
    if len(tested := rows[frame_roles[rows] == Role.TEST]):
        order = np.argsort(labelled_row[tested])
        for stage in earlier:
            found = predict_parts(model, data, tested, stage)
            own = [scorer.part(stage, labelled_row[some], part) for some, part in found]
            test[stage.label] = scorer.joined(own, order)
        test[last.label] = scorer.joined(parts, order)
    return Outcome(
        trial=trial,
        roles=roles,
        notes=notes | tally.notes("row") | repair_notes(model, data, rows),
        scored={Role.VAL: val, Role.TEST: test},
        test_blocks=scorer.blocks[roles == Role.TEST],
        shown_coords=data.all_coords[rows],
        shown=answer.lean(model.request.layers),
        shown_rows=labelled_row[rows],
        tally=tally,
        unusable=_unusable(verdicts[data.rows], roles),
        predicted_rows=rows,
    )


@dataclass
class _Piece:
    """What is kept of one window."""

    test_rows: np.ndarray
    test: dict[str, Part]
    shown_pixels: np.ndarray
    shown: Answer


def _evaluate_scene(
    trial: Trial, data: SceneData, val: dict[str, Scored], scorer: Scorer, sink: Sink | None
) -> Outcome:
    model, grid = trial.model, data.scene.grid
    *earlier, last = model.method.stages()
    stride = -(-max(grid.height, grid.width) // PREVIEW_SIDE)
    verdicts = np.zeros(len(data.pixels), np.uint8)  # of the labelled rows

    def keep(part: PredictedWindow) -> _Piece | None:
        rows, places = find_in_window(grid, part.window, data.pixels)
        verdicts[rows] = part.verdicts[places]
        roles = np.where(part.predicted[places], trial.roles[rows], Role.UNUSED)
        part.bands[SPLIT] = np.full(len(part.predicted), Role.UNUSED, np.uint8)
        part.bands[SPLIT][places] = roles
        if part.answer is None:
            return None
        test = {}
        if (testing := roles == Role.TEST).any():
            tested = (np.cumsum(part.predicted) - 1)[places[testing]]
            samples = part.samples.take(tested) if earlier else part.samples
            for stage in earlier:
                test[stage.label] = scorer.part(stage, rows[testing], model.predict(samples, stage))
            test[last.label] = scorer.part(last, rows[testing], part.answer.take(tested))
        pixels = grid.pixels_in(part.window)[part.predicted]
        down, across = np.divmod(pixels, grid.width)
        lattice = np.flatnonzero((down % stride == 0) & (across % stride == 0))
        shown = part.answer.lean(model.request.layers).take(lattice)
        return _Piece(rows[testing], test, pixels[lattice], shown)

    write = sink.write_window if sink else lambda window, bands: None
    tally, pieces = predict_scene(model, trial.screen, data.scene, write, keep)
    roles, notes = _final_roles(trial, verdicts, tally)
    notes |= tally.notes("pixel")
    if (n_filled := tally.rows[Verdict.FILLED]) and not data.simulated:
        notes["pixels with gaps filled"] = f"{n_filled:,}"
    pixels = np.concatenate([piece.shown_pixels for piece in pieces])
    rows = np.minimum(np.searchsorted(data.pixels, pixels), len(data.pixels) - 1)
    return Outcome(
        trial=trial,
        roles=roles,
        notes=notes,
        scored={Role.VAL: val, Role.TEST: _joined_tests(pieces, scorer)},
        test_blocks=scorer.blocks[roles == Role.TEST],
        shown_coords=grid.centres(pixels),
        shown=Answer.joined([piece.shown for piece in pieces]),
        shown_rows=np.where(data.pixels[rows] == pixels, rows, -1),
        shown_spacing=grid.spacing(stride),
        tally=tally,
        unusable=_unusable(verdicts, roles),
    )


def _joined_tests(pieces: list[_Piece], scorer: Scorer) -> dict[str, Scored]:
    """Return each stage's answer for the test rows of all windows, in the order of the rows."""
    if not (tested := [piece for piece in pieces if piece.test]):
        return {}
    order = np.argsort(np.concatenate([piece.test_rows for piece in tested]), kind="stable")
    return {
        label: scorer.joined([piece.test[label] for piece in tested], order)
        for label in tested[0].test
    }


def _final_roles(
    trial: Trial, verdicts: np.ndarray, tally: Tally
) -> tuple[np.ndarray, dict[str, str]]:
    """Return the roles without the test rows that have no prediction, and a note of those.

    The verdicts do not depend on the method, so every method is scored on the same rows.
    """
    testing = trial.roles == Role.TEST
    lost = testing & (verdicts > Verdict.FILLED)
    if not tally.n_predicted or (testing.any() and lost[testing].all()):
        raise tally.refusal(f"no test row of {trial.data.name} can be predicted", "row")
    roles, notes = trial.roles.copy(), {}
    roles[lost] = Role.UNUSED
    if n_lost := (lost & (verdicts != Verdict.EMPTY)).sum():
        notes["test rows that have no prediction, and so no score"] = f"{n_lost:,}"
    return roles, notes


def _unusable(verdicts: np.ndarray, roles: np.ndarray) -> dict[str, int]:
    """Count the labelled rows that have no role, by the reason that they cannot be predicted."""
    counts = np.bincount(verdicts[roles == Role.UNUSED], minlength=len(Verdict))
    return {reason: int(counts[verdict]) for verdict, reason in REASONS.items()}
