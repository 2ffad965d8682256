"""Which members suit the data, in which order they are tried, and for how long."""

from stargeo.core.samples import Samples
from stargeo.learners.least_squares import MOST_FEATURES
from stargeo.methods.evidence import copies_labels
from stargeo.methods.stacking.folds import FEW_GROUPS, Plan
from stargeo.methods.stacking.member import Ground, Member
from stargeo.methods.stacking.members.field import Field
from stargeo.methods.stacking.members.forests import PlainForest, ResidualForest, SpatialForest
from stargeo.methods.stacking.members.kriging import IndicatorKriging, Kriging
from stargeo.methods.stacking.members.learners import BoostedTrees, LinearModel, Networks
from stargeo.methods.stacking.members.nearest import NearestLabel
from stargeo.methods.stacking.members.process import (
    MOST_ROWS,
    ClassProcess,
    FeatureProcess,
    Process,
    rows_for_process,
)
from stargeo.methods.stacking.members.star import StarGp

# By the names that `method.members` takes and saved runs hold, in the order of trying.
FOR_VALUES: dict[str, type[Member]] = {
    "nearest": NearestLabel,
    "kriging": Kriging,
    "plain_forest": PlainForest,
    "linear": LinearModel,
    "gp": Process,
    "feature_gp": FeatureProcess,
    "spatial_forest": SpatialForest,
    "residual_forest": ResidualForest,
    "boosted_trees": BoostedTrees,
    "networks": Networks,
    "star_gp": StarGp,
}
FOR_CLASSES: dict[str, type[Member]] = {
    "nearest": NearestLabel,
    "kriging": IndicatorKriging,
    "plain_forest": PlainForest,
    "linear": LinearModel,
    "networks": Networks,
    "feature_gp": FeatureProcess,
    "class_field": Field,
    "spatial_forest": SpatialForest,
    "gp": ClassProcess,
    "boosted_trees": BoostedTrees,
    "star_gp": StarGp,
}
BASELINES = ("nearest", "kriging", "plain_forest")  # A reviewer asks for these, so they stay.
WITHOUT_FEATURES = (
    "nearest",
    "kriging",
    "gp",
    "spatial_forest",
    "residual_forest",
    "boosted_trees",
)
SECONDS_AT_500_ROWS, GROWTH = 8.0, 0.6  # of the default budget, and its power of the rows
TIMES_STAR_GP = 1.75  # the default budget on large data


def kinds_for(ground: Ground) -> dict[str, type[Member]]:
    """Return every member that the task and the features allow."""
    kinds = FOR_CLASSES if ground.has_classes else FOR_VALUES
    if ground.n_columns > MOST_FEATURES:
        return {name: kind for name, kind in kinds.items() if name != "linear"}
    if ground.n_columns:
        return kinds
    names = WITHOUT_FEATURES + ("star_gp",) * (not ground.has_classes)
    return {name: kind for name, kind in kinds.items() if name in names}


def suited(ground: Ground, rows: Samples, plan: Plan) -> list[str]:
    """Return the members that are worth trying on these rows."""
    are_polygons, is_large = copies_labels(rows), not plan.cross_fits and len(rows) > MOST_ROWS
    unsuited = {
        # Pixels that copy one label would show it a field that explains everything.
        "gp": is_large or (are_polygons and ground.n_columns > 0),
        "feature_gp": rows.n_groups > FEW_GROUPS or not (are_polygons or ground.has_classes),
        "class_field": not plan.keeps_folds,
        "networks": is_large,  # STAR-GP has one.
    }
    names = [name for name in kinds_for(ground) if not unsuited.get(name)]
    turns = {"star_gp": -1, "linear": 1} if is_large else {}
    return sorted(names, key=lambda name: turns.get(name, 0))


def sources_of(name: str, members: dict[str, Member], ground: Ground, rows: Samples) -> list[str]:
    """Return which of the members so far a new one is to learn from."""
    if name == "class_field":
        return [each for each, member in members.items() if member.place == "ignored"]
    if name in ("spatial_forest", "residual_forest", "boosted_trees") and not ground.has_classes:
        return ["gp" if "gp" in members and rows_for_process(rows) == len(rows) else "kriging"]
    return []


def default_budget(ground: Ground, rows: Samples, plan: Plan) -> float:
    """Return the seconds on one core that the members may take."""
    if plan.cross_fits or len(rows) <= MOST_ROWS:
        return SECONDS_AT_500_ROWS * max(len(plan.near[0].train) / 400, 1) ** GROWTH
    return TIMES_STAR_GP * StarGp(ground).seconds(rows, plan) + SECONDS_AT_500_ROWS
