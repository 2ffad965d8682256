"""Keys that have no effect, by the rules of configs/idle.yaml."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import yaml

from stargeo.config.checks import CONFIG_DIR, Config
from stargeo.config.choices import as_typed, file_of, flat_settings, read_choice, root_defaults
from stargeo.core.errors import StargeoError

Facts = Callable[[str], bool]  # tests a condition on the data, such as "a classification task"
Idle = dict[str, str]  # each key that has no effect, and what makes it so


def idle_keys(
    config: Config, facts: Facts | None = None, among: Iterable[str] | None = None
) -> Idle:
    """Return the keys that have no effect. Without `facts`, only the config decides.

    `facts` is asked only about the keys in `among`, since an answer may have to load the data.
    """
    settings = flat_settings(config)
    wanted = list(settings if among is None else among)
    idle: Idle = {}
    for conditions, names in rules():
        keys = [k for k in wanted if k not in idle and {k, k.partition(".")[0]} & names]
        if keys and all(_holds(each, config, settings, facts) for each in conditions):
            idle |= dict.fromkeys(keys, " and ".join(_said(each, settings) for each in conditions))
    return idle


def changed_keys(config: Config, overrides: Iterable[str]) -> list[str]:
    """Return the keys that the overrides change from their default. Presets do not count."""
    settings = flat_settings(config)
    typed = [key for override in overrides for key in keys_set(override, config)]
    return [key for key in typed if key in settings and settings[key] != _default(key, config)]


def refuse_idle(config: Config, overrides: Sequence[str], facts: Facts | None = None) -> None:
    """Refuse an override that changes a key which has no effect."""
    for key, cause in idle_keys(config, facts, changed_keys(config, overrides)).items():
        raise no_effect(key, cause, config)


def no_effect(key: str, cause: str, config: Config) -> StargeoError:
    """Return the refusal of an idle key."""
    name = key if "." in key else f"{key}={flat_settings(config)[key]}"
    return StargeoError(f"{name} has no effect with {cause}: leave it out")


def without_idle(overrides: Iterable[str], config: Config, idle: Idle | None = None) -> list[str]:
    """Return the overrides, less those that set only idle keys."""
    idle = idle_keys(config) if idle is None else idle
    return [
        override
        for override in overrides
        if not (keys := keys_set(override, config)) or keys - idle.keys()
    ]


def keys_set(override: str, config: Config) -> set[str]:
    """Return the keys of `flat_settings` that an override sets."""
    key, _, value = override.lstrip("+").partition("=")
    if key.startswith("~"):
        return set()
    if value.startswith("{") and isinstance(config.get(key), dict):
        return {f"{key}.{name}" for name in config[key] if f"{name}:" in value}
    return {".".join(key.removesuffix("._target_").split(".")[:2])}


@cache
def rules() -> list[tuple[list[str], set[str]]]:
    """Return the conditions of each rule, and the keys that are idle if all of them hold."""
    entries = yaml.safe_load((CONFIG_DIR / "idle.yaml").read_text("utf-8"))
    return [(when.split(" and "), set(keys.split())) for when, keys in entries.items()]


def _parts(condition: str) -> tuple[str, bool, list[str]] | None:
    """Return the key, whether it must match, and the patterns; or None for a fact."""
    if " " in condition:
        return None
    key, _, patterns = condition.partition("=")
    return key.removesuffix("!"), not key.endswith("!"), patterns.split(",")


def _holds(condition: str, config: Config, settings: dict[str, Any], facts: Facts | None) -> bool:
    if not (parts := _parts(condition)):
        return facts is not None and facts(condition)
    key, must_match, patterns = parts
    section, dot, _ = key.partition(".")
    # A user's own method may have a key of the same name as one of ours, and mean another thing.
    if key not in settings or (dot and not file_of(section, config[section])):
        return False
    value = as_typed(settings[key]).lower()
    return any(fnmatchcase(value, pattern) for pattern in patterns) == must_match


def _said(condition: str, settings: dict[str, Any]) -> str:
    parts = _parts(condition)
    return f"{parts[0]}={as_typed(settings[parts[0]])}" if parts else condition


def _default(key: str, config: Config) -> Any:
    section, dot, name = key.partition(".")
    usual = root_defaults().get(section)
    if not dot:
        return usual
    file = file_of(section, config[section]) or (read_choice(section, usual) if usual else {})
    return file.get(name)
