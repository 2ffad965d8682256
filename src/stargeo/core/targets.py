"""Calling what a config section names in its `_target_`."""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from stargeo.core.errors import StargeoError, suggest


def locate(target: str) -> Callable[..., Any]:
    """Import `module.name`, looking in the current folder too."""
    module, _, name = target.rpartition(".")
    if not target.startswith("stargeo.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise StargeoError(
            f"cannot import _target_ {target} ({error}): write it as module.Name, with the "
            "module installed or in the current folder"
        ) from None


def call(section: dict[str, Any], *arguments: Any, **offers: Any) -> Any:
    """Call the section's target with its settings, and with those `offers` that it names."""
    target = locate(section["_target_"])
    signature = inspect.signature(target)
    settings = {key: value for key, value in section.items() if key != "_target_"}
    settings = {
        key: value for key, value in offers.items() if key in signature.parameters
    } | settings
    try:
        signature.bind(*arguments, **settings)
    except TypeError as error:
        stray = [key for key in settings if key not in signature.parameters]
        offered = f"it can be given {', '.join(offers)} and its own settings"
        advice = suggest(stray[0], signature.parameters) if stray else offered
        raise StargeoError(f"{section['_target_']}: {error}; {advice}") from None
    return target(*arguments, **settings)
