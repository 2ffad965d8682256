"""From a sweep's overrides to those of each job. Nothing here imports torch or pandas."""

import math
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from stargeo.config import Composer
from stargeo.config.composing import explaining_faults
from stargeo.config.hydra_private import is_basic
from stargeo.core.errors import StargeoError

MOST_JOBS = 10_000
MOST_SAMPLES = 6


def options(composer: Composer, overrides: Sequence[str]) -> list[list[str]]:
    """Return, for each key, the overrides that a job may have. An interval gives its two ends."""
    with explaining_faults():
        parsed = OverridesParser.create(composer.loader).parse_overrides(list(overrides))
        by_key = {override.get_key_element(): _alternatives(override) for override in parsed}
    for key, alternatives in by_key.items():
        if not alternatives:
            raise StargeoError(f"the sweep over {key} has no values")
    return list(by_key.values())


def first_job(composer: Composer, overrides: Sequence[str]) -> list[str]:
    """Return the overrides with each sweep cut down to its first value."""
    return [alternatives[0] for alternatives in options(composer, overrides)]


def grid(composer: Composer, overrides: Sequence[str]) -> list[list[str]]:
    """Return every combination."""
    lists = options(composer, overrides)
    if intervals := [
        override for override in overrides if "interval(" in override and [override] not in lists
    ]:
        raise StargeoError(
            f"{intervals[0]} is a range to search: add runner=optuna, or list values"
        )
    if math.prod(map(len, lists)) > MOST_JOBS:
        raise StargeoError(f"the sweep has over {MOST_JOBS:,} jobs: search with runner=optuna")
    return [list(job) for job in product(*lists)]


def samples(composer: Composer, overrides: Sequence[str]) -> list[list[str]]:
    """Return a few jobs to check early: one of every key's last value, then the first few."""
    lists = options(composer, overrides)
    places = [-1, *range(min(max(map(len, lists), default=1), MOST_SAMPLES) - 1)]
    return [[values[place % len(values)] for values in lists] for place in places]


def asks_for_sweep(composed: DictConfig) -> bool:
    """Return whether a config is of more than one run even without -m."""
    settings = composed.hydra
    plugins = (OmegaConf.select(settings, f"{part}._target_") for part in ("launcher", "sweeper"))
    return (
        settings.mode == RunMode.MULTIRUN
        or not all(map(is_basic, plugins))
        or OmegaConf.select(composed, "split.fold", throw_on_resolution_failure=False) == "all"
    )


def results_folder(composed: DictConfig, kind: str) -> Path:
    """Return hydra.run.dir or hydra.sweep.dir; but if only the other was typed, that one."""
    typed = [override.partition("=")[0] for override in composed.hydra.overrides.hydra]
    kind = next((k for k in (kind, "run", "sweep") if f"hydra.{k}.dir" in typed), kind)
    with explaining_faults():
        return Path(composed.hydra[kind].dir).expanduser()


def _alternatives(override: Override) -> list[str]:
    key, value = override.get_key_element(), override.value()
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if override.is_hydra_override() or key == "runner":
        raise StargeoError(f"{override.input_line}: a sweep has one {key}")
    if isinstance(value, IntervalSweep):
        return [f"{key}={end:.12g}" for end in (value.start, value.end)]
    values = islice(override.sweep_string_iterator(), MOST_JOBS + 1)
    return [f"{key}={text}" for text in dict.fromkeys(values)]
