"""Opening a run that was saved in an earlier format."""

from typing import Any

from stargeo.storage.recipes import NAME

Saved = dict[str, Any]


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
    return contents | {"recipe": upgraded_config(contents["recipe"])}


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
