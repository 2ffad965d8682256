"""Plots of a mean function plus a spatial effect: partial dependence, and the variogram."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stargeo.experiment.outcome import Outcome
from stargeo.formats.spreadsheet import write_csv
from stargeo.gp.variogram import variogram
from stargeo.methods.kriging.method import KrigedMethod
from stargeo.reporting.maps import figure_at
from stargeo.reporting.partial_dependence import partial_dependence

MOST_PANELS = 12
PER_ROW = 4
MOST_CATEGORIES = 12  # in a panel: the commonest
LONGEST_LABEL = 16


def write(outcome: Outcome, folder: Path) -> None:
    """Write variogram.png and partial_dependence.png, each with its numbers as a CSV file."""
    trial = outcome.trial
    method, schema = trial.model.method, trial.model.schema
    assert isinstance(method, KrigedMethod)
    title = f"{trial.data.name}, {method.label}"
    effect, coords = method.kriged.effect, np.concatenate([trial.train.coords, trial.val.coords])
    _write_variogram(method, coords, folder, title, schema.target_name)
    some = trial.train.coords[:: len(trial.train) // 10_000 + 1]
    mean = method.kriged.mean_function
    trend = effect.trend.at(effect.points(some)).mean()
    if len(curves := partial_dependence(trial, lambda rows: mean(rows) + trend)):
        write_csv(curves, folder / "partial_dependence.csv")
        _draw_curves(curves, folder / "partial_dependence.png", title, schema.target_name)


def _draw_curves(curves: pd.DataFrame, path: Path, title: str, target: str) -> None:
    """Draw the features that move the mean most, on one scale."""
    by_feature = curves.groupby("feature", sort=False)
    shown = by_feature["mean"].agg(np.ptp).nlargest(MOST_PANELS).index
    n_columns, n_rows = min(len(shown), PER_ROW), -(-len(shown) // PER_ROW)
    heading = f"{title}\nPartial dependence of {target}"
    with figure_at(path, max(2.8 * n_columns, 5), 2.3 * n_rows + 0.6, heading) as figure:
        axes = None
        for place, name in enumerate(shown, start=1):
            curve = by_feature.get_group(name)
            axes = figure.add_subplot(n_rows, n_columns, place, sharey=axes)
            axes.set_xlabel(name)
            if curve["value"].isna().all():
                _draw_categories(axes, curve)
            else:
                axes.plot(curve["value"], curve["mean"], marker=".")


def _draw_categories(axes: Axes, curve: pd.DataFrame) -> None:
    """Draw a dot for each, from the lowest to the highest. A line would imply values between."""
    shown = curve.head(MOST_CATEGORIES).sort_values("mean")
    labels = [str(name) for name in shown["category"]]
    labels = [name if len(name) <= LONGEST_LABEL else f"{name[:7]}…{name[-8:]}" for name in labels]
    axes.plot(range(len(shown)), shown["mean"], "o")
    axes.set_xticks(range(len(shown)), labels, rotation=45, ha="right", fontsize="small")
    axes.set_xlim(-0.5, len(shown) - 0.5)
    if len(shown) < len(curve):
        axes.set_xlabel(f"{axes.get_xlabel()} ({len(shown)} of {len(curve):,})")


def _write_variogram(
    method: KrigedMethod, coords: np.ndarray, folder: Path, title: str, target: str
) -> None:
    effect, scale = method.kriged.effect, method.setup.scaling.target_scale
    if not len(residuals := effect.unseen_residuals):
        return
    points = effect.points(coords[-len(residuals) :])
    found = variogram(points, residuals * scale, effect.calibrated(scale))
    if not len(found.distance):
        return
    found = replace(found, distance=found.distance * effect.frame.extent)
    write_csv(pd.DataFrame(vars(found)), folder / "variogram.csv")
    with figure_at(
        folder / "variogram.png", 6, 4, f"{title}\nVariogram of the residuals"
    ) as figure:
        axes = figure.add_subplot(xscale="log")
        axes.plot(found.distance, found.observed, "o", label="held-out residuals")
        axes.plot(found.distance, found.fitted, label="fitted covariance")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.set_xlabel(f"distance ({effect.space.unit})")
        axes.set_ylabel(f"semivariance of {target}")
        axes.set_ylim(bottom=0)
        axes.legend()
