"""GWR's local coefficients, as a table and as maps."""

from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.experiment.outcome import Outcome
from stargeo.formats.spreadsheet import write_csv
from stargeo.methods.gwr import Gwr
from stargeo.reporting.maps import Map, save_maps

MOST_MAPS = 12


def write(outcome: Outcome, folder: Path) -> None:
    """Write coefficients.csv, with a row per site in input order, and coefficients.png."""
    model, data = outcome.trial.model, outcome.trial.data
    assert isinstance(model.method, Gwr)
    sites = pd.DataFrame(outcome.shown_coords, columns=["x", "y"]).drop_duplicates()
    coords = sites.to_numpy()
    local = model.method.coefficients(coords)
    table = sites.assign(**{f"coef_{name}": values for name, values in local.items()})
    write_csv(table, folder / "coefficients.csv")
    maps = []
    for name, values in list(local.items())[:MOST_MAPS]:
        reach = float(np.quantile(np.abs(values), 0.99)) or 1.0
        limits = -reach, reach
        maps.append(Map(name, coords, values, None, outcome.shown_spacing, limits, "coolwarm"))
    heading = f"{data.name}: local coefficients for {data.target_name}"
    save_maps(maps, model.schema.space, folder / "coefficients.png", heading)
