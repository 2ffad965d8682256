"""A sweep from start to end: check every job, run those that are missing, write the table."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.types import HydraContext
from omegaconf import DictConfig

from stargeo.config import Composer, Config, checked
from stargeo.config.composing import explaining_faults, hydra_resolver
from stargeo.config.hydra_private import Callbacks, is_basic
from stargeo.config.idle import without_idle
from stargeo.config.overrides import quoted
from stargeo.core.errors import StargeoError
from stargeo.core.files import write_json
from stargeo.core.notes import warn
from stargeo.storage.fingerprints import is_current, run_fingerprint
from stargeo.storage.recipes import with_names
from stargeo.storage.run_folder import (
    ERROR_LOG,
    FAILED_JOB,
    SUPERSEDED,
    claimed,
    clear_comparison,
    failure,
    is_finished,
)
from stargeo.sweeps.folders import JobFolders, job_name, plain_name
from stargeo.sweeps.grid import first_job, grid, results_folder, samples
from stargeo.sweeps.idle import refuse_idle_everywhere
from stargeo.sweeps.job import JobRunner, log_failure
from stargeo.sweeps.launching import Launcher
from stargeo.sweeps.pooling import clear_pooled, pool_folds
from stargeo.sweeps.searching import Search

if TYPE_CHECKING:
    from stargeo.comparison.table import Comparison


def sweep(
    *overrides: str, folder: str | Path | None = None, say: Callable[[str], object] | None = None
) -> "Comparison":
    """Do what `star-run -m` does with the same overrides; quietly, unless `say` is `print`.

    The jobs' notes are raised as `StargeoWarning`.
    """
    composer = Composer()
    where = [f"hydra.sweep.dir={quoted(str(folder))}"] if folder else []
    completed = composer.complete([*overrides, *where], sweeping=True)
    first = composer.compose(first_job(composer, completed))
    return run_sweep(composer, completed, first, say or _silent, warns=True)


def run_sweep(
    composer: Composer,
    overrides: list[str],
    first: DictConfig,
    say: Callable[[str], object],
    warns: bool = False,
) -> "Comparison":
    """Run a sweep whose first job's config is `first`. If any job fails, raise at the end."""
    typed = [override for override in overrides if override not in first.hydra.overrides.hydra]
    params = getattr(first.hydra.sweeper, "params", None) or {}
    swept = [*(f"{key}={values}" for key, values in params.items()), *typed]
    driver = Driver(composer, first, say)
    search = None if is_basic(first.hydra.sweeper._target_) else Search(driver, swept)
    batch = [] if search else grid(composer, swept)
    sampled = samples(composer, swept)
    for sample in sampled:
        driver.check(sample)
    jobs = driver.plan(batch) if batch else []
    refuse_idle_everywhere(
        [(each, driver.check(each, n)[0]) for n, each in enumerate(batch or sampled)]
    )
    with claimed(driver.root):
        clear_comparison(driver.root)
        clear_pooled(driver.root)
        driver.context.callbacks.on_multirun_start(first, config_name=composer.name)
        try:
            search.run() if search else driver.run(jobs)
        except KeyboardInterrupt:
            say(f"\nTo go on, repeat the command with hydra.sweep.dir={driver.root}")
            raise
        driver.context.callbacks.on_multirun_end(first, config_name=composer.name)
        kept = [
            override
            for override in overrides
            if not override.startswith(("hydra.sweep.dir", "hydra.run.dir"))
        ]
        return driver.conclude(shlex.join(["star-run", "-m", *composer.flags, *kept]), warns)


@dataclass(frozen=True)
class SweepJob:
    """One run of a sweep."""

    overrides: list[str]
    config: Config
    name: str  # the name for its folder, unless an earlier run gave it one


class Driver:
    """Stands between the sweeper, which says what to run, and the launcher, which runs it."""

    def __init__(self, composer: Composer, first: DictConfig, say: Callable[[str], object]) -> None:
        self.composer, self.first, self.say = composer, first, say
        self.root = results_folder(first, "sweep")
        first.hydra.sweep.dir = str(self.root.absolute())
        self.context = HydraContext(composer.loader, Callbacks(first))
        self.job_runner = JobRunner(self.root.absolute(), composer.flags, say)
        self.launcher = Launcher(first, self.context, self.job_runner)
        self.folders = JobFolders(self.root)
        self.ended: dict[Path, str | None] = {}  # why each job failed, or None
        self.configs: dict[Path, Config] = {}  # of those jobs
        self._checked: dict[tuple[tuple[str, ...], int], tuple[Config, str]] = {}

    def check(self, overrides: Sequence[str], number: int = 0) -> tuple[Config, str]:
        """Return a job's config and its hydra.sweep.subdir, or refuse the whole sweep."""
        key = tuple(overrides), number
        if key not in self._checked:  # Composing is most of the time that planning takes.
            self._checked[key] = self._compose(overrides, number)
        return self._checked[key]

    def _compose(self, overrides: Sequence[str], number: int) -> tuple[Config, str]:
        with explaining_faults():
            composed = self.composer.loader.load_sweep_config(self.first, list(overrides))
            composed.hydra.job.num, composed.hydra.job.id = number, str(number)
            with hydra_resolver(composed):
                return checked(composed, all_folds=True), composed.hydra.sweep.subdir

    def plan(self, batch: Sequence[Sequence[str]], name: str | None = None) -> list[SweepJob]:
        """Return the checked jobs. Under cross-validation, each fold is one."""
        common = set.intersection(*map(set, batch))
        jobs = []
        for number, asked in enumerate(batch):
            config, subdir = self.check(asked, number)
            # Jobs that differ only in keys which have no effect on them become one job.
            if (overrides := without_idle(asked, config)) != list(asked):
                config, subdir = self.check(overrides, number)
            varied = [override for override in overrides if override not in common]
            own = name or (subdir != "auto" and plain_name(subdir)) or job_name(varied)
            if config["split"].get("fold") != "all":
                jobs.append(SweepJob(list(overrides), config, own))
                continue
            others = [override for override in overrides if not override.startswith("split.fold=")]
            for fold in range(1, config["split"]["folds"] + 1):
                one = config | {"split": config["split"] | {"fold": fold}}
                folder = f"{own}_fold-{fold}".removeprefix("run_")
                jobs.append(SweepJob([*others, f"split.fold={fold}"], one, folder))
        return jobs

    def run(self, jobs: list[SweepJob]) -> list[Path]:
        """Launch the jobs that are missing or out of date, and return every job's folder."""
        folders = self.folders.assign([job.config for job in jobs], [job.name for job in jobs])
        new = {f: job for f, job in zip(folders, jobs, strict=True) if f not in self.ended}
        missing = {folder: job for folder, job in new.items() if self._make_way(folder, job)}
        if len(new) > 1 or len(missing) < len(new):
            self.say(f"{len(new) - len(missing)} of {len(new)} job(s) already finished")
        if missing:
            root = f"hydra.sweep.dir={quoted(str(self.root.absolute()))}"
            places = {folder: f"hydra.sweep.subdir={quoted(folder.name)}" for folder in missing}
            self.launcher.launch(
                {f: [*job.overrides, root, places[f]] for f, job in missing.items()}
            )
            self.job_runner.describes = False
        for folder in new:
            self.ended[folder] = reason = failure(folder)
            self.configs[folder] = new[folder].config
            if reason and not (folder / ERROR_LOG).exists():
                log_failure(folder, reason)
            if reason:  # The table reads this config to find the row that lacks the job.
                write_json(with_names(new[folder].config), folder / FAILED_JOB)
        return folders

    def conclude(self, command: str, warns: bool) -> "Comparison":
        """Write and print the table of the jobs that finished, then list those that failed."""
        from stargeo.comparison.saved_runs import read_failures
        from stargeo.comparison.writing import write_comparison

        finished = [folder for folder, reason in self.ended.items() if not reason]
        failures = {folder.name: reason for folder, reason in self.ended.items() if reason}
        if finished:
            pool_folds({folder: self.configs[folder] for folder in finished})
            failed = read_failures([self.root / name for name in failures])
            comparison = write_comparison(finished, self.root, command, failed=failed)
            self.say(f"\n{comparison.text}\nThe files are in {self.root}")
            warn(comparison.warnings if warns else ())
        if not failures:
            return comparison
        for name, reason in () if finished else failures.items():
            self.say(f"FAILED {name}: {reason}")
        name, reason = next(iter(failures.items()))
        raise StargeoError(
            f"{len(failures)} of {len(self.ended)} jobs failed, each with an {ERROR_LOG} in its "
            f"folder; the first is {self.root / name}: {reason}"
        )

    def _make_way(self, folder: Path, job: SweepJob) -> bool:
        """Return whether the job has to run, and if so set aside its earlier run."""
        for name in (ERROR_LOG, FAILED_JOB):
            (folder / name).unlink(missing_ok=True)
        if not is_finished(folder):
            return True
        again = job.config["overwrite"]
        if not again and is_current(folder, run_fingerprint(job.config)):
            return False
        reason = "overwrite=true" if again else "its config, inputs or code have changed"
        self.say(f"  {folder.name}: {reason}, so the earlier run moves to {SUPERSEDED}/")
        self.folders.set_aside(folder)
        return True


def _silent(line: str) -> None:
    pass
