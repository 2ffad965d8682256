"""Reading the configs that runs and failed jobs have saved."""

from pathlib import Path
from typing import Any

from stargeo.config import Config
from stargeo.core.files import read_json
from stargeo.storage.migration import upgraded_config
from stargeo.storage.recipes import with_targets
from stargeo.storage.run_folder import FAILED_JOB


def read_record(folder: Path) -> dict[str, Any]:
    """Return a run's record, of any format, with its config as `compose` would give it."""
    record = read_json(folder / "run.json")
    return record | {"config": _as_composed(record["config"])}


def read_failed_config(folder: Path) -> Config:
    """Return the config that a sweep left in the folder of a failed job."""
    return _as_composed(read_json(folder / FAILED_JOB))


def _as_composed(saved: Config) -> Config:
    return with_targets(upgraded_config(saved))
