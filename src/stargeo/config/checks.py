"""Checking a composed config against the rules that its YAML files carry."""

from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stargeo.config.rules import conform, describe
from stargeo.errors import StargeoError, suggest

Config = dict[str, Any]
GROUPS = ("dataset", "split", "model", "method", "training")


def checked(composed: DictConfig, groups: tuple[str, ...] = GROUPS) -> Config:
    """Return the config as plain values, without its rules, or refuse it in one line."""
    try:
        values: Any = OmegaConf.to_container(composed, resolve=True)
    except OmegaConfBaseException as error:
        raise StargeoError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    values.pop("hydra", None)
    for group in groups:
        if not isinstance(values.get(group), dict):
            raise StargeoError(f"the config has no {group}: choose one with {group}=NAME")
    config = _checked_section(values, "")
    if config.get("split", {}).get("val", 0) + config.get("split", {}).get("test", 0) >= 1:
        raise StargeoError("split.val and split.test leave no rows to train on: lower them")
    return config


def _checked_section(section: Config, prefix: str) -> Config:
    rules = section.get("_allowed_", {})
    # A user's own class takes keys that our rules do not know. Its signature checks those.
    open_ended = not str(section.get("_target_", "stargeo.")).startswith("stargeo.")
    result = {}
    for key, value in section.items():
        if key in ("_allowed_", "_dataset_"):
            continue
        if value == "???":
            raise StargeoError(f"{prefix}{key} is required: {describe(rules.get(key, 'any'))}")
        if key in rules:
            result[key] = conform(prefix + key, value, rules[key])
        elif isinstance(value, dict) and ("_allowed_" in value or "_target_" in value):
            result[key] = _checked_section(value, f"{prefix}{key}.")
        elif key == "_target_" or open_ended:
            result[key] = value
        else:
            raise unknown_key(prefix + key, [prefix + name for name in rules])
    return result


def unknown_key(key: str, known: list[str]) -> StargeoError:
    """Return the refusal of a key that does not exist."""
    advice = suggest(key, known) if known else "this choice has no settings"
    return StargeoError(f"there is no setting {key}: {advice}")
