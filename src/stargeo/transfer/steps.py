"""A transfer run: train in A or open a saved run, adapt with a share of B, test on the rest."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stargeo.config import Config
from stargeo.core import targets
from stargeo.core.errors import Fact, StargeoError
from stargeo.data.checks.ranges import Ranges
from stargeo.data.checks.training_rows import refuse_suspect_values
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.preprocessing import Raw, plain_values
from stargeo.data.scene_sample import sample_pixels
from stargeo.data.splits.groups import with_groups
from stargeo.data.splits.roles import Role
from stargeo.experiment.labelled_rows import labelled, read_features
from stargeo.experiment.trial import (
    Log,
    Trial,
    describe,
    fit,
    load_dataset,
    split_and_prepare,
)
from stargeo.inference.fitted import FittedModel
from stargeo.inference.saving import load
from stargeo.inference.screening import Screen
from stargeo.inference.verdicts import Verdict
from stargeo.methods.interface import Method
from stargeo.transfer.matching import matched
from stargeo.transfer.overlap import require_distinct, require_unseen, shared_places
from stargeo.transfer.regions import dataset_config, halves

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
        _require_adaptable(config)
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
            extras = {"fit_stage": fit_stage} if fit_stage else {}
            first = split_and_prepare(config, region_a, **extras)
            log.say(describe(first.data, first.roles))
            source, inputs = first.model, region_a.files
        else:
            inputs = sorted(Path(str(run)).expanduser().glob("model/*"))
        # B is read before the long fit, so that a mismatch shows at once.
        region_b = with_groups(copy(region_b))
        by_rows = config["split"]["_target_"] == "stargeo.data.splits.draws.random"
        roles = _draw(region_b, by_rows, share, val, seed)
        trial = _prepare_b(config | {"dataset": section}, source, region_b, roles)
        trial.data.files = list(dict.fromkeys([*inputs, *region_b.files]))
        if not run and (shared := shared_places(first, trial)):
            trial.data.notes = trial.data.notes | {
                "test rows at places that trained": f"{shared:,}"
            }
        log.say(describe(trial.data, trial.roles))
        if not run:  # The run's files are B's, so they must carry what was doubtful in A.
            notes = first.data.notes.items()
            trial.data.notes |= {f"{k} (region A)": v for k, v in notes if not isinstance(v, Fact)}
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
    # The fitted method is copied through its state, as other runs may share it.
    method.restore(fitted.state())
    method.adapt(trial.train, trial.val)
    for drops in range(1, rounds if len(trial.val) else 1):
        rate = setup.training.learning_rate * RATE_DROP**drops
        slower = replace(setup, training=replace(setup.training, learning_rate=rate))
        later = type(method)(slower, **method.settings())
        later.restore(method.state())
        later.adapt(trial.train, trial.val)
        method.restore(later.state())


def _require_adaptable(config: Config) -> None:
    kind = targets.locate(config["method"]["_target_"])
    if getattr(kind, "adapt", Method.adapt) is Method.adapt:
        name = getattr(kind, "label", kind.__name__)
        raise StargeoError(
            f"{name} cannot be carried to another region: use method=base, star_m or maml"
        )


def _draw(data: Dataset, by_rows: bool, share: float, val: float, seed: int) -> np.ndarray:
    """Choose the rows to adapt with. Under one seed, a larger share holds every smaller one.

    Unless `by_rows`, a polygon or site has one role as a whole. At least one tests.
    """
    groups = np.arange(len(data.target)) if by_rows or data.groups is None else data.groups
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    if share and len(sizes) == 1 < len(groups):
        raise StargeoError(
            f"{data.name} is one polygon or site, which cannot both adapt and test: give more "
            "labels, or set transfer.share=0"
        )
    wanted, totals = round(share * len(groups)), np.cumsum(sizes[order])
    n_used = min(max((totals - sizes[order] / 2 < wanted).sum(), share > 0), len(sizes) - 1)
    roles = np.full(len(sizes), Role.TEST, np.uint8)
    roles[order[:n_used]] = Role.TRAIN
    roles[order[: int(val * n_used)]] = Role.VAL
    return roles[groups]


def _prepare_b(config: Config, source: FittedModel, data: Dataset, roles: np.ndarray) -> Trial:
    """Return a model for B that awaits the source's state. It keeps A's preprocessing."""
    data, schema = matched(data, source)
    simulated = data.simulated or source.schema.simulated
    name = f"{source.schema.name} to {data.name}"
    data = replace(data, name=name, simulated=simulated, notes=dict(data.notes))
    schema = replace(schema, name=name, simulated=simulated)
    if schema.classes:  # Nothing can be learnt from a class that has no output.
        roles[(data.target >= len(schema.classes.names)) & (roles != Role.TEST)] = Role.UNUSED
    model = FittedModel.untrained(schema, source.preprocessor, config, config["device"])
    if "bands" in config["dataset"]:  # star-predict reads Sentinel-2 bands in this order.
        model.recipe["dataset"] = config["dataset"] | {"bands": data.bands}
    screen = _checked_screen(config, model, data)
    parts, samples = [Role.TRAIN, Role.VAL], []
    for role, raw in zip(parts, read_features(data, roles, parts), strict=True):
        rows, usable = np.flatnonzero(roles == role), screen.sift(raw)[0] <= Verdict.FILLED
        roles[rows[~usable]] = Role.UNUSED
        samples.append(labelled(model, data, raw if usable.all() else raw[usable], rows[usable]))
    return Trial(data, roles, model, samples[0], samples[1], screen)


def _checked_screen(config: Config, model: FittedModel, data: Dataset) -> Screen:
    """Compare B with A. Features that the user vouches for take B's range from then on."""
    screen = Screen.of_run(model, data, config)
    raw: Raw
    if isinstance(data, TableData):
        raw = data.features.iloc[data.rows]
    else:
        assert isinstance(data, SceneData)
        raw = sample_pixels(data.scene)
    try:
        screen.check(raw)
        if len(raw):
            refuse_suspect_values(data, [raw])
    except StargeoError as error:
        raise StargeoError(f"{data.name}: {error}") from None
    if isinstance(data, TableData) and not (tally := screen.sift(raw)[1]).n_predicted:
        raise tally.refusal(f"no row of {data.name} can be predicted", "row")
    if screen.doubts:
        data.notes = data.notes | {"check the units": "; ".join(screen.doubts)}
    if (known := model.schema.ranges) and screen.vouched and len(raw):
        own = Ranges.of(plain_values(raw, data.n_steps))
        moved = np.isin(screen.names, list(screen.vouched)) & own.varies & screen.ranges.varies
        ranges = {key: np.where(moved, vars(own)[key], known[key]) for key in known}
        model.schema = replace(model.schema, ranges=ranges)
    return screen
