"""Nested values and arrays on disk, as JSON and safetensors, from which reading runs no code."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from stargeo.core.errors import StargeoError
from stargeo.core.files import read_json, write_json

FORMAT = 2
SKELETON, ARRAYS = "model.json", "arrays.safetensors"
# People have reasons to edit a recipe: to hide a path, or to follow a module that has moved.
UNCHECKED = ("recipe", "crc32")


def write_state(state: dict[str, Any], folder: Path) -> None:
    """Write JSON values and arrays. In the JSON, an array is {"__array__": its key}."""
    arrays: dict[str, np.ndarray] = {}

    def without_arrays(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = np.asarray(value, order="C")
            return {"__array__": key}
        if isinstance(value, dict):
            return {key: without_arrays(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [without_arrays(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    skeleton = {"format": FORMAT} | without_arrays(state)
    packed = save(arrays)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(skeleton | {"crc32": _checksum(skeleton, packed)}, folder / SKELETON)
    (folder / ARRAYS).write_bytes(packed)


def read_state(folder: Path) -> dict[str, Any]:
    """Undo `write_state`. Raise ValueError if the files are not as they were written."""
    skeleton = read_skeleton(folder)
    packed = (folder / ARRAYS).read_bytes()
    # Compiled code does not check indices, and only the checksum can reveal a changed weight.
    if skeleton.get("crc32") != _checksum(skeleton, packed):
        raise ValueError("its files do not match their checksum")
    arrays = load(packed)

    def with_arrays(value: Any) -> Any:
        if isinstance(value, dict):
            if value.keys() == {"__array__"}:
                return arrays[value["__array__"]]
            return {key: with_arrays(item) for key, item in value.items()}
        return [with_arrays(item) for item in value] if isinstance(value, list) else value

    return with_arrays(skeleton)


def read_skeleton(folder: Path) -> dict[str, Any]:
    """Return the JSON alone, and refuse a newer format."""
    skeleton = read_json(folder / SKELETON)
    if not isinstance(skeleton, dict) or not isinstance(skeleton.get("format"), int):
        raise ValueError(f"{SKELETON} names no format")
    if skeleton["format"] > FORMAT:
        raise StargeoError(
            f"{folder} has format {skeleton['format']}, and this stargeo reads up to {FORMAT}: "
            "upgrade stargeo"
        )
    return skeleton


def _checksum(skeleton: dict[str, Any], packed: bytes) -> str:
    """Hash the JSON's values and not its bytes, since git may change line endings."""
    values = json.dumps({key: value for key, value in skeleton.items() if key not in UNCHECKED})
    return f"{zlib.crc32(packed, zlib.crc32(values.encode())):08x}"
