"""Finding and reading finished runs, and telling how their settings differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from stargeo.config.checks import OUTPUT_KEYS
from stargeo.config.choices import as_typed, flat_settings
from stargeo.core.errors import StargeoError
from stargeo.core.files import read_json
from stargeo.core.notes import warnings_in
from stargeo.reporting.run_report import DIAGNOSTICS_FILE
from stargeo.scoring.blocks import BLOCKS_FILE
from stargeo.scoring.metrics import Sums
from stargeo.storage.fingerprints import digest
from stargeo.storage.records import read_failed_config, read_record
from stargeo.storage.run_folder import FAILED_JOB, SUPERSEDED, is_finished
from stargeo.storage.state_files import SKELETON, read_skeleton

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
    idle: frozenset[str] = frozenset()  # settings that had no effect, and so tell no runs apart
    warnings: tuple[str, ...] = ()
    is_out_of_fold: bool = False  # whether its `val` scores are

    def setting(self, key: str) -> str:
        """Return a setting's value, if the run has it and it had an effect."""
        return ABSENT if key in self.idle else self.settings.get(key, ABSENT)


@dataclass(frozen=True)
class FailedJob:
    """A job of a sweep that has no result."""

    folder: Path
    settings: dict[str, str]

    def is_like(self, run: SavedRun, but: Sequence[str] = ()) -> bool:
        """Return whether the run has this job's settings, other than those named."""
        # A transfer takes these from the run that it adapts, so a job's config lacks them.
        borrowed = (
            ("method", "model") if self.settings.get("transfer.run", "null") != "null" else ()
        )
        return all(
            key in but
            or key in run.idle
            or key.startswith(borrowed)
            or run.settings.get(key) == own
            for key, own in self.settings.items()
        )


def find_runs(paths: Sequence[str | Path]) -> list[Path]:
    """Return the finished runs that the folders are or hold, each once."""
    found: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
        if not path.is_dir():
            raise StargeoError(f"{path} is not a folder: give the folders of runs or sweeps")
        if not (runs := list(filter(is_finished, _jobs_under(path)))):
            raise StargeoError(f"{path} holds no finished run: none has a metrics.json")
        found |= {run.resolve(): run for run in runs}
    return list(found.values())


def find_failures(paths: Sequence[str | Path]) -> list[FailedJob]:
    """Return the failed jobs that the folders hold."""
    found = (job for path in paths for job in _jobs_under(Path(path).expanduser()))
    return read_failures([job for job in found if not is_finished(job)])


def read_failures(folders: Sequence[Path]) -> list[FailedJob]:
    """Read the configs that a sweep left in the folders of its failed jobs."""
    return [FailedJob(each, _typed_settings(read_failed_config(each))) for each in folders]


def read_run(folder: Path) -> SavedRun:
    """Read a finished run."""
    try:
        if (folder / "model" / SKELETON).is_file():
            read_skeleton(folder / "model")  # It refuses a newer format.
        metrics, record = read_json(folder / "metrics.json"), read_record(folder)
        tested = record["rows"]["test"]
        settings = _typed_settings(record["config"])
        # Two runs of one config are still different runs if these differ.
        contents = sorted(record["inputs"].values())
        if not contents and not metrics["simulated"]:  # A frame in memory has no checksum.
            contents = [metrics["dataset"], record.get("rows_read")]
        settings[CONTENTS] = digest(contents)[:8]
        settings["stargeo"] = record["versions"]["stargeo"]
        settings |= {f"{part}.source": code for part, code in record.get("own_code", {}).items()}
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
            frozenset(record.get("idle_keys", ())),
            tuple(warnings_in(record)),
            metrics.get("val_rows") == "out-of-fold",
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
        if key == CONTENTS:  # Different paths already explain different checksums.
            explaining = [k for k in varied if k.startswith(("dataset", "transfer", "split"))]
        seen = defaultdict(set)
        for run in (run for run in runs if key not in run.idle):
            seen[tuple(map(run.settings.get, explaining))].add(run.settings.get(key, ABSENT))
        if key not in pooled and any(len(values) > 1 for values in seen.values()):
            varied.append(key)
    return sorted(varied, key=lambda key: not key.startswith("method"))


def _jobs_under(folder: Path) -> list[Path]:
    if is_finished(folder) or (folder / FAILED_JOB).is_file():
        return [folder]
    inner = (path for path in sorted(folder.iterdir()) if path.is_dir() and not path.is_symlink())
    shown = (path for path in inner if not path.name.startswith(".") and path.name != SUPERSEDED)
    return [job for path in shown for job in _jobs_under(path)]


def _typed_settings(config: dict[str, Any]) -> dict[str, str]:
    settings = flat_settings(config).items()
    return {key: as_typed(v) for key, v in settings if key not in ("overwrite", *OUTPUT_KEYS)}
