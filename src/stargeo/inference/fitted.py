"""A fitted model: the method, with all that lies between it and the user's own values."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from stargeo.config.choices import method_defaults
from stargeo.config.idle import idle_keys
from stargeo.core import targets
from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.quantiles import normal_quantiles
from stargeo.core.samples import Samples, Task
from stargeo.core.space import Space
from stargeo.data.layout import TableLayout
from stargeo.data.preprocessing import Preprocessor, Raw
from stargeo.inference.answer import (
    CONFIDENCE,
    LOWER,
    UPPER,
    VALUE,
    Answer,
    class_layer,
    probability_layers,
)
from stargeo.inference.laws import INTERVAL, Law, Normal, Shares, Tabulated, ValueLaw
from stargeo.inference.request import Request
from stargeo.learners import Learner
from stargeo.likelihoods import Likelihood
from stargeo.methods.interface import Method, Prediction, Scaling, Setup
from stargeo.methods.prediction import SD, STANDARD_LAYERS, Layer
from stargeo.training import TrainingSettings

CHUNK = 65_536
WIDEST_FOR_CPU = 128
ROUNDING = 1e-6  # of a standardised value, after a few steps in float32

LayerValues = list[tuple[Layer, np.ndarray]]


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
    # What `screening` compares new data with. Runs saved in format 1 have none of these.
    ranges: dict[str, np.ndarray] | None = field(default=None, compare=False)  # of a `Ranges`
    gap_shares: np.ndarray | None = field(default=None, compare=False)
    extent: np.ndarray | None = field(default=None, compare=False)
    genuine: list[str] = field(default_factory=list)


@dataclass
class FittedModel:
    """What a run saves in `model/`."""

    schema: Schema
    preprocessor: Preprocessor
    recipe: dict[str, Any]  # the config's dataset, method, model, training and seed
    method: Method
    request: Request = field(default_factory=Request)  # It is not saved.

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
        method = targets.call(settings, setup, defaults_of=method_defaults)
        return cls(schema, preprocessor, recipe, method)

    def asking(self, request: Request) -> Self:
        """Return the model that adds these layers to its answers, if it can give them."""
        if (key := request.key) and self.schema.classes:
            raise StargeoError(
                f"{key} is for values, and {self.schema.target_name} holds classes: leave it out, "
                "and read each class's probability"
            )
        # The rules know our own methods. A user's shows what it gives when it first predicts.
        if key and idle_keys({"method": self.recipe["method"], key: True}, among=[key]):
            raise self._without_intervals(key)
        return replace(self, request=request)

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
        offset, scale = self.schema.target_offset, self.schema.target_scale
        if target is None:
            target = np.full(len(coords), offset)  # This is encoded as zeros.
        encoded = self.method.setup.likelihood.encode(target, offset, scale)
        return Samples(features, coords, encoded, time)

    def predict(self, samples: Samples, stage: Method | None = None) -> Answer:
        """Predict with the method, or with one of its stages."""
        stage = stage or self.method
        answers = [self.answer(stage.predict(chunk)) for chunk in samples.chunks(CHUNK)]
        if (key := self.request.key) and stage is self.method and not answers[0].law:
            raise self._without_intervals(key)
        return Answer.joined(answers)

    def answer(self, prediction: Prediction) -> Answer:
        """Turn what a method gives into the user's units, and add the layers that follow."""
        outputs = prediction.outputs
        given = (outputs, prediction.layers.get(SD), prediction.quantiles)
        if not all(np.isfinite(values).all() for values in given if values is not None):
            raise StargeoError(
                f"{self.method.label} gave predictions that are not finite: look for extreme "
                "feature values, such as a code for no data, and declare it as nodata"
            )
        law: Law | None
        if self.schema.classes:
            law = Shares(self.method.setup.likelihood.inverse_link(outputs))
            main, *derived = _class_layers(self.schema.classes, outputs.argmax(axis=1), law)
        else:
            law = self._value_law(prediction)
            main, *derived = self._value_layers(outputs.reshape(-1), law)
        standard: LayerValues = []
        own: LayerValues = []
        for layer, values in prediction.layers.items():
            group = standard if layer in STANDARD_LAYERS.values() else own
            group.append((layer, self._in_users_units(layer, values)))
        # A method's own layers come last, so that ours are the same bands under every method.
        layers = [main, *standard, *derived, *own]
        names = Counter(["split", *STANDARD_LAYERS, *(layer.name for layer, _ in layers)])
        if taken := [layer.name for layer, _ in own if names[layer.name] > 1]:
            raise StargeoError(
                f"{self.method.label} cannot name a layer '{taken[0]}': the name is taken"
            )
        return Answer(dict(layers), law)

    def _value_law(self, prediction: Prediction) -> ValueLaw | None:
        bounds = self.method.bounds
        if prediction.quantiles is not None:
            return Tabulated.within(self._snapped(self._unscaled(prediction.quantiles)), bounds)
        if (sd := prediction.layers.get(SD)) is None:
            return None
        mean, sd = self._unscaled(prediction.outputs.reshape(-1)), self._in_users_units(SD, sd)
        if np.isfinite(bounds).any():
            return Tabulated(normal_quantiles(self._snapped(mean), sd), bounds)
        return Normal(np.column_stack([mean, sd]))

    def _value_layers(self, outputs: np.ndarray, law: ValueLaw | None) -> LayerValues:
        value = self._snapped(self._in_users_units(VALUE, outputs)).clip(*self.method.bounds)
        layers = [(VALUE, value)]
        if law:
            layers += zip((LOWER, UPPER), law.at(INTERVAL), strict=True)
            layers += zip(self.request.layers, self.request.values(law), strict=True)
        return layers

    def _snapped(self, values: np.ndarray) -> np.ndarray:
        """Put back on a bound, in place, the values that standardising has rounded off it."""
        for bound in filter(np.isfinite, self.method.bounds):
            slack = ROUNDING * abs(bound - self.schema.target_offset)
            values[np.abs(values - bound) <= slack] = bound
        return values

    def _without_intervals(self, key: str) -> StargeoError:
        return StargeoError(
            f"{key} needs a method that gives intervals, and {self.method.label} gives none: "
            "leave it out, or train with method=auto or star_gp"
        )

    def _in_users_units(self, layer: Layer, values: np.ndarray) -> np.ndarray:
        if layer.units in ("target", "spread") and self.schema.classes:
            raise StargeoError(
                f"layer '{layer.name}' is in the target's units, and classes have none"
            )
        if layer.units == "target":
            return self.method.setup.likelihood.inverse_link(self._unscaled(values)[:, None])[:, 0]
        if layer.units == "spread":
            return values.astype(np.float64) * self.schema.target_scale
        return values

    def _unscaled(self, outputs: np.ndarray) -> np.ndarray:
        offset, scale = self.schema.target_offset, self.schema.target_scale
        # In this order, the output that stands for a target of 0 gives exactly 0.
        return (outputs.astype(np.float64) + offset / scale) * scale


def _class_layers(classes: Classes, chosen: np.ndarray, shares: Shares) -> LayerValues:
    return [
        (class_layer(classes), chosen.astype(np.int16)),
        (CONFIDENCE, shares.of(chosen)),
        *zip(probability_layers(classes), shares.table.T, strict=True),
    ]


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
    model: dict[str, Any], likelihood: Likelihood, seed: int, least_width: int = 0, **shape: int
) -> Learner | nn.Module:
    """Call the `model` section. `shape` is n_features, n_steps and n_outputs."""
    name, kind = model["_target_"], targets.locate(model["_target_"])
    # The keys of our own networks stay in the config when only the target is swapped.
    ours = {key: model[key] for key in ("depth", "width", "snapshot") if key in model}
    if "width" in ours:
        ours["width"] = max(ours["width"], least_width)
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
