"""One job of a sweep, in whichever process a launcher starts it."""

import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from math import inf
from pathlib import Path

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from stargeo.config import checked
from stargeo.core.errors import StargeoError
from stargeo.core.files import read_json
from stargeo.core.notes import warnings_in
from stargeo.storage.run_folder import ERROR_LOG, MARKER, STAGES, failure, is_finished


@dataclass
class JobRunner:
    """What a launcher calls for each job. It reports a failure through the job's folder."""

    root: Path
    flags: list[str]
    say: Callable[[str], object]
    gpus: list[str] = field(default_factory=list)  # to share out among this machine's workers
    describes: bool = True  # whether the first job says what it read, as a single run does

    def __call__(self, composed: DictConfig) -> None:
        context, start = HydraConfig.get(), time.perf_counter()
        folder, said = Path(context.runtime.output_dir), list[str]()
        overrides = [
            override for override in context.overrides.task if not override.startswith("runner=")
        ]

        describes = self.describes and context.job.num == 0

        def note(text: str) -> None:
            if describes and not said:
                self.say(text.partition("\n")[0])
            said.append(text)

        try:
            self._run(composed, folder, overrides, note)
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and "SUBMITIT_EXECUTOR" in os.environ:
                raise  # That is how submitit ends a job which it has put back in the queue.
            reason = str(error) if isinstance(error, StargeoError) else repr(error)
            log_failure(folder, reason, "\n".join([*said, traceback.format_exc()]))
        verdict = "FAILED"
        if not failure(folder):
            # Warnings wait for the table, which gives each once with all the jobs it concerns.
            later = warnings_in(read_json(folder / "run.json"))
            for line in said[0].splitlines()[1:] if describes and said else ():
                if line.strip() not in later:
                    self.say(line)
            name, score = validation_score(folder)
            verdict = f"{read_json(folder / MARKER)['val_rows']} {name} {score:.4g}"
        self.say(f"  {folder.name}: {verdict} ({time.perf_counter() - start:.1f} s)")

    def _run(
        self, composed: DictConfig, folder: Path, overrides: list[str], say: Callable[[str], object]
    ) -> None:
        locks = self.root / STAGES / "locks"
        if self.gpus:  # The variable must be set before torch looks for GPUs.
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpus[worker_number(locks)[0] % len(self.gpus)]
        from stargeo.runner import execute
        from stargeo.storage.fingerprints import is_current, run_fingerprint

        config = checked(composed, typed=overrides)
        # A job can outlive a sweep that was killed. The next sweep's job then waits for it.
        with FileLock(locks / folder.name):
            (folder / ERROR_LOG).unlink(missing_ok=True)
            if not is_current(folder, run_fingerprint(config)):
                command, stages = [*self.flags, *overrides], self.root / STAGES
                execute(config, folder, command, None, say, stages, in_sweep=True)


@cache
def worker_number(locks: Path) -> tuple[int, FileLock]:
    """Return the lowest number that no living worker has, and the lock that keeps it ours."""
    for number in count():
        lock = FileLock(locks / f".worker-{number}", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            continue
        break
    return number, lock


def validation_score(folder: Path) -> tuple[str, float]:
    """Return a finished job's weighted F1 or its RMSE, which is infinite if no row validates."""
    val = read_json(folder / MARKER)["val"]
    return ("F1", val["f1_weighted"]) if "f1_weighted" in val else ("RMSE", val.get("rmse", inf))


def log_failure(folder: Path, reason: str, details: str = "") -> None:
    """Write the reason on the first line, and the details below it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ERROR_LOG).write_text(f"{' '.join(reason.split())}\n\n{details}", encoding="utf-8")


def has_ended(folder: Path) -> bool:
    """Return whether a job has either finished or logged its failure."""
    return is_finished(folder) or (folder / ERROR_LOG).is_file()
