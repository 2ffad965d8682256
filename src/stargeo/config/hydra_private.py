"""All that we use of Hydra beyond its public API. Check this file when Hydra's version changes."""

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.utils import JobReturn, JobStatus

__all__ = [
    "Callbacks",
    "ConfigLoaderImpl",
    "Hydra",
    "create_config_search_path",
    "get_args_parser",
    "is_basic",
    "raise_if_failed",
]


def is_basic(target: str | None) -> bool:
    """Return whether a launcher or sweeper is the one that Hydra comes with."""
    return str(target).startswith("hydra._internal.")


def raise_if_failed(job: JobReturn) -> None:
    """Raise a job's error. The public `return_value` would print a line of its own first."""
    if job.status == JobStatus.FAILED:
        raise job._return_value
