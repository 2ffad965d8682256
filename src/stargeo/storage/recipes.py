"""Configs as runs save them: our own choices go by name, so that their code is free to move."""

from stargeo.config import Config
from stargeo.config.choices import choice_names

NAME = "_name_"  # in place of `_target_`: the name of a YAML file, such as star_h


def with_names(config: Config) -> Config:
    """Return the config with a name for each `_target_` of ours. A user's own stays as it is."""
    saved = dict(config)
    for group, section in config.items():
        target = section.get("_target_", "") if isinstance(section, dict) else ""
        if name := choice_names(group).get(target):
            saved[group] = {NAME: name} | {k: v for k, v in section.items() if k != "_target_"}
    return saved


def with_targets(saved: Config) -> Config:
    """Undo `with_names`. An unknown name is a KeyError."""
    config = dict(saved)
    for group, section in saved.items():
        if isinstance(section, dict) and NAME in section:
            target = {name: target for target, name in choice_names(group).items()}[section[NAME]]
            config[group] = {k: v for k, v in section.items() if k != NAME} | {"_target_": target}
    return config
