"""One run: load, split, fit, evaluate, write."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from stargeo.config import Config, compose
from stargeo.config.checks import OUTPUT_KEYS
from stargeo.config.idle import Idle, idle_keys, refuse_idle, without_idle
from stargeo.core import targets
from stargeo.core.errors import StargeoError
from stargeo.core.files import read_json, write_json
from stargeo.core.notes import warn, warnings_in
from stargeo.data.dataset import Dataset
from stargeo.experiment.evaluation import evaluate
from stargeo.experiment.idle_facts import facts_of, refuse_other_recipe
from stargeo.experiment.outcome import Outcome
from stargeo.experiment.stages import StageStore
from stargeo.experiment.trial import Log, Trial, load_and_fit, load_dataset
from stargeo.inference.fitted import FittedModel, choose_device
from stargeo.inference.request import Request
from stargeo.inference.saving import code_needed, load, save_model
from stargeo.models.building import own_random_streams
from stargeo.reporting.diagnostics import write_diagnostics
from stargeo.reporting.held_out_files import write_held_out_rows
from stargeo.reporting.method_files import write_method_files
from stargeo.reporting.prediction_files import PredictionFiles
from stargeo.reporting.record import metrics_record, run_record
from stargeo.reporting.result_maps import write_result_maps
from stargeo.reporting.run_report import write_report
from stargeo.reporting.score_table import write_score_table
from stargeo.storage.fingerprints import (
    digest,
    file_digest,
    is_current,
    own_targets,
    run_fingerprint,
    sources_digest,
)
from stargeo.storage.own_code import own_source_digest, require_current
from stargeo.storage.run_folder import MARKER, STAGES, new_folder, run_folder

# The data set that was loaded last, with its files' checksums, for the next job of a sweep.
_loaded: dict[str, tuple[Dataset, list[str]]] = {}


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    metrics: dict[str, Any]  # as in metrics.json
    table: str  # as in metrics.md
    warnings: list[str]  # what was left out, filled in or taken on trust
    _outcome: Outcome | None = None
    _trust: Sequence[str] = ()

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
        return load(self.folder, trust=self._trust) if self.skipped else self.outcome.trial.model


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
    The run's notes are raised as `StargeoWarning`, also if it was finished earlier.
    """
    config = compose(*overrides, own_data=data is not None and not data.simulated)
    folder = Path(folder or new_folder()).expanduser()
    if resume and data is None and is_current(folder, run_fingerprint(config)):
        table = (folder / "metrics.md").read_text(encoding="utf-8")
        notes = warnings_in(read_json(folder / "run.json"))
        result = Run(folder, read_json(folder / MARKER), table, notes, None, code_needed(config))
    else:
        shared = Path(stages).expanduser() if stages else None
        result = execute(config, folder, list(overrides), data, say, shared)
    warn(result.warnings)
    return result


def execute(
    config: Config,
    folder: Path,
    overrides: list[str],
    data: Dataset | None = None,
    say: Callable[[str], object] | None = None,
    stages: Path | None = None,
    in_sweep: bool = False,
) -> Run:
    """Run a checked config into `folder`. `overrides` are recorded as the command.

    A job `in_sweep` may be given keys that have an effect only in other jobs.
    """
    choose_device(config["device"])
    said: list[str] = []

    def tell(text: str) -> None:
        said.append(text)
        if say:
            say(text)

    log = Log(tell)
    store = StageStore(stages or folder / STAGES, log.say)
    with run_folder(folder, config["overwrite"]) as scratch, own_random_streams(config["seed"]):
        with log.timing("load"):
            # The inputs are hashed before they are read, so a change during the run shows later.
            fingerprint = run_fingerprint(config) if data is None else None
            sources = _own_sources(config)
            refuse_other_recipe(config, overrides)
            data, idle = _load(config, [] if in_sweep else overrides, data, shared=bool(stages))
            overrides = without_idle(overrides, config, idle) if in_sweep else overrides
        asked = {key: config[key] for key in OUTPUT_KEYS if key in config and key not in idle}
        request = Request.checked(**asked)
        try:
            trial = _fit(config, log, data, fit_stage=store.fit_stage)
        except StargeoError:
            if stages is None and not any(store.folder.glob("*/fitted")):  # It holds only locks.
                shutil.rmtree(store.folder, ignore_errors=True)
            raise
        trial.model = trial.model.asking(request)
        fold = config["split"].get("fold") if in_sweep and "transfer" not in config else None
        with log.timing("predict"), PredictionFiles(trial, scratch) as files:
            outcome = evaluate(trial, files, lists_tests=bool(fold))
        with log.timing("write"):
            table = _write(outcome, scratch, fold)
            metrics, record = metrics_record(outcome), run_record(outcome, config, overrides)
            record |= {"fingerprint": fingerprint, "stages_reused": store.reused}
            record |= {"own_code": sources, "idle_keys": list(idle)}
            record["warnings"] = notes = warnings_in(record)
            write_report(scratch, metrics, record)
        metrics["seconds"] = {part: round(time, 3) for part, time in log.seconds.items()}
        write_json(metrics, scratch / MARKER)
        record["files"] = sorted([entry.name for entry in scratch.iterdir()] + ["run.json"])
        write_json(record, scratch / "run.json")
    if stages is None:
        shutil.rmtree(store.folder, ignore_errors=True)
    for note in notes:  # Print those that the data's description and the table left out.
        if not any(note in text for text in [*said, table]):
            log.say(f"  {note}")
    log.say(f"\n{table}\nThe files are in {folder}")
    return Run(folder, metrics, table, notes, outcome)


def shared_dataset(config: Config) -> Dataset:
    """Load the data, unless the run before this one loaded the same."""
    source = {"dataset": config["dataset"], "split": {"column": config["split"].get("column")}}
    key = digest(source, sources_digest(source), str(Path.cwd()))
    if key not in _loaded or _loaded[key][1] != _checksums(_loaded[key][0]):
        _loaded.clear()
        data = load_dataset(config)
        _loaded[key] = data, _checksums(data)
    return _loaded[key][0]


def _load(
    config: Config, overrides: list[str], given: Dataset | None, shared: bool
) -> tuple[Dataset | None, Idle]:
    """Return the data and the keys that it makes idle, unless the overrides change one of them."""
    read = cache(lambda: given or (shared_dataset if shared else load_dataset)(config))
    facts = facts_of(config, read, given is not None)
    refuse_idle(config, overrides, facts)
    if "transfer" in config:  # It loads its own regions.
        return given, idle_keys(config)
    return read(), idle_keys(config, facts)


def _own_sources(config: Config) -> dict[str, str]:
    """Identify the user's code, so that runs from before and after an edit are never pooled."""
    own = own_targets(config)
    for target in own.values():
        require_current(target)
    return {section: own_source_digest(target)[:8] for section, target in own.items()}


def _checksums(data: Dataset) -> list[str]:
    return [file_digest(path) for path in data.files if path.is_file()]


def _fit(config: Config, log: Log, data: Dataset | None, **extras: Any) -> Trial:
    if "transfer" in config:
        return targets.call(config["transfer"], config, log, data, **extras)
    return load_and_fit(config, log, data, **extras)


def _write(outcome: Outcome, folder: Path, fold: int | None) -> str:
    """Write the model, the maps and the table, and return the table."""
    model = outcome.trial.model
    save_model(model, folder / "model", outcome.trial.train or outcome.trial.val or None)
    write_result_maps(outcome, folder)
    write_diagnostics(outcome, folder)
    write_held_out_rows(outcome, folder, fold)
    write_method_files(outcome, folder)
    return write_score_table(outcome, folder)
