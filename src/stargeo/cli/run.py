"""star-run: one experiment, or with -m a sweep."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from stargeo.cli.faults import one_line_faults
from stargeo.config import CONFIG_DIR, checked
from stargeo.config.composing import complete_overrides, explaining_faults


def main() -> None:
    """Hand the command line to Hydra."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the reporting to us.
    with one_line_faults(), explaining_faults():
        flags = [word for word in sys.argv[1:] if word.startswith("-")]
        if set(flags) <= {"-m", "--multirun"}:
            sys.argv[1:] = flags + complete_overrides([w for w in sys.argv[1:] if w not in flags])
        _job()


@hydra.main(config_path=str(CONFIG_DIR), config_name="config", version_base="1.3")
def _job(composed: DictConfig) -> None:
    context = HydraConfig.get()
    folder = Path(context.runtime.output_dir)
    try:
        config = checked(composed)
        from stargeo.runner import execute  # Only now is torch worth its import time.

        execute(config, folder, list(context.overrides.task), say=print)
    finally:
        with suppress(OSError):
            folder.rmdir()  # Hydra made it. It is still empty if the run was refused.
