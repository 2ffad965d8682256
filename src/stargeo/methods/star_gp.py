"""STAR-GP: regions for how the mapping changes, and a spatial effect for what neighbours share."""

from dataclasses import fields
from typing import Any

from stargeo.methods.interface import Method, Setup
from stargeo.methods.star_gp_classes import StarGpClasses
from stargeo.methods.star_gp_values import StarGpValues


def star_gp(setup: Setup, **settings: Any) -> Method:
    """Return the form of STAR-GP that suits the task, with those of the keys that it has."""
    kind = StarGpClasses if setup.task == "classification" else StarGpValues
    keys = {field.name for field in fields(kind)}
    return kind(setup, **{key: value for key, value in settings.items() if key in keys})
