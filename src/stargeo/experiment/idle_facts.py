"""What the rules of configs/idle.yaml need to know of a run's data and its model."""

import inspect
from collections.abc import Callable

import pandas as pd

from stargeo.config import Config
from stargeo.config.choices import flat_settings
from stargeo.config.idle import Facts, changed_keys
from stargeo.core import targets
from stargeo.core.errors import StargeoError
from stargeo.data.dataset import Dataset, TableData
from stargeo.inference import saving

IMAGERY = ("raster", "sentinel2_cdl", "sim_crops")


def facts_of(config: Config, load: Callable[[], Dataset], given: bool = False) -> Facts:
    """Answer each question when it is asked, without `load` where the config tells.

    With `given`, the data is the caller's, and the config's `dataset` says nothing of it.
    """
    dataset = {} if given else config["dataset"]
    is_imagery = not given and flat_settings(config)["dataset"] in IMAGERY

    def validates() -> bool:
        words = pd.unique(load().column(config["split"]["column"]))
        return any(str(word).strip().lower().startswith("val") for word in words)

    def has_no_class_map() -> bool:
        return isinstance(load(), TableData) or not load().classes

    answers: dict[str, Callable[[], bool]] = {
        "no features": lambda: not is_imagery and not load().bands,
        "a classification task": lambda: (dataset.get("task") or load().task) == "classification",
        "data that gives no map of classes": has_no_class_map,
        "three periods or more": lambda: (t := load().time) is not None and len(pd.unique(t)) > 2,
        "a column that has validation rows": validates,
        "a frame given as data=": lambda: given and not load().files and not load().simulated,
        "a ready grid": lambda: len(load().files) == 1,
        "a grid built from its sources": lambda: len(load().files) > 1,
        "a model that takes no depth": lambda: _lacks(config["model"], "depth"),
        "a model that takes no width": lambda: _lacks(config["model"], "width"),
        "a model that takes no snapshot": lambda: _lacks(config["model"], "snapshot"),
    }
    return lambda question: answers[question]()


def refuse_other_recipe(config: Config, words: list[str]) -> None:
    """Refuse a method or model other than that of the run which a transfer adapts."""
    run, trust = (config.get("transfer", {}).get(key) for key in ("run", "trust"))
    keys = [key for key in changed_keys(config, words) if key.startswith(("method", "model"))]
    if not (run and keys):
        return
    saved = flat_settings(saving.load(run, config["device"], trust or ()).recipe)
    for key in keys:
        if flat_settings(config)[key] != saved.get(key):
            raise StargeoError(
                f"{key} has no effect with transfer.run, as {run} brings its own method and "
                "model: leave it out"
            )


def _lacks(model: Config, key: str) -> bool:
    """Return whether the user's own model is never given a key that our models have."""
    if model["_target_"].startswith("stargeo."):
        return False
    return key not in inspect.signature(targets.locate(model["_target_"])).parameters
