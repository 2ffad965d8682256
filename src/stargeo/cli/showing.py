"""What star-run shows instead of running: its guide, a config, and shell completions."""

import io
import os
from argparse import Namespace
from contextlib import redirect_stderr, redirect_stdout, suppress
from textwrap import fill
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from stargeo.config import CONFIG_DIR, Composer
from stargeo.config.checks import HIDDEN_KEYS
from stargeo.config.composing import explaining_faults
from stargeo.config.hydra_private import Hydra, get_args_parser
from stargeo.core.errors import StargeoError, suggest
from stargeo.sweeps.grid import first_job

GUIDE = """\
star-run [key=value ...]    Load, split, fit, evaluate, and write report.html.

  star-run                                          # STAR-H on simulated crops
  star-run method=star_m model=lstm model.width=16  # choose, then adjust
  star-run method=nn_gls split=kfold                # spatial cross-validation
  star-run -m method=base,star_h seed=1,2,3         # a sweep, ending in a table
  star-run dataset=table dataset.path=my.csv dataset.target=yield
  star-run dataset=raster dataset.features=image.tif dataset.labels=labels.tif

{choices}

Your own data gets method=auto, a stack of the others, unless you name a method.

Results go to a new folder under outputs/, or to hydra.run.dir=DIR (with -m,
hydra.sweep.dir=DIR). The same command with the same DIR goes on after a stop.
Every setting of a command: add --cfg job. What they mean: docs/config.md.
Tab completion: eval "$(star-run -sc install=bash)". More flags: --hydra-help.
See also star-predict, star-compare and star-fetch."""


def guide() -> str:
    """Return the text of --help."""
    lines = []
    for group in ("dataset", "method", "model", "split", "runner"):
        options = " ".join(sorted(path.stem for path in (CONFIG_DIR / group).glob("*.yaml")))
        lines.append(
            fill(options, 80, initial_indent=f"  {group}=".ljust(11), subsequent_indent=" " * 11)
        )
    return GUIDE.format(choices="\n".join(lines))


def show(flags: Namespace, composer: Composer) -> None:
    """Answer one of Hydra's flags. For a sweep, the answer is about its first job."""
    hydra = Hydra("star-run", composer.loader)
    with explaining_faults():
        if flags.shell_completion and any(
            override.startswith("query=") for override in flags.overrides
        ):
            return print(_completions(hydra, composer, flags.overrides), end="")
        if flags.shell_completion:
            return hydra.shell_completion(composer.name, flags.overrides)
        if flags.hydra_help:
            return hydra.hydra_help(composer.name, get_args_parser(), flags)
        overrides = first_job(composer, composer.complete(flags.overrides, flags.multirun))
        if flags.info:
            composer.compose(overrides)  # A fault comes before, not amid, pages of output.
            return hydra.show_info(flags.info, composer.name, overrides)
        print(_config_text(flags, composer, overrides), end="")


def _config_text(flags: Namespace, composer: Composer, overrides: list[str]) -> str:
    composed = composer.compose(overrides)
    HydraConfig.instance().set_config(composed)
    shown = Hydra("star-run", composer.loader).get_sanitized_cfg(composed, flags.cfg)
    values = _without_rules(OmegaConf.to_container(shown, resolve=flags.resolve))
    for key in flags.package.split(".") if flags.package not in (None, "_global_") else []:
        if not isinstance(values, dict) or key not in values:
            advice = suggest(key, values) if isinstance(values, dict) else "shorten it"
            raise StargeoError(f"--package {flags.package} is not in the config: {advice}")
        values = values[key]
    return OmegaConf.to_yaml(values) if isinstance(values, dict | list) else f"{values}\n"


def _without_rules(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_rules(item) for key, item in value.items() if key not in HIDDEN_KEYS}


def _completions(hydra: Hydra, composer: Composer, query: list[str]) -> str:
    """Return Hydra's suggestions for the half-typed line, or none if it makes no sense yet."""
    program, _, line = os.environ.get("COMP_LINE", "").partition(" ")
    *typed, last = line.split(" ")
    answer = io.StringIO()
    with suppress(Exception, SystemExit), redirect_stdout(answer), redirect_stderr(io.StringIO()):
        flags = get_args_parser().parse_intermixed_args(list(filter(None, typed)))
        composer = Composer(flags.config_name or composer.name, flags.config_dir)
        overrides = first_job(composer, composer.complete(flags.overrides, flags.multirun))
        # After a comma, the next value of a sweep is completed as if it were the first.
        key, equals, values = last.partition("=")
        earlier, comma, value = values.rpartition(",")
        os.environ["COMP_LINE"] = " ".join([program, *overrides, key + equals + value])
        hydra.config_loader = composer.loader
        hydra.shell_completion(composer.name, query)
        separator = "\n" if "query=fish" in query else " "
        found = [w for w in answer.getvalue().split() if not any(k in w for k in HIDDEN_KEYS)]
        return separator.join(w.replace("=", f"={earlier}{comma}", 1) for w in found) + "\n"
    return ""
