"""Refusing a key that has no effect in any job of a sweep."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from stargeo.config import Config
from stargeo.config.idle import changed_keys, idle_keys, keys_set, no_effect
from stargeo.core.errors import StargeoError

if TYPE_CHECKING:
    from stargeo.data.dataset import Dataset

JobConfig = tuple[Sequence[str], Config]  # a job's overrides, and the config that they compose


def refuse_idle_everywhere(jobs: Sequence[JobConfig]) -> None:
    """Refuse before any job starts. Data is loaded only if the config cannot decide a key."""
    changed = {key: config for overrides, config in jobs for key in changed_keys(config, overrides)}
    for cause_in in (_cause_in_config, _cause_in_data):  # The first needs no slow imports.
        for key, config in changed.items():
            causes = []
            for overrides, each in jobs:
                if any(key in keys_set(override, each) for override in overrides):
                    causes.append(cause_in(each, key))
                    if not causes[-1]:
                        break
            else:
                raise no_effect(key, " or with ".join(dict.fromkeys(causes)), config)


def _cause_in_config(config: Config, key: str) -> str:
    return idle_keys(config, among=[key]).get(key, "")


def _cause_in_data(config: Config, key: str) -> str:
    def facts(question: str) -> bool:
        from stargeo.experiment.idle_facts import facts_of

        return facts_of(config, load)(question)

    @cache
    def load() -> "Dataset":
        from stargeo.runner import shared_dataset

        return shared_dataset(config)

    with suppress(StargeoError):  # Data that cannot be loaded fails its own job, not the sweep.
        return idle_keys(config, facts, [key]).get(key, "")
    return ""
