"""Composing and checking configs. Nothing here imports torch, so mistakes are refused at once."""

from stargeo.config.checks import Config, checked
from stargeo.config.composing import CONFIG_DIR, Composer, compose
from stargeo.config.words import parse_overrides

__all__ = ["CONFIG_DIR", "Composer", "Config", "checked", "compose", "parse_overrides"]
