"""predictions.png: the truth, the prediction and the errors, side by side."""

from functools import partial
from pathlib import Path

import numpy as np

from stargeo.core.classes import Classes
from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.reporting.maps import Map, save_maps

VERDICTS = Classes(["right", "wrong"], [0, 1], ["#c9ced4", "#d1102f"])


def write_result_maps(outcome: Outcome, folder: Path) -> None:
    """Draw the maps, and the uncertainty where the method gives it."""
    data, shown, coords = outcome.trial.data, outcome.shown, outcome.shown_coords
    chart = partial(Map, spacing=outcome.shown_spacing)
    known = np.flatnonzero(outcome.shown_rows >= 0)
    truth = data.target[outcome.shown_rows[known]]
    role = outcome.scored_role
    scored = outcome.roles[outcome.shown_rows[known]] == role
    limits = None if data.classes else tuple(np.quantile(data.target, [0.005, 0.995]))
    maps = [
        chart(f"True {data.target_name}", coords[known], truth, data.classes, limits=limits),
        chart(
            outcome.trial.model.method.label, coords, shown.prediction, data.classes, limits=limits
        ),
    ]
    if scored.any() and role == Role.TEST:
        places, error = coords[known[scored]], shown.prediction[known[scored]] - truth[scored]
        if data.classes:
            maps.append(chart("Test rows", places, (error != 0).astype(int), VERDICTS))
        else:
            most = np.quantile(np.abs(error), 0.99)
            title = "Test rows: predicted minus true"
            maps.append(chart(title, places, error, limits=(-most, most), colour_map="coolwarm"))
    space = outcome.trial.model.schema.space
    save_maps(
        [one for one in maps if len(one.coords)], space, folder / "predictions.png", data.name
    )
    if "sd" in shown:
        spread = chart("Predictive standard deviation", coords, shown["sd"], colour_map="magma")
        save_maps([spread], space, folder / "uncertainty.png", data.name)
