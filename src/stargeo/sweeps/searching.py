"""A sweeper that chooses its own jobs, such as Optuna. It only ever sees validation scores."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import OmegaConf

from stargeo.config.composing import explaining_faults
from stargeo.core.errors import StargeoError
from stargeo.sweeps.grid import options
from stargeo.sweeps.job import validation_score

if TYPE_CHECKING:
    from stargeo.sweeps.driver import Driver

CHANGES_ROWS = re.compile(r"\+*(split(\..*)?|dataset(\.seed|\.target)?)")


class Search:
    """Takes the place of the sweeper's launcher, so that trials are jobs like any others."""

    def __init__(self, driver: "Driver", overrides: Sequence[str]) -> None:
        self.driver, first = driver, driver.first
        lists = options(driver.composer, overrides)
        self.fixed = [values[0] for values in lists if len(values) == 1]
        latest = {_key(override): override for override in overrides}
        searched = {_key(values[0]): latest[_key(values[0])] for values in lists if values[1:]}
        self.ranges = list(searched.values())
        if not searched and not first.hydra.sweeper.get("custom_search_space"):
            raise StargeoError("there is nothing to search: add, say, 'model.width=range(8,64)'")
        if unfair := [key for key in searched if CHANGES_ROWS.fullmatch(key)]:
            raise StargeoError(
                f"{unfair[0]} changes the validation rows, so a search over it would find the "
                "easiest rows and not the best model: sweep over it without runner=optuna"
            )
        direction = first.hydra.sweeper.get("direction", "minimize")
        if OmegaConf.is_list(direction):
            raise StargeoError("a search has one objective: leave hydra.sweeper.direction alone")
        self.maximises = str(direction).endswith("maximize")
        # A seeded sampler draws the same trials again, so that a stopped search can resume.
        if OmegaConf.select(first, "hydra.sweeper.sampler.seed", default=0) is None:
            first.hydra.sweeper.sampler.seed = 0
        with explaining_faults():
            self.sweeper: Any = Plugins.instance().instantiate_sweeper(
                hydra_context=driver.context, task_function=driver.job_runner, config=first
            )
        getattr(self.sweeper, "sweeper", self.sweeper).launcher = self

    def run(self) -> None:
        """Let the sweeper ask for its trials."""
        logging.getLogger("optuna.storages").setLevel(logging.WARNING)  # It announces each study.
        self.sweeper.sweep(self.ranges)

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        """Run some trials, and return the score of each."""
        trials = [
            self.driver.plan([self._whole(overrides)], f"trial-{number:03}")
            for number, overrides in enumerate(batch, initial_job_idx + 1)
        ]
        folders = iter(self.driver.run([job for trial in trials for job in trial]))
        returns = []
        for trial in trials:
            returns.append(result := JobReturn(status=JobStatus.COMPLETED))
            result.return_value = fmean([self._score(next(folders)) for _ in trial])
        return returns

    def _whole(self, drawn: Sequence[str]) -> list[str]:
        fixed_keys = set(map(_key, self.fixed))
        return [*self.fixed, *(override for override in drawn if _key(override) not in fixed_keys)]

    def _score(self, folder: Path) -> float:
        """Return RMSE or weighted F1, signed for the sweeper's direction. Failures rank last."""
        name, score = ("", math.inf) if self.driver.ended[folder] else validation_score(folder)
        if name == "F1":
            return score if self.maximises else 1 - score
        return -score if self.maximises else score


def _key(override: str) -> str:
    return override.partition("=")[0]
