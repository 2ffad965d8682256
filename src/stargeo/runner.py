"""One run: load, split, fit, evaluate, write."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from stargeo import targets
from stargeo.config import Config, compose
from stargeo.data.dataset import Dataset
from stargeo.files import write_json
from stargeo.fitted import FittedModel, choose_device
from stargeo.outcome import Outcome, evaluate
from stargeo.reporting.record import metrics_record, run_record
from stargeo.reporting.result_maps import write_result_maps
from stargeo.reporting.score_table import write_score_table
from stargeo.run_folder import MARKER, run_folder
from stargeo.saving import save_model
from stargeo.trial import Log, Trial, load_and_fit


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    metrics: dict[str, Any]  # as in metrics.json
    table: str  # as in metrics.md
    outcome: Outcome

    @property
    def model(self) -> FittedModel:
        """The fitted model."""
        return self.outcome.trial.model


def run(*overrides: str, folder: str | Path | None = None, data: Dataset | None = None) -> Run:
    """Do what `star-run` does with the same overrides, quietly. `data` stands in for `dataset`."""
    config = compose(*overrides)
    folder = folder or datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S-%f")
    return execute(config, Path(folder), list(overrides), data=data)


def execute(
    config: Config,
    folder: Path,
    overrides: list[str],
    data: Dataset | None = None,
    say: Callable[[str], object] | None = None,
) -> Run:
    """Run a checked config into `folder`. `overrides` are recorded as the command."""
    choose_device(config["device"])
    log = Log(say) if say else Log()
    with run_folder(folder, config["overwrite"]) as scratch:
        trial = _fit(config, log, data)
        with log.timing("predict"):
            outcome = evaluate(trial, scratch)
        with log.timing("write"):
            table = _write(outcome, scratch)
            metrics, record = metrics_record(outcome), run_record(outcome, config, overrides)
        metrics["seconds"] = {part: round(time, 3) for part, time in log.seconds.items()}
        write_json(metrics, scratch / MARKER)
        record["files"] = sorted([entry.name for entry in scratch.iterdir()] + ["run.json"])
        write_json(record, scratch / "run.json")
    log.say(f"\n{table}\nThe files are in {folder}")
    return Run(folder, metrics, table, outcome)


def _fit(config: Config, log: Log, data: Dataset | None, **extras: Any) -> Trial:
    if "transfer" in config:
        return targets.call(config["transfer"], config, log, data, **extras)
    return load_and_fit(config, log, data, **extras)


def _write(outcome: Outcome, folder: Path) -> str:
    """Write the model, the maps and the table, and return the table."""
    model = outcome.trial.model
    save_model(model, folder / "model")
    write_result_maps(outcome, folder)
    for report in model.method.reports:
        targets.locate(report)(outcome, folder)
    return write_score_table(outcome, folder)
