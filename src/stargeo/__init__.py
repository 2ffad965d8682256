"""Machine learning on spatial data: STAR, NN-GLS and the two joined."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stargeo.core.errors import StargeoError, StargeoWarning

if TYPE_CHECKING:
    from stargeo.comparison.writing import compare
    from stargeo.config import compose
    from stargeo.inference.applying import predict
    from stargeo.inference.saving import load
    from stargeo.runner import run
    from stargeo.sweeps.driver import sweep

__version__ = "0.1.0"
__all__ = [
    "StargeoError",
    "StargeoWarning",
    "compare",
    "compose",
    "load",
    "predict",
    "run",
    "sweep",
]

_HOMES = {
    "compose": "config",
    "run": "runner",
    "predict": "inference.applying",
    "load": "inference.saving",
    "sweep": "sweeps.driver",
    "compare": "comparison.writing",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: the methods need no Hydra or rasterio, and --help needs no torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'stargeo' has no attribute '{name}'")
    return getattr(import_module(f"stargeo.{_HOMES[name]}"), name)
