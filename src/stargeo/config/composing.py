"""From a command's overrides to a config, with Hydra's faults put into one line each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra import version
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from stargeo.config.checks import CONFIG_DIR, GROUPS, Config, checked, unknown_key
from stargeo.config.choices import method_defaults, root_defaults
from stargeo.config.hydra_private import ConfigLoaderImpl, create_config_search_path
from stargeo.config.idle import refuse_idle, without_idle
from stargeo.config.overrides import parse_overrides, quote_overrides
from stargeo.core.errors import StargeoError, suggest

Given = dict[str, list[str]]  # each key that is typed, with its one value or those of its sweep
EXTRAS = {
    "joblib": "joblib",
    "submitit_slurm": "slurm",
    "submitit_local": "slurm",
    "optuna": "optuna",
}


def compose(*overrides: str, name: str = "config", own_data: bool = False) -> Config:
    """Return the checked config that `star-run`, or another command, makes of the overrides.

    With `own_data`, the caller brings the data, which takes the same default method as a table.
    """
    composer = Composer(name)
    if name == "config":
        config = checked(composer.compose(composer.complete(overrides, own_data=own_data)))
    else:
        config = checked(composer.compose(quote_overrides(overrides)), groups=())
    refuse_idle(config, overrides)
    return config


def effective(*overrides: str) -> list[str]:
    """Return the overrides less those that the others make idle, for a loop over methods."""
    composer = Composer()
    return without_idle(overrides, checked(composer.compose(composer.complete(overrides))))


class Composer:
    """Hydra, pointed at our configs and perhaps at a folder of the user's."""

    def __init__(self, name: str = "config", user_dir: str | Path | None = None) -> None:
        self.name, self.user_dir = name, user_dir
        if user_dir and not Path(user_dir).is_dir():
            raise StargeoError(f"--config-dir {user_dir} is not a folder")

    @cached_property
    def loader(self) -> ConfigLoaderImpl:
        """A loader apart from Hydra's global one, so that a Hydra program can call us."""
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(CONFIG_DIR))
        if self.user_dir:
            folder = f"file://{Path(self.user_dir).resolve()}"
            search_path.prepend("command-line", folder, SearchPathQuery(provider="schema"))
        return ConfigLoaderImpl(search_path)

    @property
    def flags(self) -> list[str]:
        """The flags with which star-run composes in the same way."""
        folder = [f"--config-dir={self.user_dir}"] if self.user_dir else []
        return folder + ([f"--config-name={self.name}"] if self.name != "config" else [])

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config, with its `hydra` section and as yet unchecked."""
        with explaining_faults():
            return self.loader.load_configuration(self.name, list(overrides), RunMode.RUN)

    def complete(
        self, overrides: Sequence[str], sweeping: bool = False, own_data: bool = False
    ) -> list[str]:
        """Quote what needs it. Give the data set its own method, or the method a data set."""
        quoted = quote_overrides(overrides, sweeping)
        given = {o.key_or_group: _choices(o) for o in parse_overrides(quoted) if not o.is_delete()}
        if self.name != "config":
            return quoted
        with explaining_faults():
            chosen = {
                "dataset": self._dataset_for(given),
                "method": self._method_for(given | {"dataset": ["table"]} if own_data else given),
            }
        return [*(f"{group}={name}" for group, name in chosen.items() if name), *quoted]

    def _dataset_for(self, given: Given) -> str | None:
        """Return a simulated data set that suits the methods, if no data set is chosen."""
        if "dataset" in given:
            return None
        methods = given.get("method", [])
        for experiment in given.get("experiment", []):
            chosen = self._chosen_by(experiment)
            if "dataset" in chosen or "dataset" in self._read(f"experiment/{experiment}"):
                return None
            methods = given.get("method", [*methods, str(chosen.get("method"))])
        suited = [self._read(f"method/{method}").get("_dataset_") for method in methods]
        # The data set of the most demanding method is the one that all of them can use.
        return max(filter(None, suited), default=None)

    def _method_for(self, given: Given) -> str | None:
        """Return the data sets' own `_method_`, if nothing else has a say in the method."""
        if given.keys() & {"method", "transfer"}:
            return None
        datasets = given.get("dataset", [])
        for experiment in given.get("experiment", []):
            if self._bears_on_method(experiment):
                return None
            chosen = str(self._chosen_by(experiment).get("dataset"))
            datasets = given.get("dataset", [*datasets, chosen])
        named = (self._read(f"dataset/{dataset}").get("_method_") for dataset in datasets)
        if method := next(filter(None, named), None):
            _refuse_keys_of_usual_method(given, self._read(f"method/{method}"), method)
        return method

    def _bears_on_method(self, experiment: str) -> bool:
        """Return whether an experiment chooses, adjusts, sweeps or transfers a method."""
        if self._chosen_by(experiment).keys() & {"method", "transfer"}:
            return True
        own, plain = self.compose([f"experiment={experiment}"]), self.compose([])
        swept = own.hydra.sweeper.get("params") or {}
        return own.method != plain.method or any(key.startswith("method") for key in swept)

    def _chosen_by(self, experiment: str) -> dict[str, Any]:
        overrides = [f"experiment={experiment}"]
        defaults = self.loader.compute_defaults_list(self.name, overrides, RunMode.RUN)
        return defaults.overrides.override_choices

    def _read(self, path: str) -> DictConfig:
        found = self.loader.repository.load_config(path)
        return found.config if found and isinstance(found.config, DictConfig) else DictConfig({})


@contextmanager
def hydra_resolver(composed: DictConfig) -> Iterator[None]:
    """Let settings that say ${hydra:...} be read before their job has started."""
    outer = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(composed)
    OmegaConf.set_readonly(composed.hydra, False)
    try:
        yield
    finally:
        HydraConfig.instance().cfg = outer


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Turn the many-line errors of composing a config into ours."""
    try:
        yield
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        advice = suggest(option, error.options) if error.options else "check its name"
        if group.startswith("hydra/") and option in EXTRAS:
            advice = f"in stargeo's folder, run pip install '.[{EXTRAS[option]}]'"
        raise StargeoError(f"there is no {group or 'config'} named {option}: {advice}") from None
    except HydraException as error:
        raise _explained(error) from None
    except (OmegaConfBaseException, YAMLError, ValueError) as error:
        raise StargeoError(_first_paragraph(error)) from None


def _refuse_keys_of_usual_method(given: Given, own: DictConfig, method: str) -> None:
    """Say that a key needs its method named, where a data set has brought another."""
    usual = root_defaults()["method"]
    for name in method_defaults(usual):
        if f"method.{name}" in given and name not in own:
            raise StargeoError(
                f"method.{name} is no setting of method={method}, the default for this data: "
                f"add method={usual}"
            )


def _explained(error: HydraException) -> StargeoError:
    message = str(error)
    if ambiguous := re.match(r"Ambiguous value for argument '(.*)'", message):
        override = ambiguous[1]
        return StargeoError(
            f"{override} has a comma: add -m to sweep over it, or write a list as [a,b], "
            f"""or quote text as "{override.replace("=", "='", 1)}'\""""
        )
    if sweep := re.match(r"Sweep parameters '(.*)' requires", message):
        return StargeoError(f"{sweep[1]} is a sweep: add -m")
    if unknown := re.search(r"Could not override '([^']+)'", message):
        section = getattr(error.__cause__, "parent_node", None)
        prefix = unknown[1].rpartition(".")[0]
        keys = [str(key) for key in section or {}]
        known = [f"{prefix}.{key}".lstrip(".") for key in keys if not key.startswith("_")]
        return unknown_key(unknown[1], known or [name for name in GROUPS if not prefix])
    cause = f": {_first_paragraph(error.__cause__)}" if error.__cause__ else ""
    return StargeoError(_first_paragraph(error) + cause)


def _first_paragraph(error: BaseException) -> str:
    return " ".join(re.split(r"\n\n|\n\s+full_key", str(error).strip())[0].split())


def _choices(override: Override) -> list[str]:
    if override.is_choice_sweep():
        return list(override.sweep_string_iterator())
    return [str(override.value())]
