"""From a composed config back to the YAML files that it was made of, and to its keys as typed."""

import json
import re
from functools import cache
from typing import Any

import yaml
from omegaconf import OmegaConf

from stargeo.config.checks import CONFIG_DIR, Config


def flat_settings(config: Config) -> dict[str, Any]:
    """Return the values by their dotted keys. A section's own name gives its choice."""
    settings = {}
    for name, section in config.items():
        if not isinstance(section, dict):
            settings[name] = section
            continue
        if target := str(section.get("_target_", "")):
            settings[name] = choice_names(name).get(target, target)
        settings |= {f"{name}.{key}": v for key, v in section.items() if key != "_target_"}
    return settings


def as_typed(value: Any) -> str:
    """Spell a value as a user would, without quotes."""
    if isinstance(value, list):
        return f"[{','.join(map(as_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_typed(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value)


def file_of(group: str, section: Config) -> Config:
    """Return the defaults and rules of a section's `_target_`; none if it is the user's own."""
    name = choice_names(group).get(section.get("_target_", ""))
    return read_choice(group, name) if name else {}


def method_defaults(name: str) -> Config:
    """Return the keys of one of our methods, with their default values."""
    return {k: v for k, v in read_choice("method", name).items() if not k.startswith("_")}


@cache
def root_defaults() -> Config:
    """Return the root config's choice for each group, and the values of its own keys."""
    root = yaml.safe_load((CONFIG_DIR / "config.yaml").read_text("utf-8"))
    entries = (entry for entry in root.pop("defaults") if isinstance(entry, dict))
    return root | dict(pair for entry in entries for pair in entry.items())


@cache
def read_choice(group: str, name: str) -> Config:
    """Return one of our YAML files, merged with those of its group that it builds on."""
    own: Any = OmegaConf.load(CONFIG_DIR / group / f"{name}.yaml")
    bases = [base for base in own.pop("defaults", []) if base != "_self_"]
    merged = OmegaConf.merge(*(read_choice(group, base) for base in bases), own)
    return OmegaConf.to_container(merged)  # type: ignore[return-value]


@cache
def choice_names(group: str) -> dict[str, str]:
    """Return the name of the YAML file of each target. The shortest name wins."""
    files = [path for path in CONFIG_DIR.glob("*/*.yaml") if path.parent.name == group]
    files.sort(key=lambda path: -len(path.stem))
    targets = (re.search(r"^_target_: (\S+)", path.read_text("utf-8"), re.M) for path in files)
    return {target[1]: path.stem for target, path in zip(targets, files, strict=True) if target}
