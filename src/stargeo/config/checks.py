"""Checking a composed config against the rules that its YAML files carry."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stargeo.config.rules import conform, describe
from stargeo.core.errors import StargeoError, suggest

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout has them at its root.
CONFIG_DIR = next(d for d in (_PACKAGE / "configs", _PACKAGE.parents[1] / "configs") if d.is_dir())
Config = dict[str, Any]
GROUPS = ("dataset", "split", "model", "method", "training")
OUTPUT_KEYS = ("quantiles", "exceed", "probability_bands")  # They change no fit and no score.
HIDDEN_KEYS = ("_allowed_", "_dataset_", "_method_")


def checked(
    composed: DictConfig,
    groups: tuple[str, ...] = GROUPS,
    typed: Sequence[str] = (),
    all_folds: bool = False,
) -> Config:
    """Return the config as plain values, without its rules, or refuse it in one line.

    `typed` are the overrides, if the config has no `hydra` section to list them.
    """
    if "hydra" in composed:
        typed = OmegaConf.to_container(composed.hydra.overrides.task)  # type: ignore[assignment]
    try:
        values: Any = {}
        for key in composed:
            if key != "hydra":
                node = "???" if OmegaConf.is_missing(composed, key) else composed[key]
                is_section = OmegaConf.is_config(node)
                values[key] = OmegaConf.to_container(node, resolve=True) if is_section else node
    except OmegaConfBaseException as error:
        raise StargeoError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    for group in groups:
        if not isinstance(values.get(group), dict):
            raise StargeoError(f"the config has no {group}: choose one with {group}=NAME")
    spellings = dict(override.lstrip("+").partition("=")[::2] for override in typed)
    config = _checked_section(values, "", {k: v for k, v in spellings.items() if "${" not in v})
    _check_split(config.get("split", {}), all_folds)
    return config


def unknown_key(key: str, known: list[str]) -> StargeoError:
    """Return the refusal of a key that does not exist."""
    section, dot, name = key.rpartition(".")
    # Names are matched without their section, which would make every key look similar.
    advice = suggest(name, [other.removeprefix(section + dot) for other in known])
    advice = advice.replace("mean '", f"mean '{section}{dot}")
    return StargeoError(f"there is no setting {key}: {advice if known else 'this choice has none'}")


def _checked_section(section: Config, prefix: str, typed: dict[str, str]) -> Config:
    rules = section.get("_allowed_", {})
    # A user's own class takes keys that our rules do not know. Its signature checks those.
    open_ended = not str(section.get("_target_", "stargeo.")).startswith("stargeo.")
    result = {}
    for key, value in section.items():
        if key in HIDDEN_KEYS:
            continue
        if value == "???" and str(section.get("_target_")).endswith("draws.group"):
            raise StargeoError(
                "split.column is required by split=group: name a column of IDs, or leave split "
                "out, as the default keeps each polygon or site whole"
            )
        if value == "???":
            raise StargeoError(f"{prefix}{key} is required: {describe(rules.get(key, 'any'))}")
        if key in rules:
            result[key] = conform(prefix + key, value, rules[key], typed.get(prefix + key))
        elif isinstance(value, dict) and ("_allowed_" in value or "_target_" in value):
            result[key] = _checked_section(value, f"{prefix}{key}.", typed)
        elif key == "_target_":
            result[key] = conform(prefix + key, value, "str")
        elif open_ended:
            result[key] = value
        else:
            sections = [name for name in GROUPS if not prefix]
            raise unknown_key(f"{prefix}{key}", [prefix + name for name in [*rules, *sections]])
    if not open_ended and (missing := [key for key in rules if key not in result]):
        raise StargeoError(f"{prefix}{missing[0]} is required: {describe(rules[missing[0]])}")
    return result


def _check_split(split: Config, all_folds: bool) -> None:
    if not split.get("_target_", "").startswith("stargeo."):
        return
    if split.get("val", 0) + split.get("test", 0) >= 1:
        raise StargeoError("split.val and split.test leave no rows to train on: lower them")
    if (fold := split.get("fold")) == "all":
        if not all_folds:
            raise StargeoError("one run takes one fold: set split.fold, or use stargeo.sweep")
    elif fold and fold > split["folds"]:
        raise StargeoError(f"split.fold is {fold}, but split.folds is only {split['folds']}")
