"""Opening a run that was saved in format 1. No other module knows what that format held."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stargeo.storage.recipes import NAME

Saved = dict[str, Any]

EVERYWHERE = {"distance": None}  # Format 1 set no limit to a method's reach.


def upgraded_config(config: Saved) -> Saved:
    """Give each import path of format 1 its name. A later config comes back as it is."""
    upgraded = dict(config)
    for group, section in config.items():
        if isinstance(section, dict) and (name := _NAMES.get(section.get("_target_", ""))):
            upgraded[group] = {NAME: name} | {k: v for k, v in section.items() if k != "_target_"}
    return upgraded


def upgraded_model(contents: Saved) -> Saved:
    """Return the contents of a `model/` folder as today's format holds them."""
    if contents["format"] > 1:
        return contents
    recipe, state = upgraded_config(contents["recipe"]), contents["method"]
    if upgrade := _STATES.get(recipe["method"].get(NAME)):
        state = upgrade(state)
    return contents | {"recipe": recipe, "method": state}


def _base(state: Saved) -> Saved:
    return {"learner": state["network"], "refitted": None, "epochs_run": state["epochs_run"]}


def _tree(state: Saved) -> tuple[Saved, Saved]:
    """Return the root's weights, which a tree no longer holds, and the rest of the tree."""
    root, *nodes = (_renamed(node, "network", "learner") for node in state["nodes"])
    return root["learner"], state | {"nodes": nodes}


def _star(state: Saved) -> Saved:
    root, tree = _tree(state["tree"])
    base = _base({"network": root, "epochs_run": 0.0})
    return state | {"base": base, "tree": tree, "reach": EVERYWHERE}


def _kriged(state: Saved) -> Saved:
    predictor = state["effect"]["predictor"] | {"spread": {}}
    effect = state["effect"] | {"predictor": predictor, "unseen_residuals": np.zeros(0)}
    upgraded = {"base": state["base"] and _base(state["base"]), "effect": effect}
    upgraded |= {"skew": None, "held_out_skew": None}
    plain = {"kind": "plain"}
    if not state.get("networks"):  # No mean was fitted by GLS.
        return upgraded | {"mean": plain, "plain": None}
    return upgraded | {"mean": {"kind": "average", "learners": state["networks"]}, "plain": plain}


def _star_gp(state: Saved) -> Saved:
    if "field" in state:  # It was fitted to classes.
        if field := state["field"]:
            labelled = _renamed(field["labelled"], "looks", "components")
            field = field | {"warp": {}, "labelled": labelled}
        return _star(state) | {"field": field, "field_reach": EVERYWHERE}
    upgraded = _kriged(state) | {"tree": None}
    if state["tree"]:
        root, tree = _tree(state["tree"])
        upgraded["tree"] = tree
        if tree["nodes"]:
            upgraded["mean"] = {"kind": "regional", "root": root, "reach": EVERYWHERE}
    return upgraded


def _zoned(state: Saved) -> Saved:
    zones = _renamed(state["zones"], "networks", "learners") | {"knots": None}
    bases = {name: _base(state[name]) for name in ("base", "shared") if name in state}
    return state | bases | {"zones": zones, "reach": EVERYWHERE}


def _deep_kriging(state: Saved) -> Saved:
    return _renamed(state, "network", "learner") | {"base": None, "reach": EVERYWHERE}


def _renamed(state: Saved, old: str, new: str) -> Saved:
    return {new if key == old else key: value for key, value in state.items()}


# By the method's name. A user's own method keeps its state as it saved it.
_STATES: dict[str, Callable[[Saved], Saved]] = {
    "base": _base,
    "boosting": lambda state: state | {"reach": EVERYWHERE},
    "covid_gan": lambda state: state | {"knots": None},
    "deep_kriging": _deep_kriging,
    "gwr": lambda state: state | {"reach": EVERYWHERE},
    "maml": _zoned,
    "nn_gls": _kriged,
    "residual_kriging": _kriged,
    "star_gp": _star_gp,
    "star_h": _star,
    "star_m": _star,
    "svann": _zoned,
}

_METHODS = {
    "base": "Base", "boosting": "Boosting", "covid_gan": "CovidGan", "deep_kriging": "DeepKriging",
    "gwr": "Gwr", "maml": "Maml", "nn_gls": "NnGls", "residual_kriging": "ResidualKriging",
    "ridge": "Ridge", "star_gp": "StarGp", "star_h": "StarH", "star_m": "StarM", "svann": "Svann",
}  # fmt: skip
_LOADERS = [
    "boston_mobility",
    "raster",
    "sim_crops",
    "sim_gp",
    "sim_mobility",
    "sim_regions",
    "table",
]
_NAMES = {
    **{f"stargeo.methods.{name}.{kind}": name for name, kind in _METHODS.items()},
    **{f"stargeo.models.networks.{name}": name for name in ("dnn", "lstm", "lstm_attention")},
    **{f"stargeo.data.{name}.load": name for name in _LOADERS},
    "stargeo.data.sentinel2.loader.load_sentinel2_cdl": "sentinel2_cdl",
    **{
        f"stargeo.data.splits.{n}": n for n in ("block", "column", "group", "last_period", "random")
    },
    "stargeo.data.folds.kfold": "kfold",
    "stargeo.transfer.steps.transfer": "region",
}
