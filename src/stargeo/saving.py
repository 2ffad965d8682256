"""A run's `model/` folder: JSON and safetensors, from which opening runs no code."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from stargeo import targets
from stargeo.data.dataset import Classes
from stargeo.data.layout import TableLayout
from stargeo.data.preprocessing import Preprocessor
from stargeo.errors import StargeoError
from stargeo.files import read_json, write_json
from stargeo.fitted import FittedModel, Schema
from stargeo.methods.interface import Method, State
from stargeo.space import Space

FORMAT = 1
OUR_MODELS = {f"stargeo.models.networks.{name}" for name in ("dnn", "lstm", "lstm_attention")}


def save_model(model: FittedModel, folder: Path) -> None:
    """Write all that prediction needs."""
    contents = {
        "format": FORMAT,
        "recipe": model.recipe,
        "schema": asdict(model.schema),
        "preprocessor": asdict(model.preprocessor),
        "method": model.method.state(),
    }
    write_state(contents, folder)


def load(run: str | Path, device: str = "auto", trust: str | Sequence[str] = ()) -> FittedModel:
    """Open a finished run. A model or method from outside stargeo must be named in `trust`."""
    folder = Path(run).expanduser() / "model"
    if not (folder / "model.json").is_file() or not (folder.parent / "metrics.json").is_file():
        raise StargeoError(f"{run} is not a finished run: it needs metrics.json and model/")
    try:
        contents = read_state(folder)
        _check_targets(contents["recipe"], [trust] if isinstance(trust, str) else trust, run)
        preprocessor = Preprocessor(**contents["preprocessor"])
        schema = _schema(contents["schema"])
        model = FittedModel.untrained(schema, preprocessor, contents["recipe"], device)
        model.method.restore(contents["method"])
    except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise StargeoError(f"{folder} is damaged, or its model has changed: {error!r}") from None
    return model


def write_state(state: State, folder: Path) -> None:
    """Write nested JSON values and arrays. In the JSON, an array is {"__array__": its key}."""
    arrays: dict[str, np.ndarray] = {}

    def without_arrays(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = np.array(value, order="C")
            return {"__array__": key}
        if isinstance(value, dict):
            return {key: without_arrays(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [without_arrays(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    folder.mkdir(parents=True, exist_ok=True)
    write_json(without_arrays(state), folder / "model.json")
    (folder / "arrays.safetensors").write_bytes(save(arrays))


def read_state(folder: Path) -> State:
    """Undo `write_state`."""
    skeleton = read_json(folder / "model.json")
    if skeleton.get("format", FORMAT) > FORMAT:
        raise StargeoError(
            f"{folder} has format {skeleton['format']}, and this stargeo reads up to {FORMAT}: "
            "upgrade stargeo"
        )
    arrays = load_file(folder / "arrays.safetensors")

    def with_arrays(value: Any) -> Any:
        if isinstance(value, dict):
            if value.keys() == {"__array__"}:
                return arrays[value["__array__"]]
            return {key: with_arrays(item) for key, item in value.items()}
        return [with_arrays(item) for item in value] if isinstance(value, list) else value

    return with_arrays(skeleton)


def _schema(values: dict[str, Any]) -> Schema:
    parts = {
        "classes": values["classes"] and Classes(**values["classes"]),
        "layout": values["layout"] and TableLayout(**values["layout"]),
        "space": Space(**values["space"] | {"centre": tuple(values["space"]["centre"])}),
    }
    return Schema(**values | parts)


def _check_targets(recipe: dict[str, Any], trust: Sequence[str], run: str | Path) -> None:
    model, method = recipe["model"]["_target_"], recipe["method"]["_target_"]
    for target, ours in ((model, model in OUR_MODELS), (method, _is_our_method(method))):
        if not ours and target not in trust:
            raise StargeoError(
                f"{run} needs {target}, which is not part of stargeo and would be imported: "
                f"if you trust that code, add trust={target}"
            )


def _is_our_method(target: str) -> bool:
    if target.rsplit(".", 2)[0] != "stargeo.methods":
        return False
    found = targets.locate(target)
    return isinstance(found, type) and issubclass(found, Method)
