"""A fitted model: the method, with all that lies between it and the user's own values."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from scipy.special import ndtri, softmax
from torch import nn

from stargeo.core import targets
from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples, Task
from stargeo.core.space import Space
from stargeo.data.layout import TableLayout
from stargeo.data.preprocessing import Preprocessor, Raw
from stargeo.learners import Learner
from stargeo.likelihoods import Likelihood
from stargeo.methods.interface import Method, Prediction, Scaling, Setup
from stargeo.training import TrainingSettings

CHUNK = 65_536
WIDEST_FOR_CPU = 128
Z_95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Schema:
    """What the training data was like, and so what new data must be like."""

    name: str
    simulated: bool
    task: Task
    target_name: str
    classes: Classes | None
    space: Space
    bands: list[str]  # the raw features of one step
    layout: TableLayout | None  # None for imagery
    target_offset: float = 0.0
    target_scale: float = 1.0
    # What `screening` holds new data against. Without them, it takes any.
    ranges: dict[str, np.ndarray] | None = field(default=None, compare=False)  # of a `Ranges`
    gap_shares: np.ndarray | None = field(default=None, compare=False)
    extent: np.ndarray | None = field(default=None, compare=False)
    genuine: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    """Predictions for some rows, in the user's units."""

    prediction: np.ndarray  # class indices or values
    probabilities: np.ndarray | None = None
    partition: np.ndarray | None = None
    mean: np.ndarray | None = None
    sd: np.ndarray | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the fields that this method fills."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def take(self, rows: np.ndarray) -> Self:
        """Return the chosen rows."""
        return replace(self, **{name: value[rows] for name, value in self.arrays().items()})

    def interval(self) -> dict[str, np.ndarray]:
        """Return the mean function, the standard deviation and the 95% interval, if any."""
        if self.sd is None:
            return {}
        lower, upper = self.prediction - Z_95 * self.sd, self.prediction + Z_95 * self.sd
        mean = {} if self.mean is None else {"mean": self.mean}
        return {**mean, "sd": self.sd, "lower": lower, "upper": upper}

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the parts one after another."""
        return cls(**{k: np.concatenate([vars(p)[k] for p in parts]) for k in parts[0].arrays()})


@dataclass
class FittedModel:
    """What a run saves in `model/`."""

    schema: Schema
    preprocessor: Preprocessor
    recipe: dict[str, Any]  # the config's dataset, method, model, training and seed
    method: Method

    @classmethod
    def untrained(
        cls,
        schema: Schema,
        preprocessor: Preprocessor,
        config: dict[str, Any],
        device: str,
        **extras: Any,
    ) -> Self:
        """Build the configured method, ready to fit or restore. `extras` go to its `Setup`."""
        recipe = {key: config[key] for key in ("dataset", "method", "model", "training", "seed")}
        setup = Setup(
            task=schema.task,
            n_features=len(preprocessor.names),
            n_steps=preprocessor.n_steps,
            n_outputs=len(schema.classes.names) if schema.classes else 1,
            space=schema.space,
            scaling=Scaling(
                preprocessor.names,
                preprocessor.offset,
                np.where(preprocessor.scale > 0, preprocessor.scale, 1.0),
                schema.target_offset,
                schema.target_scale,
            ),
            model=partial(_build_model, recipe["model"]),
            training=TrainingSettings(
                **recipe["training"], device=choose_device(device, recipe["model"])
            ),
            seed=recipe["seed"],
            **extras,
        )
        # The polygons are a file, so they reach the method through its setup.
        settings = {key: value for key, value in recipe["method"].items() if key != "polygons"}
        return cls(schema, preprocessor, recipe, targets.call(settings, setup))

    def samples(
        self,
        raw: Raw,
        coords: np.ndarray,
        time: np.ndarray | None = None,
        target: np.ndarray | None = None,
    ) -> Samples:
        """Turn the user's values into what the method takes. They are not changed, nor checked."""
        return self.with_features(self.preprocessor.transform(raw), coords, time, target)

    def with_features(
        self,
        features: np.ndarray,
        coords: np.ndarray,
        time: np.ndarray | None = None,
        target: np.ndarray | None = None,
    ) -> Samples:
        """Return the samples of features that the preprocessor has already transformed."""
        if self.schema.classes:
            scaled = np.zeros(len(coords)) if target is None else target
            scaled = scaled.astype(np.int64)
        elif target is None:
            scaled = np.zeros(len(coords), np.float32)
        else:
            scaled = (target - self.schema.target_offset) / self.schema.target_scale
            scaled = scaled.astype(np.float32)
        return Samples(features, coords, scaled, time)

    def predict(self, samples: Samples, stage: Method | None = None) -> Answer:
        """Predict with the method, or with one of its stages."""
        stage = stage or self.method
        return Answer.joined([self.answer(stage.predict(chunk)) for chunk in samples.chunks(CHUNK)])

    def answer(self, prediction: Prediction, probabilities: bool = True) -> Answer:
        """Turn what a method gives into the user's units."""
        for values in (prediction.outputs, prediction.sd):
            if values is not None and not np.isfinite(values).all():
                raise StargeoError(
                    f"{self.method.label} gave predictions that are not finite: look for extreme "
                    "feature values, such as a code for no data, and declare it as nodata"
                )
        if self.schema.classes:
            shares = softmax(prediction.outputs, axis=1) if probabilities else None
            return Answer(
                prediction.outputs.argmax(axis=1).astype(np.int16), shares, prediction.partition
            )

        def unscaled(values: np.ndarray | None, offset: float) -> Any:
            if values is None:
                return None
            scale = self.schema.target_scale  # In this order, a standardised zero gives exactly 0.
            return (values.reshape(-1).astype(np.float64) + offset / scale) * scale

        return Answer(
            unscaled(prediction.outputs, self.schema.target_offset),
            partition=prediction.partition,
            mean=unscaled(prediction.mean, self.schema.target_offset),
            sd=unscaled(prediction.sd, 0.0),
        )


def choose_device(device: str, model: dict[str, Any] | None = None) -> str:
    """Resolve `auto` for the configured model, and refuse a GPU that is not there."""
    # Our own narrow networks have fused kernels on the CPU, and our other learners run there too.
    is_ours = model and model["_target_"].startswith("stargeo.")
    is_narrow = model and model.get("width", 0) <= WIDEST_FOR_CPU
    if device == "cpu" or (device == "auto" and is_ours and is_narrow):
        return "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise StargeoError("device=cuda, but torch sees no GPU here: use device=cpu")
    return "cuda" if torch.cuda.is_available() else "cpu"


def _build_model(
    model: dict[str, Any], likelihood: Likelihood, seed: int, **shape: int
) -> Learner | nn.Module:
    """Call the `model` section. `shape` is n_features, n_steps and n_outputs."""
    name, kind = model["_target_"], targets.locate(model["_target_"])
    # The keys of our own networks stay in the config when only the target is swapped.
    ours = {key: model[key] for key in ("depth", "width", "snapshot") if key in model}
    section = {key: value for key, value in model.items() if key not in ours}
    if isinstance(kind, type) and issubclass(kind, Learner):
        return targets.call(section, **shape, **ours, likelihood=likelihood, seed=seed)
    network = targets.call(section, **shape, **ours)
    if not name.startswith("stargeo."):
        _check_outputs(network, name, **shape)
    return network


@torch.no_grad()
def _check_outputs(network: Any, name: str, n_features: int, n_steps: int, n_outputs: int) -> None:
    if not isinstance(network, nn.Module):
        raise StargeoError(f"{name} must give a torch.nn.Module")
    shape = (2, n_features) if n_steps == 1 else (2, n_steps, n_features)
    try:
        found: Any = tuple(network.eval()(torch.zeros(shape)).shape)
    except (RuntimeError, AttributeError, ValueError) as error:
        found = f"an error ({error})"
    if found != (2, n_outputs):
        raise StargeoError(f"{name} must map a batch of {shape} to {(2, n_outputs)}, not {found}")
