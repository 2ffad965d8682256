"""What each job's field would use in place of stargeo. None of these peers is tuned."""

from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.ndimage import uniform_filter
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from scripts.benchmark.harness import ask_peer
from scripts.benchmark.league_jobs import LEVELS, Case, MapCase
from scripts.benchmark.league_kriging import Kriging, Rows

GPBOOST = Path(__file__).with_name("league_gpboost.py")
ROWS_TO_KRIGE = 2000  # Dense kriging takes fewer than this.

Answers = dict[str, np.ndarray]  # by the peer's name


def peer_answers(case: Case) -> Answers:
    """Return what each peer of this kind of job says of the test rows."""
    peers = {
        "value": _values,
        "daily": _daily_values,
        "presence": _rates,
        "count": _rates,
        "series": _series,
        "map": _maps,
    }
    return peers[case.job.kind](case)


def _values(case: Case) -> Answers:
    (known, new), values = _rows(case), case.train[case.job.target].to_numpy()
    answers = {"quantile forest": _quantile_forest(known.columns, values, new.columns)}
    if len(values) < ROWS_TO_KRIGE:
        answers["kriging"] = Kriging.by_reml(known, values).quantiles(new)
        if values.min() > 0:
            answers["log kriging"] = np.exp(Kriging.by_reml(known, np.log(values)).quantiles(new))
    return answers


def _daily_values(case: Case) -> Answers:
    (known, new), values = _rows(case), case.train[case.job.target].to_numpy()
    days, new_days = (
        pd.to_datetime(rows[case.job.extra]).to_numpy("datetime64[D]").astype(int)
        for rows in (case.train, case.test)
    )
    kriged = np.zeros((len(new_days), len(LEVELS)))
    for day in np.unique(new_days):
        model = Kriging.by_reml(known.take(days == day), values[days == day])
        kriged[new_days == day] = model.quantiles(new.take(new_days == day))
    dated = np.column_stack([known.columns, days]), np.column_stack([new.columns, new_days])
    forest = _quantile_forest(dated[0], values, dated[1])
    return {"kriging by day": kriged, "quantile forest": forest}


def _rates(case: Case) -> Answers:
    """A presence is a count whose exposure is 1."""
    job, (known, new) = case.job, _rows(case)
    target = case.train[job.target].to_numpy(float)
    exposure, new_exposure = (
        rows[job.extra].to_numpy(float) if job.extra else np.ones(len(rows))
        for rows in (case.train, case.test)
    )
    forest = _forest(200, leaf_size=10 if job.kind == "presence" else 4)
    forest.fit(known.columns, target / exposure, exposure)
    answers = {"forest": forest.predict(new.columns) * new_exposure}

    if "depth" in case.train:  # Trawl surveys are usually modelled as quadratic in its log.
        parts = (_with_log_depth(rows) for rows in (case.train, case.test))
        known, new = _rows(Case(job, *parts), ["log_depth", "squared", "year"])
    arrays = {"target": target, "exposure": exposure, "new_exposure": new_exposure, **vars(known)}
    arrays |= {f"new_{name}": values for name, values in vars(new).items()}
    if found := ask_peer(GPBOOST, job.kind, arrays):
        answers["GPBoost"] = found["expected"]
    return answers


def _series(case: Case) -> Answers:
    known, new = (_without_gaps(rows, int(case.job.extra)) for rows in (case.train, case.test))
    boosting = {"num_leaves": 15, "colsample_bytree": 0.3, "reg_lambda": 1}
    models = {
        "forest": RandomForestClassifier(300, random_state=0),
        "LightGBM": LGBMClassifier(**boosting, verbose=-1, n_jobs=1),
    }
    labels = case.train[case.job.target].to_numpy()
    return {name: model.fit(known, labels).predict(new) for name, model in models.items()}


def _maps(case: MapCase) -> Answers:
    labels, image = case.burnt(case.train), case.image
    image = np.where(np.isfinite(image), image, np.nanmean(image, (1, 2), keepdims=True))
    labelled = case.has_data & (labels > 0)

    def mapped(bands: np.ndarray) -> np.ndarray:
        forest = RandomForestClassifier(100, random_state=0)
        forest.fit(bands[:, labelled].T, labels[labelled])
        return forest.predict(bands.reshape(len(bands), -1).T).reshape(labels.shape)

    plain, means = mapped(image), [uniform_filter(image, (0, side, side)) for side in (3, 5)]
    codes = np.unique(plain)
    # A tie goes to the pixel's own class.
    votes = [uniform_filter(1.0 * (plain == code), 5) + 1e-3 * (plain == code) for code in codes]
    return {
        "forest": plain,
        "forest with window means": mapped(np.concatenate([image, *means])),
        "forest with majority filter": codes[np.argmax(votes, axis=0)],
    }


def _rows(case: Case, features: list[str] | None = None) -> tuple[Rows, Rows]:
    """Return the training and the test rows, with indicators for text."""
    both, n_train = pd.concat([case.train, case.test]), len(case.train)
    columns = np.zeros((len(both), 0))
    if features := features or case.job.features.split():
        columns = pd.get_dummies(both[features], drop_first=True).to_numpy(float)
    columns = columns[:, columns[:n_train].std(axis=0) > 0]
    columns = (columns - columns[:n_train].mean(axis=0)) / columns[:n_train].std(axis=0)
    rows = Rows(both[["x", "y"]].to_numpy(float), np.column_stack([np.ones(len(both)), columns]))
    is_train = np.arange(len(both)) < n_train
    return rows.take(is_train), rows.take(~is_train)


def _with_log_depth(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(log_depth=np.log(rows["depth"]), squared=(np.log(rows["depth"]) - 5) ** 2)


def _without_gaps(rows: pd.DataFrame, n_steps: int) -> np.ndarray:
    """Return the columns of the series, with each gap bridged by a straight line in time."""
    by_step = rows.filter(regex=r"^t\d").to_numpy().reshape(len(rows), n_steps, -1).swapaxes(0, 1)
    filled = pd.DataFrame(by_step.reshape(n_steps, -1)).interpolate(limit_direction="both")
    return filled.to_numpy().reshape(by_step.shape).swapaxes(0, 1).reshape(len(rows), -1)


def _forest(n_trees: int, leaf_size: int) -> RandomForestRegressor:
    settings = {"min_samples_leaf": leaf_size, "max_features": 0.5, "random_state": 0}
    return RandomForestRegressor(n_trees, **settings)


def _quantile_forest(known: np.ndarray, values: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return the quantiles of the values that share a leaf with each new row."""
    forest, order = _forest(150, leaf_size=3).fit(known, values), np.argsort(values)
    weights = np.zeros((len(new), len(values)), np.float32)
    for leaves, new_leaves in zip(forest.apply(known)[order].T, forest.apply(new).T, strict=True):
        shared = new_leaves[:, None] == leaves
        weights += shared / shared.sum(axis=1, keepdims=True, dtype=np.float32)
    ranks = [np.searchsorted(total / total[-1], LEVELS) for total in weights.cumsum(axis=1)]
    return values[order][np.minimum(ranks, len(values) - 1)]
