"""Handing jobs to a Hydra launcher, so that they share the machine and fail one at a time."""

import os
import shutil
import subprocess
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig

from stargeo.config.composing import explaining_faults
from stargeo.core.errors import StargeoError
from stargeo.sweeps.job import JobRunner, has_ended

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
Jobs = dict[Path, list[str]]  # each job's folder and overrides


class Launcher:
    """Runs jobs through the Hydra launcher plugin that the config names."""

    def __init__(self, composed: DictConfig, context: HydraContext, job_runner: JobRunner) -> None:
        self.job_runner, self.settings = job_runner, composed.hydra.launcher
        self.kind = self.settings._target_.rpartition(".")[2]
        self.wants_gpus = composed.device != "cpu"
        if self.kind == "SlurmLauncher" and not shutil.which("sbatch"):
            raise StargeoError("there is no sbatch on this machine: use runner=joblib here")
        with explaining_faults():
            self.plugin: Any = Plugins.instance().instantiate_launcher(
                context, job_runner, composed
            )

    def launch(self, jobs: Jobs) -> None:
        """Return once every job has ended, in whatever way."""
        overrides = list(jobs.values())
        if self.kind == "JoblibLauncher":
            self._with_joblib(jobs)
        elif self.kind == "SlurmLauncher":
            threads = self.settings.cpus_per_task or self.settings.cpus_per_gpu or 1
            self._with_submitit(overrides, threads)
        elif (
            self.kind == "LocalLauncher"
        ):  # It starts every job at once, so it gets them in batches.
            workers, threads = self._share_out(
                n_cores() // (self.settings.cpus_per_task or 1), jobs
            )
            for start in range(0, len(overrides), workers):
                self._with_submitit(overrides[start : start + workers], threads)
                self.job_runner.describes = False
        else:
            self.plugin.launch(overrides, 0)

    def _share_out(self, most: int, jobs: Jobs, one_per_gpu: bool = True) -> tuple[int, int]:
        """Return the number of workers and the threads of each, and offer them the GPUs."""
        gpus = visible_gpus() if self.wants_gpus else []
        workers = max(1, min(most, len(jobs), len(gpus) if gpus and one_per_gpu else most))
        self.job_runner.gpus = gpus if workers > 1 else []
        return workers, max(1, n_cores() // workers)

    def _with_joblib(self, jobs: Jobs) -> None:
        from joblib.externals.loky import get_reusable_executor

        asked = self.settings.n_jobs
        most = asked if asked > 0 else n_cores() + 1 + asked
        workers, threads = self._share_out(most, jobs, one_per_gpu=asked <= 0)
        # joblib would run a lone worker in this process, where a crash ends the whole sweep.
        self.plugin.joblib |= {"n_jobs": max(workers, 2), "batch_size": 1}
        waiting = list(jobs)
        with env_override(thread_limits(threads)):
            while waiting:
                if workers > 1:
                    with suppress(BrokenExecutor):
                        self.plugin.launch([jobs[folder] for folder in waiting], 0)
                    waiting = [folder for folder in waiting if not has_ended(folder)]
                # A worker that dies takes the others with it. Run alone, only its own job fails.
                for folder in waiting[:workers]:
                    with suppress(BrokenExecutor):
                        self.plugin.launch([jobs[folder]], list(jobs).index(folder))
                del waiting[:workers]
        # joblib keeps its workers, which in the next sweep would run modules since edited.
        get_reusable_executor(reuse=True).shutdown()

    def _with_submitit(self, jobs: list[list[str]], threads: int) -> None:
        import submitit  # It comes with the optional extra `slurm`.

        folder = self.settings.submitit_folder
        logs = Path(folder.partition("%")[0])
        earlier = set(logs.rglob("*_submitted.pkl"))
        try:
            with env_override(thread_limits(threads)):
                self.plugin.launch(jobs, 0)
        except (submitit.core.utils.UncompletedJobError, ValueError) as error:
            submitted = set(logs.rglob("*_submitted.pkl")) - earlier
            if not submitted or "sbatch" in str(error):
                raise StargeoError(f"the jobs could not be submitted: {error}") from None
            # The launcher stops waiting at the first job that was killed. The others go on.
            kind = submitit.SlurmJob if self.kind == "SlurmLauncher" else submitit.LocalJob
            for path in submitted:
                kind(folder, path.name.removesuffix("_submitted.pkl")).wait()


def n_cores() -> int:
    """Return the cores that this process may use, within a container's or a scheduler's limit."""
    import joblib  # scikit-learn depends on it.

    return joblib.cpu_count()


def thread_limits(threads: int) -> dict[str, str]:
    """Return variables that hold every library to `threads`, or to a lower limit of the user's."""
    limits = (os.environ.get(name, "") for name in THREAD_VARIABLES)
    least = min([threads, *(int(limit) for limit in limits if limit.isdigit() and int(limit))])
    return dict.fromkeys(THREAD_VARIABLES, str(least))


def visible_gpus() -> list[str]:
    """Return the names of the GPUs that jobs may use, without importing torch."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.split(",") if name.strip() not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    reply = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if reply.returncode else reply.stdout.split()
