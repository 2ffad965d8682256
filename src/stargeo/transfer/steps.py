"""A transfer run: train in A or open a saved run, adapt with a share of B, test on the rest."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stargeo import targets
from stargeo.config import Config
from stargeo.data.dataset import Dataset
from stargeo.data.splits import Role
from stargeo.errors import StargeoError
from stargeo.fitted import FittedModel
from stargeo.methods.interface import Method
from stargeo.saving import load
from stargeo.transfer.matching import matched
from stargeo.transfer.overlap import require_distinct, require_unseen, shared_places
from stargeo.transfer.regions import dataset_config, halves
from stargeo.trial import (
    Log,
    Trial,
    describe,
    fit,
    labelled,
    load_dataset,
    prepare,
    read_features,
    split,
)

RATE_DROP = 0.2


def transfer(
    config: Config,
    log: Log,
    data: Dataset | None,
    *,
    to: dict[str, Any] | None,
    half: str | None,
    run: str | None,
    trust: str | list[str] | None,
    share: float,
    val: float,
    rounds: int,
    seed: int,
    fit_stage: Callable[..., None] | None = None,
) -> Trial:
    """Return the adapted model with region B. configs/transfer/region.yaml explains the keys."""
    if (to and half) or not (to or half or run):
        raise StargeoError(
            "transfer needs one region B: set transfer.to={path:b.csv} or transfer.half=east, "
            "or adapt a saved run to `dataset` with transfer.run=FOLDER"
        )
    with log.timing("load"):
        if run:
            source = load(run, config["device"], trust or ())
            config.update({key: source.recipe[key] for key in ("method", "model")})  # for run.json
            log.say(f"Adapting {source.method.label} from {run}, with its own method and model")
        _require_adaptable(config["method"]["_target_"])
        section = dataset_config(config["dataset"], to) if to else config["dataset"]
        if to:
            region_a = None if run else data or load_dataset(config)
            region_b = targets.call(section, split_columns=[])
        else:
            whole = data or load_dataset(config)
            region_a, region_b = halves(whole, half) if half else (None, whole)
        if data is None and run:
            require_unseen(
                Path(run).expanduser(), source.recipe["dataset"], section, region_b, half
            )
        elif data is None and to and region_a:
            require_distinct(config["dataset"], region_a, section, region_b)
        if region_a and not run:
            region_a, roles = split(config, region_a)
            log.say(describe(region_a, roles))
            extras = {"fit_stage": fit_stage} if fit_stage else {}
            first = prepare(config, region_a, roles, **extras)
            source, inputs = first.model, region_a.files
        else:
            inputs = sorted(Path(str(run)).expanduser().glob("model/*"))
        # B is read before the long fit, so that a mismatch shows at once.
        roles = _draw(region_b, share, val, seed)
        trial = _prepare_b(config | {"dataset": section}, source, region_b, roles)
        trial.data.files = list(dict.fromkeys([*inputs, *region_b.files]))
        if not run and (shared := shared_places(first, trial)):
            trial.data.notes = trial.data.notes | {
                "test rows at places that trained": f"{shared:,}"
            }
        log.say(describe(trial.data, trial.roles))
    with log.timing("fit"):
        if not run:
            fit(first)
        _adapt(trial, source.method, rounds)
    return trial


def _adapt(trial: Trial, fitted: Method, rounds: int) -> None:
    """Adapt in rounds at falling rates. Each keeps the best weights so far on validation rows.

    The rate that trains a new network is often too high to improve a fitted one with few labels.
    """
    method, setup = trial.model.method, trial.model.method.setup
    # By way of its state, so that a stage which other runs share stays as it was.
    method.restore(fitted.state())
    method.adapt(trial.train, trial.val)
    for drops in range(1, rounds if len(trial.val) else 1):
        rate = setup.training.learning_rate * RATE_DROP**drops
        slower = replace(setup, training=replace(setup.training, learning_rate=rate))
        later = type(method)(slower, **method.settings())
        later.restore(method.state())
        later.adapt(trial.train, trial.val)
        method.restore(later.state())


def _require_adaptable(target: str) -> None:
    kind: Any = targets.locate(target)
    if kind.adapt is Method.adapt:
        raise StargeoError(
            f"{kind.label} cannot be carried to another region: use method=base, star_m or maml"
        )


def _draw(data: Dataset, share: float, val: float, seed: int) -> np.ndarray:
    """Choose the rows to adapt with. Under one seed, a larger share holds every smaller one."""
    n_rows = len(data.target)
    n_used = min(max(round(share * n_rows), share > 0), n_rows - 1)
    used = np.random.default_rng(seed).permutation(n_rows)[:n_used]
    roles = np.full(n_rows, Role.TEST, np.uint8)
    roles[used] = Role.TRAIN
    roles[used[: int(val * n_used)]] = Role.VAL
    return roles


def _prepare_b(config: Config, source: FittedModel, data: Dataset, roles: np.ndarray) -> Trial:
    """Return a model for B that awaits the source's state. It keeps A's preprocessing."""
    data, schema = matched(data, source)
    simulated = data.simulated or source.schema.simulated
    name = f"{source.schema.name} to {data.name}"
    data = replace(data, name=name, simulated=simulated)
    schema = replace(schema, name=name, simulated=simulated)
    if schema.classes:  # Nothing can be learnt from a class that has no output.
        roles[(data.target >= len(schema.classes.names)) & (roles != Role.TEST)] = Role.UNUSED
    model = FittedModel.untrained(schema, source.preprocessor, config, config["device"])
    if "bands" in config["dataset"]:  # star-predict reads Sentinel-2 bands in this order.
        model.recipe["dataset"] = config["dataset"] | {"bands": data.bands}
    parts = [Role.TRAIN, Role.VAL]
    train, val = (
        labelled(model, data, raw, np.flatnonzero(roles == role))
        for role, raw in zip(parts, read_features(data, roles, parts), strict=True)
    )
    return Trial(data, roles, model, train, val)
