"""Reading a run's run.json."""

from pathlib import Path
from typing import Any

from stargeo.core.files import read_json
from stargeo.storage.migration import upgraded_config
from stargeo.storage.recipes import with_targets


def read_record(folder: Path) -> dict[str, Any]:
    """Return a run's record, of any format, with its config as `compose` would give it."""
    record = read_json(folder / "run.json")
    return record | {"config": with_targets(upgraded_config(record["config"]))}
