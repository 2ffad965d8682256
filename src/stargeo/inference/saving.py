"""A run's `model/` folder: JSON and safetensors, from which opening runs no code."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from textwrap import shorten
from typing import Any

from safetensors import SafetensorError

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.core.space import Space
from stargeo.data.layout import TableLayout
from stargeo.data.preprocessing import Preprocessor
from stargeo.inference.fitted import FittedModel, Schema
from stargeo.inference.probes import answers_as_before, make_probe
from stargeo.storage.fingerprints import own_targets
from stargeo.storage.migration import upgraded_model
from stargeo.storage.recipes import with_names, with_targets
from stargeo.storage.run_folder import is_finished
from stargeo.storage.state_files import SKELETON, read_state, write_state

CHANGED = ":changed"  # Put after a name in `trust`, this accepts code that has since changed.
DAMAGE = (
    AttributeError, FileNotFoundError, LookupError, RuntimeError, SafetensorError, TypeError,
    ValueError,
)  # fmt: skip


def save_model(model: FittedModel, folder: Path, train: Samples | None = None) -> None:
    """Write all that prediction needs. With `train`, a change to the user's code will show."""
    contents = {
        "recipe": with_names(model.recipe),
        "schema": asdict(model.schema),
        "preprocessor": asdict(model.preprocessor),
        "method": model.method.state(),
    }
    if train and code_needed(model.recipe):
        contents["probe"] = make_probe(model, train)
    write_state(contents, folder)


def load(run: str | Path, device: str = "auto", trust: str | Sequence[str] = ()) -> FittedModel:
    """Open a finished run. A model or method from outside stargeo must be named in `trust`."""
    folder = Path(run).expanduser() / "model"
    if not is_finished(folder.parent) or not (folder / SKELETON).is_file():
        raise StargeoError(f"{run} is not a finished run: it needs metrics.json and model/")
    names = [trust] if isinstance(trust, str) else trust
    try:
        contents = upgraded_model(read_state(folder))
        _check_targets(contents["recipe"], [name.removesuffix(CHANGED) for name in names], run)
        preprocessor = Preprocessor(**contents["preprocessor"])
        schema = _schema(contents["schema"])
        model = FittedModel.untrained(
            schema, preprocessor, with_targets(contents["recipe"]), device
        )
        model.method.restore(contents["method"])
    except DAMAGE as error:
        cause = shorten(f"{type(error).__name__}: {error}", 200)
        raise StargeoError(
            f"{folder} is damaged, or its model has changed ({cause}): copy or run it again"
        ) from None
    own = code_needed(model.recipe)
    accepted = any(target + CHANGED in names for target in own)
    if (
        own
        and "probe" in contents
        and not (accepted or answers_as_before(model, contents["probe"]))
    ):
        raise StargeoError(
            f"{' or '.join(own)} has changed since {run} was trained, and its weights now give "
            f"other predictions: restore the code or train again, or if you mean it set "
            f"trust={own[0]}{CHANGED}"
        )
    return model


def code_needed(config: dict[str, Any]) -> list[str]:
    """Return the user's own `_target_`s that a model of this config cannot predict without."""
    return list(own_targets({section: config[section] for section in ("method", "model")}).values())


def _schema(values: dict[str, Any]) -> Schema:
    parts: dict[str, Any] = {
        "classes": values["classes"] and Classes(**values["classes"]),
        "layout": values["layout"] and TableLayout(**values["layout"]),
        "space": Space(**values["space"] | {"centre": tuple(values["space"]["centre"])}),
    }
    return Schema(**values | parts)


def _check_targets(recipe: dict[str, Any], trust: Sequence[str], run: str | Path) -> None:
    """Refuse an import path that the user did not name. What is ours is saved without one."""
    for section in recipe["model"], recipe["method"]:
        if (target := section.get("_target_")) is not None and target not in trust:
            raise StargeoError(
                f"{run} needs {target}, which is not part of stargeo and would be imported: "
                f"if you trust that code, add trust={target}"
            )
