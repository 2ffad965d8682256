"""Composing and checking configs. Nothing here imports torch, so mistakes are refused at once."""

from stargeo.config.checks import Config, checked
from stargeo.config.composing import CONFIG_DIR, compose, parse_overrides

__all__ = ["CONFIG_DIR", "Config", "checked", "compose", "parse_overrides"]
