"""Plots of a mean function plus a spatial effect: partial dependence, and the variogram."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.data.samples import Samples
from stargeo.gp.variogram import variogram
from stargeo.methods.kriged import KrigedMethod
from stargeo.outcome import Outcome
from stargeo.reporting.maps import figure_at
from stargeo.reporting.spreadsheet import write_csv

MOST_PANELS = 12
PER_ROW = 4
LEVELS = np.linspace(0.02, 0.98, 25)  # quantiles of a feature at which its curve is found


def write(outcome: Outcome, folder: Path) -> None:
    """Write variogram.png and partial_dependence.png, each with its numbers as a CSV file."""
    trial = outcome.trial
    method, schema = trial.model.method, trial.model.schema
    assert isinstance(method, KrigedMethod)
    title = f"{trial.data.name}, {method.label}"
    _write_variogram(method, trial.train, folder, title, schema.target_name)
    if len(curves := partial_dependence(method, trial.train)):
        write_csv(curves, folder / "partial_dependence.csv")
        _draw_curves(curves, folder / "partial_dependence.png", title, schema.target_name)


def partial_dependence(method: KrigedMethod, samples: Samples) -> pd.DataFrame:
    """Return the average of the mean function as each feature is set to each of some values.

    All is in the user's units. In a series, all steps move together and the value is their mean.
    """
    scaling, n_features = method.setup.scaling, method.setup.n_features
    n_rows = np.clip(4000 // max(n_features, 1), 20, 400)
    chosen = samples.take(np.random.default_rng(0).permutation(len(samples))[:n_rows])
    trend = method.effect.trend.at(method.effect.points(chosen.coords)).mean()
    curves = []
    for index, name in enumerate(scaling.feature_names):
        every = samples.features[:: len(samples) // 20_000 + 1, ..., index]
        levels = every.reshape(len(every), -1).mean(axis=1)
        values = np.unique(np.quantile(levels, LEVELS, method="nearest"))
        if len(values) < 2:  # a rare category, or a constant
            values = np.unique([levels.min(), levels.max()])
        copies = chosen.take(np.tile(np.arange(len(chosen)), len(values)))
        column = copies.features[..., index].reshape(len(copies), -1)
        column = column - column.mean(axis=1, keepdims=True) + values.repeat(len(chosen))[:, None]
        copies.features[..., index] = column.reshape(copies.features.shape[:-1])
        means = method.means(copies)[0].reshape(len(values), -1).mean(axis=1, dtype=float) + trend
        curve = {
            "feature": name,
            "value": values * scaling.feature_scale[index] + scaling.feature_offset[index],
            "mean": means * scaling.target_scale + scaling.target_offset,
        }
        curves.append(pd.DataFrame(curve))
    return pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()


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
            axes.plot(curve["value"], curve["mean"], marker=".")
            axes.set_xlabel(name)


def _write_variogram(
    method: KrigedMethod, train: Samples, folder: Path, title: str, target: str
) -> None:
    effect, scale = method.effect, method.setup.scaling.target_scale
    points = effect.points(train.coords)
    residuals = train.target - method.means(train)[0] - effect.trend.at(points)
    found = variogram(points, residuals * scale, effect.covariance.scaled(scale**2))
    if not len(found.distance):
        return
    found = replace(found, distance=found.distance * effect.frame.extent)
    write_csv(pd.DataFrame(vars(found)), folder / "variogram.csv")
    with figure_at(
        folder / "variogram.png", 6, 4, f"{title}\nVariogram of the residuals"
    ) as figure:
        axes = figure.add_subplot(xscale="log")
        axes.plot(found.distance, found.observed, "o", label="training rows")
        axes.plot(found.distance, found.fitted, label="fitted covariance")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.set_xlabel(f"distance ({effect.space.unit})")
        axes.set_ylabel(f"semivariance of {target}")
        axes.set_ylim(bottom=0)
        axes.legend()
