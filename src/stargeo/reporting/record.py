"""metrics.json and run.json: a run's results and provenance, for programs."""

import hashlib
import platform
import shlex
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

import stargeo
from stargeo.config import Config
from stargeo.data.dataset import TableData
from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.inference.verdicts import Verdict
from stargeo.scoring.metrics import adjusted_rand_index
from stargeo.storage.fingerprints import LIBRARIES, file_digest
from stargeo.storage.recipes import with_names


def metrics_record(outcome: Outcome) -> dict[str, Any]:
    """Return the method's scores and summary, then each stage's scores."""
    method, data = outcome.trial.model.method, outcome.trial.data
    test, val = outcome.scores(Role.TEST), outcome.scores(Role.VAL)
    stages = {
        stage.label: {"test": test.get(stage.label, {}), "val": val.get(stage.label, {})}
        for stage in method.stages()
    }
    record = {"dataset": data.name, "simulated": data.simulated, "method": method.label}
    record |= stages[method.stages()[-1].label] | {"val_rows": outcome.name_of(Role.VAL)}
    record |= {"n_partitions": 1} | method.summary()
    if data.true_region is not None and "partition" in outcome.shown:
        known = outcome.shown_rows >= 0
        planted = data.true_region[outcome.shown_rows[known]]
        record["adjusted_rand_index"] = adjusted_rand_index(
            planted, outcome.shown["partition"][known]
        )
    return record | {"stages": stages}


def run_record(outcome: Outcome, config: Config, overrides: list[str]) -> dict[str, Any]:
    """Return what is needed to repeat the run, and to see what became of each row."""
    trial, data = outcome.trial, outcome.trial.data
    counts = np.bincount(outcome.roles, minlength=len(Role))
    unused = int(counts[Role.UNUSED]) - sum(outcome.unusable.values())
    left_out = Counter(data.left_out) + Counter(outcome.unusable)
    left_out["not used by the split"] = unused
    limits = {} if data.simulated else dict(outcome.limits)
    if "fold" in config["split"]:  # Another fold tests what this one does not.
        limits.pop("not tested", None)
    record = {
        "command": shlex.join(["star-run", *overrides]),
        "versions": {"stargeo": stargeo.__version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "seed": config["seed"],
        "device": trial.model.method.setup.training.device,
        "simulated": data.simulated,
        "inputs": {str(path): file_digest(path) for path in data.files},
        "rows_read": data.rows_read,
        "rows_left_out": {reason: count for reason, count in left_out.items() if count},
        "rows": {role.name.lower(): int(counts[role]) for role in Role if role},
        "test_rows_sha256": _test_rows_checksum(outcome),
        "predicted": outcome.tally.n_predicted,
        "predicted_with_gaps_filled": outcome.tally.rows[Verdict.FILLED],
        "not_predicted": outcome.tally.not_predicted(),
        "features": trial.model.preprocessor.names,
        "notes": data.notes | outcome.notes | limits,
    }
    if isinstance(data, TableData):
        record |= trial.model.preprocessor.repairs(data.features.iloc[outcome.predicted_rows])
    curves = {
        k: asdict(v) for stage in trial.model.method.stages() for k, v in stage.curves.items()
    }
    return record | {"config": with_names(config), "learning_curves": curves}


def _test_rows_checksum(outcome: Outcome) -> str:
    data, rows = outcome.trial.data, outcome.rows(Role.TEST)
    digest = hashlib.sha256(data.coords[rows])
    digest.update(data.target[rows].astype(np.float64))
    return digest.hexdigest()
