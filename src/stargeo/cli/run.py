"""star-run: one experiment, or with -m a sweep."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import NoReturn

from hydra.core.utils import run_job
from hydra.types import HydraContext
from omegaconf import DictConfig

from stargeo import __version__
from stargeo.cli.faults import one_line_faults
from stargeo.cli.showing import guide, show
from stargeo.config import Composer, checked
from stargeo.config.composing import hydra_resolver
from stargeo.config.hydra_private import Callbacks, get_args_parser, raise_if_failed
from stargeo.config.idle import refuse_idle
from stargeo.core.errors import StargeoError
from stargeo.storage.run_folder import STAGES, provisional
from stargeo.sweeps.grid import asks_for_sweep, first_job, results_folder


def main() -> None:
    """Run, sweep, or show what a flag asks for."""
    with one_line_faults():
        if "--version" in sys.argv:
            return print(f"stargeo {__version__}")
        flags = _read_flags()
        if flags.help:
            return print(guide())
        composer = Composer(flags.config_name or "config", flags.config_dir or flags.config_path)
        if flags.cfg or flags.info or flags.shell_completion or flags.hydra_help:
            return show(flags, composer)
        overrides = composer.complete(flags.overrides, flags.multirun)
        first = first_job(composer, overrides)
        composed = composer.compose(first)
        if flags.multirun or asks_for_sweep(composed):
            from stargeo.sweeps.driver import run_sweep

            run_sweep(composer, overrides, composed, say=print)
        else:
            # If the overrides hold a sweep, composing them raises the error that asks for -m.
            _run(composer, composed if first == overrides else composer.compose(overrides))


def _read_flags() -> Namespace:
    def refuse(message: str) -> NoReturn:
        raise StargeoError(f"{message}: settings are written key=value; see star-run --help")

    parser = get_args_parser()
    parser.error = refuse  # type: ignore[method-assign]
    flags = parser.parse_intermixed_args()
    if flags.experimental_rerun:
        raise StargeoError("a run is repeated from the command in its run.json, not from a pickle")
    if flags.config_dir and flags.config_path:
        raise StargeoError("--config-path does the same as --config-dir here: give one of them")
    if (flags.resolve or flags.package) and not flags.cfg:
        raise StargeoError("--resolve and --package go with --cfg job")
    return flags


def _run(composer: Composer, composed: DictConfig) -> None:
    with hydra_resolver(composed):
        config, folder = checked(composed), results_folder(composed, "run")
    overrides = [*composer.flags, *composed.hydra.overrides.task]
    refuse_idle(config, overrides)

    def run_once(_: DictConfig) -> None:
        from stargeo.runner import execute  # It imports torch, so the config is checked first.

        execute(config, Path.cwd() if composed.hydra.job.chdir else folder, overrides, say=print)

    composed.hydra.run.dir = str(folder)
    context = HydraContext(composer.loader, Callbacks(composed))
    with provisional(folder):
        context.callbacks.on_run_start(composed, config_name=composer.name)
        try:
            job = run_job(run_once, composed, "hydra.run.dir", None, context)
        except KeyboardInterrupt:
            if any(folder.glob(f"{STAGES}/*/fitted")):
                again = shlex.join(["star-run", *overrides, f"hydra.run.dir={folder}"])
                print(f"\nTo go on from the last finished stage: {again}", file=sys.stderr)
            raise
        context.callbacks.on_run_end(composed, config_name=composer.name, job_return=job)
        raise_if_failed(job)
