"""Fitted stages on disk: what a sweep's jobs share, and what an interrupted run goes on from."""

import weakref
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from stargeo.core.files import atomic
from stargeo.core.samples import Samples
from stargeo.methods.interface import Method, OutOfFold, Prediction, State
from stargeo.models.building import own_random_streams
from stargeo.storage.fingerprints import Opaque, code_digest, digest, sources_digest
from stargeo.storage.own_code import is_own
from stargeo.storage.state_files import read_state, write_state
from stargeo.training import History


class StageStore:
    """A folder with a subfolder per stage, named by all that the stage depends on."""

    def __init__(self, folder: Path, say: Callable[[str], object]) -> None:
        self.folder, self.say = folder, say
        self.reused: list[str] = []  # labels of the stages that were not fitted again
        self._digests: dict[int, tuple[weakref.ref[Samples], str]] = {}

    def fit_stage(self, method: Method, train: Samples, val: Samples) -> None:
        """Fit a newly built method, or restore it if the same fit has been done before."""
        try:
            home = self.folder / self._key(method, train, val)
        except Opaque:
            return _fit(method, train, val)
        home.mkdir(parents=True, exist_ok=True)
        # A job that needs a stage which another is fitting waits for it.
        with FileLock(home / "lock"):
            try:
                kept = read_state(home / "fitted")
            except (OSError, ValueError, SafetensorError):
                _fit(method, train, val)
                with atomic(home / "fitted") as scratch:
                    write_state(_snapshot(method, val), scratch)
            else:
                _restore(method, kept)
                self.reused.append(method.label)
                self.say(f"  {method.label}: already fitted, so reused")

    def _key(self, method: Method, train: Samples, val: Samples) -> str:
        setup = replace(method.setup, fit_stage=_fit)
        # The network's section of the config is bound to the function that builds it.
        [model] = getattr(setup.model, "args", None) or [{}]
        target = f"{type(method).__module__}.{type(method).__qualname__}"
        named = {"method": method.settings() | {"_target_": target}, "model": model}
        rows = self._digest(train), self._digest(val)
        parts = type(method), method.settings(), setup, rows, sources_digest(named), code_digest()
        return digest(*parts)[:32]

    def _digest(self, samples: Samples) -> str:
        """Read the arrays once, though each stage of a method is given them."""
        known = self._digests.get(id(samples))
        if known is None or known[0]() is not samples:
            known = self._digests[id(samples)] = weakref.ref(samples), digest(samples)
        return known[1]


def _fit(method: Method, train: Samples, val: Samples) -> None:
    # What follows a stage must not be able to tell whether it was fitted or restored.
    with own_random_streams(method.setup.seed):
        method.fit(train, val)


def _snapshot(method: Method, val: Samples) -> State:
    """Return the method's state, and what a run needs of a fit that a saved model leaves out."""
    parts = []
    for stage in method.stages():
        unseen = stage.unseen
        # A user's `held_out` may rest on more than the state, so its answer is kept as well.
        if len(val) and not method.out_of_fold and is_own(type(stage).held_out.__module__):
            unseen = stage.held_out(val)
        curves = {name: asdict(curve) for name, curve in stage.curves.items()}
        folds = stage.out_of_fold and vars(stage.out_of_fold)
        parts.append({"curves": curves, "unseen": unseen and unseen.state(), "out_of_fold": folds})
    return {"state": method.state(), "parts": parts}


def _restore(method: Method, snapshot: State) -> None:
    method.restore(snapshot["state"])
    for stage, part in zip(method.stages(), snapshot["parts"], strict=True):
        stage.curves = {name: History(**curve) for name, curve in part["curves"].items()}
        stage.unseen = part["unseen"] and Prediction.from_state(part["unseen"])
        stage.out_of_fold = part["out_of_fold"] and OutOfFold(**part["out_of_fold"])
