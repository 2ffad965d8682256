"""From a command's words to a config, with Hydra's faults put into one line each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf

from stargeo.config.checks import GROUPS, Config, checked, unknown_key
from stargeo.errors import StargeoError, suggest

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout has them at its root.
CONFIG_DIR = next(d for d in (_PACKAGE / "configs", _PACKAGE.parents[1] / "configs") if d.is_dir())


def compose(*overrides: str, name: str = "config") -> Config:
    """Return the checked config that `star-run`, or another command, makes of the overrides."""
    is_run = name == "config"
    words = complete_overrides(overrides) if is_run else quote_overrides(overrides)
    with explaining_faults(), _own_hydra():
        return checked(hydra.compose(name, words), GROUPS if is_run else ())


def complete_overrides(overrides: Sequence[str]) -> list[str]:
    """Quote what needs it, and choose a simulated data set that suits the methods if none is."""
    words = quote_overrides(overrides)
    chosen = {o.key_or_group: _choices(o) for o in parse_overrides(words)}
    if "dataset" in chosen or any(map(_sets_dataset, chosen.get("experiment", []))):
        return words
    suited = [_read("method", method).get("_dataset_") for method in chosen.get("method", [])]
    # The data set of the most demanding method is the one that all of them can use.
    dataset = max(filter(None, suited), default=None)
    return [f"dataset={dataset}", *words] if dataset else words


def quote_overrides(overrides: Sequence[str]) -> list[str]:
    """Quote values that Hydra's grammar would refuse, such as paths with = or accents."""
    return [_quoted(word) for word in overrides]


def parse_overrides(overrides: Sequence[str]) -> list[Override]:
    """Return the overrides as Hydra reads them."""
    return OverridesParser.create().parse_overrides(list(overrides))


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Turn Hydra's many-line composition errors into ours."""
    try:
        yield
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        advice = suggest(option, error.options) if error.options else "check its name"
        raise StargeoError(f"there is no {group or 'config'} named {option}: {advice}") from None
    except HydraException as error:
        raise _explained(error) from None


def _explained(error: HydraException) -> StargeoError:
    message = str(error)
    if "Ambiguous value" in message:
        word = message.split("'")[1]
        return StargeoError(
            f"{word} has a comma: add -m to sweep over it, or write a list as [a,b], "
            f"""or quote text as "{word.replace("=", "='", 1)}'\""""
        )
    if unknown := re.search(r"Could not override '([^']+)'", message):
        section = getattr(error.__cause__, "parent_node", None)
        prefix = unknown[1].rpartition(".")[0]
        keys = [str(key) for key in section or {} if not str(key).startswith("_")]
        return unknown_key(unknown[1], [f"{prefix}.{key}".lstrip(".") for key in keys])
    return StargeoError(" ".join(message.split("\n\n")[0].split()))


def _quoted(word: str) -> str:
    key, equals, value = word.partition("=")
    plain = value and value[0] not in "[{'\""
    for spelling in [word] + [f"{key}={QuotedString(value, Quote.single).with_quotes()}"] * bool(
        plain
    ):
        try:
            parse_overrides([spelling])
        except HydraException:
            continue
        return spelling
    if not equals:
        raise StargeoError(
            f"'{word}' is not a key=value setting. Quote a value with spaces: "
            '''"dataset.path='my data.csv'"'''
        )
    raise StargeoError(f"""cannot read {word}: quote each text, as in "{key}=['a b','c=é']\"""")


def _choices(override: Override) -> list[str]:
    if override.is_choice_sweep():
        return list(override.sweep_string_iterator())
    return [str(override.value())]


def _sets_dataset(experiment: str) -> bool:
    return "dataset" in str(_read("experiment", experiment, missing={"dataset": None}))


def _read(group: str, option: str, missing: Any = None) -> Any:
    path = CONFIG_DIR / group / f"{option}.yaml"
    return OmegaConf.load(path) if path.is_file() else DictConfig(missing or {})


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Point Hydra at our configs, even inside a program that is itself run by Hydra."""
    outer = GlobalHydra.instance()
    GlobalHydra.set_instance(object.__new__(GlobalHydra))
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
            yield
    finally:
        GlobalHydra.set_instance(outer)
