"""Finding and reading finished runs, and telling how their settings differ."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from stargeo.comparison.blocks import BLOCKS_FILE, Sums
from stargeo.config import CONFIG_DIR
from stargeo.errors import StargeoError
from stargeo.files import read_json
from stargeo.fingerprints import digest
from stargeo.reporting.run_report import DIAGNOSTICS_FILE
from stargeo.run_folder import SUPERSEDED, is_finished
from stargeo.state_files import SKELETON, read_skeleton

ABSENT = "-"
CONTENTS = "input checksum"


@dataclass(frozen=True)
class SavedRun:
    """What a comparison reads from a run's folder."""

    folder: Path
    data_name: str
    simulated: bool
    scores: dict[str, dict[str, float | None]]  # by "val" and "test"
    n_regions: int
    settings: dict[str, str]  # as they would be typed: method, method.alpha, seed, ...
    test_rows: str  # a checksum; empty if no row tests
    val_rows: str
    n_tested: int
    sums: Sums | None


def find_runs(paths: Sequence[str | Path]) -> list[Path]:
    """Return the finished runs that the folders are or hold, each once."""
    found: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
        if not path.is_dir():
            raise StargeoError(f"{path} is not a folder: give the folders of runs or sweeps")
        if not (runs := _runs_under(path)):
            raise StargeoError(f"{path} holds no finished run: none has a metrics.json")
        found |= {run.resolve(): run for run in runs}
    return list(found.values())


def read_run(folder: Path) -> SavedRun:
    """Read a finished run."""
    try:
        if (folder / "model" / SKELETON).is_file():
            read_skeleton(folder / "model")  # It refuses a newer format.
        metrics, record = read_json(folder / "metrics.json"), read_json(folder / "run.json")
        tested = record["rows"]["test"]
        settings = _typed_settings(record["config"])
        # Two runs of one config are still different runs if these differ.
        contents = sorted(record["inputs"].values())
        if not contents and not metrics["simulated"]:  # A frame in memory has no checksum.
            contents = [metrics["dataset"], record.get("rows_read")]
        settings[CONTENTS] = digest(contents)[:8]
        settings["stargeo"] = record["versions"]["stargeo"]
        return SavedRun(
            folder,
            metrics["dataset"],
            metrics["simulated"],
            {role: dict(metrics[role]) for role in ("val", "test")},
            metrics["n_partitions"],
            settings,
            record["test_rows_sha256"] if tested else "",
            read_json(folder / DIAGNOSTICS_FILE)["val_rows_sha256"],
            tested,
            load_file(folder / BLOCKS_FILE) if tested else None,
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise StargeoError(
            f"{folder} is damaged or is no run of this stargeo ({error}): leave it out"
        ) from None


def varied_settings(runs: Sequence[SavedRun], pooled: Sequence[str]) -> list[str]:
    """Return the settings that tell the runs apart, other than the `pooled` ones.

    A key counts only where it differs under one choice, so dnn against lstm is not also `depth`.
    """
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    varied: list[str] = []
    for key in sorted(keys, key=lambda key: key == CONTENTS):
        section, dot, _ = key.partition(".")
        explaining = [section] if dot else []
        if key == CONTENTS:  # Another path explains other contents.
            explaining = [k for k in varied if k.startswith(("dataset", "transfer", "split"))]
        seen = defaultdict(set)
        for run in runs:
            seen[tuple(map(run.settings.get, explaining))].add(run.settings.get(key, ABSENT))
        if key not in pooled and any(len(values) > 1 for values in seen.values()):
            varied.append(key)
    return sorted(varied, key=lambda key: not key.startswith("method"))


def _runs_under(folder: Path) -> list[Path]:
    if is_finished(folder):
        return [folder]
    inner = (path for path in sorted(folder.iterdir()) if path.is_dir() and not path.is_symlink())
    shown = (path for path in inner if not path.name.startswith(".") and path.name != SUPERSEDED)
    return [run for path in shown for run in _runs_under(path)]


def _typed_settings(config: dict[str, Any]) -> dict[str, str]:
    settings = {}
    for name, section in config.items():
        if not isinstance(section, dict):
            settings[name] = _typed(section)
            continue
        if target := str(section.get("_target_", "")):
            settings[name] = _choice_names(name).get(target, target)
        settings |= {f"{name}.{k}": _typed(v) for k, v in section.items() if k != "_target_"}
    del settings["overwrite"]
    return settings


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_typed(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value)


@cache
def _choice_names(group: str) -> dict[str, str]:
    """Return the name of the YAML file of each target. The shortest name wins."""
    files = [path for path in CONFIG_DIR.glob("*/*.yaml") if path.parent.name == group]
    files.sort(key=lambda path: -len(path.stem))
    targets = (re.search(r"^_target_: (\S+)", path.read_text("utf-8"), re.M) for path in files)
    return {target[1]: path.stem for target, path in zip(targets, files, strict=True) if target}
