"""Tiny data and tiny fits of every method."""

from functools import cache

import numpy as np
import pandas as pd

import stargeo
from stargeo.config import CONFIG_DIR, effective
from stargeo.config.choices import read_choice
from stargeo.core.targets import locate
from stargeo.data.table import from_frame
from stargeo.experiment.trial import prepare, split

METHODS = sorted(path.stem for path in (CONFIG_DIR / "method").glob("*.yaml"))
GP_METHODS = ("nn_gls", "residual_kriging", "star_gp")
_STAR = "method.max_depth=1 method.min_samples=10"
_SHORTER = {
    "auto": "method.members=[gp]",
    "boosting": "method.rounds=20",
    "covid_gan": "method.steps=25 method.width=4",
    "maml": "method.meta_steps=2",
    "nn_gls": "method.refits=1",
    "star_gp": f"{_STAR} method.refits=1",
    "star_h": _STAR,
    "star_m": _STAR,
}


def quick(method, *extras):
    overrides = f"method={method} model.depth=2 model.width=8 training.epochs=8"
    return effective(*overrides.split(), *_SHORTER.get(method, "").split(), *extras)


@cache
def config_of(method):
    return stargeo.compose(*quick(method), "split=random")


def classifies(method):
    # A target that is a function builds the method that suits the task.
    target = locate(read_choice("method", method)["_target_"])
    return not isinstance(target, type) or "classification" in target.tasks


def fit(method, frame, **settings):
    """Fit to the column `value`, however poorly, and write nothing."""
    task = "regression" if frame["value"].dtype.kind == "f" else "classification"
    data = from_frame(frame, target="value", task=task, **settings)
    trial = prepare(config_of(method), *split(config_of(method), data))
    trial.model.method.fit(trial.train, trial.val)
    return trial


def survey(n_rows=150, seed=0):
    """Return a table in which the slope of `a` turns at x = 500, under a smooth field."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 1000, n_rows), random.uniform(0, 800, n_rows)
    a, b, noise = random.normal(size=(3, n_rows))
    value = np.where(x < 500, 3, -1) * a + b + np.sin(y / 200) + noise / 10
    return pd.DataFrame({"x": x, "y": y, "a": a, "b": b, "value": value})


def as_classes(frame):
    return frame.assign(value=np.where(frame["value"] > frame["value"].median(), "high", "low"))
