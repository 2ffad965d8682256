"""One run: load, split, fit, evaluate, write."""

import shutil
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stargeo import targets
from stargeo.config import Config, compose
from stargeo.data.dataset import Dataset
from stargeo.errors import StargeoError
from stargeo.files import read_json, write_json
from stargeo.fingerprints import digest, file_digest, is_current, run_fingerprint, sources_digest
from stargeo.fitted import FittedModel, choose_device
from stargeo.outcome import Outcome, evaluate
from stargeo.reporting.diagnostics import write_diagnostics
from stargeo.reporting.record import metrics_record, run_record
from stargeo.reporting.result_maps import write_result_maps
from stargeo.reporting.run_report import write_report
from stargeo.reporting.score_table import write_score_table
from stargeo.run_folder import MARKER, STAGES, new_folder, run_folder
from stargeo.saving import load, save_model
from stargeo.stages import StageStore, own_random_streams
from stargeo.trial import Log, Trial, load_and_fit, load_dataset

# The data set that was loaded last, with its files' checksums, for the next job of a sweep.
_loaded: dict[str, tuple[Dataset, list[str]]] = {}


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    metrics: dict[str, Any]  # as in metrics.json
    table: str  # as in metrics.md
    _outcome: Outcome | None = None

    @property
    def skipped(self) -> bool:
        """Whether `resume` found the run finished, and so did nothing."""
        return self._outcome is None

    @property
    def outcome(self) -> Outcome:
        """The data, the split and each stage's predictions."""
        if self._outcome is None:
            raise StargeoError(f"{self.folder} was finished earlier: only its files remain")
        return self._outcome

    @property
    def model(self) -> FittedModel:
        """The fitted model."""
        return load(self.folder) if self.skipped else self.outcome.trial.model


def run(
    *overrides: str,
    folder: str | Path | None = None,
    data: Dataset | None = None,
    stages: str | Path | None = None,
    resume: bool = False,
    say: Callable[[str], object] | None = None,
) -> Run:
    """Do what `star-run` does with the same overrides; quietly, unless `say` is `print`.

    `data` stands in for `dataset`. Runs that name the same folder as `stages` share their loaded
    data and fitted stages. With `resume`, a run that `folder` already holds is not done again,
    unless its config, inputs or code have changed: then, as ever, it takes `overwrite=true`.
    """
    config, folder = compose(*overrides), Path(folder or new_folder()).expanduser()
    if resume and data is None and is_current(folder, run_fingerprint(config)):
        table = (folder / "metrics.md").read_text(encoding="utf-8")
        return Run(folder, read_json(folder / MARKER), table)
    shared = Path(stages).expanduser() if stages else None
    return execute(config, folder, list(overrides), data, say, shared)


def execute(
    config: Config,
    folder: Path,
    overrides: list[str],
    data: Dataset | None = None,
    say: Callable[[str], object] | None = None,
    stages: Path | None = None,
) -> Run:
    """Run a checked config into `folder`. `overrides` are recorded as the command."""
    choose_device(config["device"])
    log = Log(say) if say else Log()
    store = StageStore(stages or folder / STAGES, log.say)
    with run_folder(folder, config["overwrite"]) as scratch, own_random_streams(config["seed"]):
        with log.timing("load"):
            # Taken first, so that an input which changes during the run does not pass as read.
            fingerprint = run_fingerprint(config) if data is None else None
            if stages and data is None and "transfer" not in config:
                data = _shared_dataset(config)
        trial = _fit(config, log, data, fit_stage=store.fit_stage)
        with log.timing("predict"):
            outcome = evaluate(trial, scratch)
        with log.timing("write"):
            table = _write(outcome, scratch)
            metrics, record = metrics_record(outcome), run_record(outcome, config, overrides)
            record |= {"fingerprint": fingerprint, "stages_reused": store.reused}
            write_report(scratch, metrics, record)
        metrics["seconds"] = {part: round(time, 3) for part, time in log.seconds.items()}
        write_json(metrics, scratch / MARKER)
        record["files"] = sorted([entry.name for entry in scratch.iterdir()] + ["run.json"])
        write_json(record, scratch / "run.json")
    if stages is None:
        shutil.rmtree(store.folder, ignore_errors=True)
    log.say(f"\n{table}\nThe files are in {folder}")
    return Run(folder, metrics, table, outcome)


def _shared_dataset(config: Config) -> Dataset:
    """Load the data, unless the run before this one loaded the same."""
    source = {"dataset": config["dataset"], "column": config["split"].get("column")}
    key = digest(source, sources_digest(source), str(Path.cwd()))
    if key not in _loaded or _loaded[key][1] != _checksums(_loaded[key][0]):
        _loaded.clear()
        data = load_dataset(config)
        _loaded[key] = data, _checksums(data)
    data = copy(_loaded[key][0])
    data.notes, data.left_out = dict(data.notes), dict(data.left_out)  # A run may add to these.
    return data


def _checksums(data: Dataset) -> list[str]:
    return [file_digest(path) for path in data.files if path.is_file()]


def _fit(config: Config, log: Log, data: Dataset | None, **extras: Any) -> Trial:
    if "transfer" in config:
        return targets.call(config["transfer"], config, log, data, **extras)
    return load_and_fit(config, log, data, **extras)


def _write(outcome: Outcome, folder: Path) -> str:
    """Write the model, the maps and the table, and return the table."""
    model = outcome.trial.model
    save_model(model, folder / "model")
    write_result_maps(outcome, folder)
    write_diagnostics(outcome, folder)
    for report in model.method.reports:
        targets.locate(report)(outcome, folder)
    return write_score_table(outcome, folder)
