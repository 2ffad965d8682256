"""The test rows of a configuration's folds, pooled in one file beside the folds' folders."""

import re
from collections import defaultdict
from pathlib import Path

from stargeo.config import Config
from stargeo.core.files import atomic
from stargeo.storage.fingerprints import settings_digest
from stargeo.storage.run_folder import FOLD_ROWS, OUT_OF_FOLD


def pool_folds(finished: dict[Path, Config]) -> None:
    """Write the file of each configuration that has all of its folds among the finished jobs."""
    import pandas as pd

    from stargeo.formats.spreadsheet import write_csv

    folds: dict[str, dict[int, Path]] = defaultdict(dict)
    for folder, config in finished.items():
        if (folder / FOLD_ROWS).is_file():
            any_fold = config | {"split": config["split"] | {"fold": None}}
            folds[settings_digest(any_fold)][config["split"]["fold"]] = folder
    for folders in folds.values():
        first = folders[min(folders)]
        if len(folders) == finished[first]["split"].get("folds"):
            # Folds can differ in their columns, as when only one of them drops a member.
            rows = pd.concat(pd.read_parquet(folders[fold] / FOLD_ROWS) for fold in sorted(folders))
            with atomic(_pooled_file(first)) as scratch:
                write_csv(rows.sort_values([k for k in ("row", "column") if k in rows]), scratch)


def clear_pooled(root: Path) -> None:
    """Remove an earlier sweep's pooled files, whose folds may be about to change."""
    for rows in root.glob(f"*/{FOLD_ROWS}"):
        _pooled_file(rows.parent).unlink(missing_ok=True)


def _pooled_file(fold: Path) -> Path:
    """Return base_out_of_fold.csv for base_fold-1, and plain out_of_fold.csv for fold-1."""
    rest = re.sub(r"(^|_)fold-\d+", "", fold.name).lstrip("_.")
    return fold.with_name(OUT_OF_FOLD if rest in ("", "run") else f"{rest}_{OUT_OF_FOLD}")
