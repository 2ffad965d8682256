"""The average of a mean function as each feature is set to each of some values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from stargeo.core.samples import Samples
from stargeo.data.dataset import TableData
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Trial

LEVELS = np.linspace(0.02, 0.98, 25)  # quantiles of a feature at which its curve is found
MOST_ROWS = 20_000  # The quantiles are taken from a sample of this size.
LEAST_MEETINGS = 5


@dataclass(frozen=True)
class Curve:
    """A feature's values or categories, and a way to set the chosen rows to some of them."""

    feature: str
    column: str  # "value" or "category"
    levels: np.ndarray  # in the user's units, or the categories' names
    # Given places in `levels`, returns the features of the chosen rows once for each.
    features_at: Callable[[np.ndarray], np.ndarray]


def partial_dependence(trial: Trial, mean: Callable[[Samples], np.ndarray]) -> pd.DataFrame:
    """Return a row for each feature and level, in the user's units, with common categories first.

    `mean` gives the standardised mean function of copies of some training rows.
    """
    scaling = trial.model.method.setup.scaling
    n_rows = np.clip(4000 // max(len(scaling.feature_names), 1), 20, 400)
    picks = np.random.default_rng(0).permutation(len(trial.train))[:n_rows]
    chosen = trial.train.take(picks)

    def averages(curve: Curve, places: np.ndarray) -> np.ndarray:
        copies = chosen.take(np.tile(np.arange(len(chosen)), len(places)))
        means = mean(replace(copies, features=curve.features_at(places)))
        return np.reshape(means, (len(places), -1)).mean(axis=1, dtype=float)

    tables = []
    for curve in _curves(trial, picks):
        batches = np.array_split(np.arange(len(curve.levels)), -(-len(curve.levels) // len(LEVELS)))
        means = np.concatenate([averages(curve, places) for places in batches])
        means = means * scaling.target_scale + scaling.target_offset
        table = {"feature": curve.feature, "value": np.nan, "mean": means}
        tables.append(pd.DataFrame(table | {curve.column: curve.levels}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _curves(trial: Trial, picks: np.ndarray) -> Iterator[Curve]:
    model, data, features = trial.model, trial.data, trial.train.features[picks]
    scaling, texts, dummies = model.method.setup.scaling, [], []
    place = {name: index for index, name in enumerate(scaling.feature_names)}
    if isinstance(data, TableData) and data.n_steps == 1:
        table = data.features.iloc[data.rows[trial.rows(Role.TRAIN)]]
        texts = [name for name in table if not pd.api.types.is_float_dtype(table[name])]
        for name in texts:
            counts = table[name].value_counts()
            levels = counts.index[counts > 0].to_numpy()
            at = partial(_with_categories, trial, table.iloc[picks], name, levels)
            yield Curve(name, "category", levels, at)
        for names in _dummy_sets(table.drop(columns=texts)):
            dummies += names
            yield _dummy_curve(trial, table[names], table.iloc[picks])
    for name in model.schema.bands:
        if name not in texts and name not in dummies:
            index = place[name]
            values = _values(trial.train.features[:: len(trial.train) // MOST_ROWS + 1, ..., index])
            levels = values * scaling.feature_scale[index] + scaling.feature_offset[index]
            yield Curve(name, "value", levels, partial(_with_values, features, index, values))


def _values(every: np.ndarray) -> np.ndarray:
    """Return the quantiles of one feature. That of a series is its mean over the steps."""
    levels = every.reshape(len(every), -1).mean(axis=1)
    values = np.unique(np.quantile(levels, LEVELS, method="nearest"))
    return values if len(values) > 1 else np.unique([levels.min(), levels.max()])


def _with_values(
    features: np.ndarray, index: int, values: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Set one feature. In a series, all its steps move together."""
    copies = np.concatenate([features] * len(places))
    column = copies[..., index].reshape(len(copies), -1)
    column = (
        column - column.mean(axis=1, keepdims=True) + values[places].repeat(len(features))[:, None]
    )
    copies[..., index] = column.reshape(copies.shape[:-1])
    return copies


def _with_categories(
    trial: Trial, rows: pd.DataFrame, names: str | list[str], cells: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Set the user's own cells, and encode them as the model does."""
    copies = rows.iloc[np.tile(np.arange(len(rows)), len(places))].copy()
    copies[names] = cells[places].repeat(len(rows), axis=0)
    return trial.model.preprocessor.transform(copies)


def _dummy_sets(numbers: pd.DataFrame) -> list[list[str]]:
    """Find categories that came already encoded: 0/1 columns of which no two are ever both 1.

    They must be adjacent, or else so common that chance would have made them meet.
    """
    sets: list[tuple[list[str], np.ndarray]] = []  # the names, and the rows where one of them is 1
    for previous, name in pairwise(["", *numbers]):
        is_on = numbers[name].to_numpy() == 1
        if not (is_on.any() and np.isin(numbers[name].dropna(), [0, 1]).all()):
            continue
        for names, taken in reversed(sets):
            is_telling = names[-1] == previous or is_on.sum() * taken.mean() >= LEAST_MEETINGS
            if is_telling and not (taken & is_on).any():
                names.append(name)
                taken[is_on] = True
                break
        else:
            sets.append(([name], is_on))
    return [names for names, _ in sets if len(names) > 1]


def _dummy_curve(trial: Trial, dummies: pd.DataFrame, rows: pd.DataFrame) -> Curve:
    names = list(dummies)
    counts = np.append(dummies.sum(), (dummies == 0).all(axis=1).sum())
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    cells, levels = np.eye(len(counts), len(names))[order], np.array([*names, "(none)"])[order]
    at = partial(_with_categories, trial, rows, names, cells)
    return Curve(f"{names[0]} to {names[-1]}", "category", levels, at)
