"""A stack's own scores: each part of the held-out rows is predicted with the others' weights."""

import numpy as np

from stargeo.core.compiled import in_parallel
from stargeo.methods.interface import OutOfFold, Prediction
from stargeo.methods.stacking.recruiting import Recruiting
from stargeo.methods.stacking.weights import Evidence, Weighing


def weigh_and_predict(recruiting: Recruiting) -> tuple[Weighing, OutOfFold, list[Prediction]]:
    """Return the final weights, the held-out rows, and each member's and the stack's prediction."""
    plan, forecasts = recruiting.plan, recruiting.forecasts
    (near, far), doubt = recruiting.near_and_far(), recruiting.doubt
    held = recruiting.evidence(plan.near, list(recruiting.members.values()))
    parts = [held.take(plan.parts == part) for part in np.unique(plan.parts)]

    def without(rows: np.ndarray) -> Weighing:
        return Weighing.fit(forecasts, near.without(rows), far and far.without(rows), doubt)

    final, *weighings = in_parallel(without, [held.rows[:0], *(part.rows for part in parts)])
    order, distances = np.argsort(held.rows), held.distances * recruiting.ground.extent
    out_of_fold = OutOfFold(held.rows[order], plan.numbers[order], distances[order])
    del held  # The parts are a copy of it.
    in_order = np.argsort(np.concatenate([part.rows for part in parts]))

    def forecast(weighing: Weighing, part: Evidence, number: int | None) -> np.ndarray:
        outputs = list(part.outputs.values())
        if number is None:
            return weighing.mix(forecasts, part.distances, outputs.__getitem__)
        return forecasts.of(outputs[number], weighing.laws[number])

    predictions = []
    for number in [*range(len(recruiting.members)), None]:
        pieces = [forecast(*pair, number) for pair in zip(weighings, parts, strict=True)]
        predictions.append(prediction := forecasts.prediction(np.concatenate(pieces)[in_order]))
        if number is not None and prediction.quantiles is not None:  # These are only scored.
            prediction.quantiles = prediction.quantiles.astype(np.float32)
    copied = np.concatenate([part.outputs[recruiting.members["nearest"]] for part in parts])
    predictions[0] = forecasts.copying(predictions[0], copied[in_order])
    return final, out_of_fold, predictions
