"""Composing and checking configs. Nothing here imports torch, so mistakes are refused at once."""

from stargeo.config.checks import CONFIG_DIR, Config, checked
from stargeo.config.composing import Composer, compose, effective
from stargeo.config.overrides import parse_overrides

__all__ = ["CONFIG_DIR", "Composer", "Config", "checked", "compose", "effective", "parse_overrides"]
