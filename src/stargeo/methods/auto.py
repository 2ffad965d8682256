"""`method=auto`: a stack of our methods and learners, weighted by their out-of-fold predictions."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from stargeo.core.compiled import in_parallel, one_blas_thread
from stargeo.core.errors import StargeoError, suggest
from stargeo.core.samples import Samples
from stargeo.likelihoods.bounds import as_given, checked_bounds, possible_range
from stargeo.likelihoods.warps import TargetWarp
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.stacking import roster
from stargeo.methods.stacking.folds import Plan
from stargeo.methods.stacking.forecasts import Forecasts, Probabilities, Quantiles
from stargeo.methods.stacking.member import Ground, Member
from stargeo.methods.stacking.members.nearest import NearestLabel
from stargeo.methods.stacking.members.process import best_warp
from stargeo.methods.stacking.out_of_fold import weigh_and_predict
from stargeo.methods.stacking.recruiting import Recruiting
from stargeo.methods.stacking.weights import Weighing

LEAST_ROWS = 12  # for training and validation together
WILD = 10.0  # standard deviations
CHUNK = 8192


@dataclass
class Auto(Method):
    """Every label trains the final members, and on small data every label also validates."""

    label = "auto"

    budget: float | str
    members: list[str] | str
    range: list[float | None] | str
    defaults_of: Callable[[str], dict[str, Any]]  # gives the keys of another method

    def __post_init__(self) -> None:
        if self.setup.n_features:
            self.setup.new_learner()  # A model that does not suit the data is refused at once.

    def fit(self, train: Samples, val: Samples) -> None:
        if len(rows := train.join(val)) < LEAST_ROWS:
            raise StargeoError(
                f"auto needs {LEAST_ROWS} training and validation rows to weigh its members, and "
                f"has {len(rows)}: give more labelled rows, lower split.test, or use method=base"
            )
        if self.setup.n_features:
            # Validation rows train too, and their features had no say in the standardising.
            limit = max(-train.features.min(), train.features.max(), WILD)
            rows.features.clip(-limit, limit, out=rows.features)
        with one_blas_thread():
            self.ground = Ground.of(self.setup, rows, self.defaults_of("star_gp"))
            plan = Plan.of(rows, len(train), self.ground.points(rows), self.setup.seed)
            recruiting = Recruiting(self.ground, *self._targets(rows), plan, self.forecasts)
            self._recruit(recruiting)
            self.weighing, self.out_of_fold, unseen = weigh_and_predict(recruiting)
            for stage, prediction in zip(self.stages(), unseen, strict=True):
                stage.unseen = prediction
            for member in self.fitted.values():
                member.finish()
        for member in self.fitted.values():
            member.forget()

    def predict(self, samples: Samples) -> Prediction:
        nearest, members = self.fitted["nearest"], list(self.fitted.values())
        assert isinstance(nearest, NearestLabel)

        def forecast(chunk: Samples) -> np.ndarray:
            outputs_of = _outputs_for(chunk)
            distances = nearest.distances(chunk)
            return self.weighing.mix(self.forecasts, distances, lambda k: outputs_of(members[k]))

        return self._in_chunks(forecast, samples)

    def predict_alone(self, number: int, samples: Samples) -> Prediction:
        """Predict with one member."""
        member, law = list(self.fitted.values())[number], self.weighing.laws[number]
        alone = self._in_chunks(lambda c: self.forecasts.of(_outputs_for(c)(member), law), samples)
        if isinstance(member, NearestLabel):
            return self.forecasts.copying(alone, member.outputs(samples, []))
        return alone

    def held_out(self, val: Samples) -> Prediction:
        return _last_rows(self.unseen, len(val))

    def stages(self) -> list[Method]:
        return [*self._alone, self]

    def summary(self) -> State:
        labels, weighing = [member.label for member in self.fitted.values()], self.weighing
        weights = [
            dict(zip(labels, row.round(4).tolist(), strict=True)) for row in weighing.weights
        ]
        # The last two knots are the ends of one fade, so the first of them repeats the one before.
        distances = [*(weighing.distances[:-2] * self.ground.extent).tolist(), None]
        levels = zip(distances, [*weights[:-2], weights[-1]], strict=True)
        summary: State = {
            "weights": weights[0],
            "weights_by_distance": [{"distance": at, "weights": each} for at, each in levels],
            "reach": float(weighing.distances[-2] * self.ground.extent),
            "distance_unit": self.setup.space.unit,
            "dropped": self.dropped,
        }
        if isinstance(self.forecasts, Quantiles):
            summary |= {"warp": self.forecasts.warp.kind, "bounds": _open_ended(self.bounds)}
        return summary

    def state(self) -> State:
        names = {member: name for name, member in self.fitted.items()}
        members = {
            name: {"sources": [names[each] for each in member.sources], "state": member.state()}
            for name, member in self.fitted.items()
        }
        warp = asdict(self.forecasts.warp) if isinstance(self.forecasts, Quantiles) else None
        return {
            "ground": self.ground.state(),
            "members": members,
            "weighing": vars(self.weighing),
            "dropped": self.dropped,
            "warp": warp,
            "bounds": _open_ended(self.bounds),
        }

    def restore(self, state: State) -> None:
        self.ground = Ground.from_state(self.setup, state["ground"])
        self.bounds = checked_bounds(state["bounds"])
        self._use_warp(state["warp"] and TargetWarp(**state["warp"]))
        members: dict[str, Member] = {}
        for name, saved in state["members"].items():
            sources = [members[source] for source in saved["sources"]]
            members[name] = roster.kinds_for(self.ground)[name](self.ground, sources)
            members[name].restore(saved["state"])
        self._use_members(members, state["dropped"])
        self.weighing = Weighing(**state["weighing"])

    def _targets(self, rows: Samples) -> tuple[Samples, Samples]:
        """Return the rows as members learn from them, and as the weights are scored on them."""
        labels = replace(rows, features=np.empty((len(rows), 0), np.float32))
        if self.ground.has_classes:
            self._use_warp(None)
            return rows, labels
        scaling = self.setup.scaling
        values = as_given(rows.target, scaling.target_offset, scaling.target_scale)
        ends = self.range
        self.bounds = (
            checked_bounds(ends, values) if isinstance(ends, list) else possible_range(values)
        )
        warps = TargetWarp.candidates(values)[: None if self.bounds[0] >= 0 else 1]
        self._use_warp(warp := best_warp(warps, self.ground, rows, values))
        return replace(rows, target=warp(values).astype(np.float32)), replace(labels, target=values)

    def _use_warp(self, warp: TargetWarp | None) -> None:
        self.forecasts: Forecasts = (
            Quantiles(warp, self.bounds, self.setup.scaling) if warp else Probabilities()
        )

    def _recruit(self, recruiting: Recruiting) -> None:
        if isinstance(self.members, list):
            kinds = roster.kinds_for(self.ground)
            if unknown := [name for name in self.members if name not in kinds]:
                raise StargeoError(
                    f"method.members: this task and these features allow no '{unknown[0]}': "
                    f"{suggest(str(unknown[0]), kinds)}"
                )
            recruiting.take_all([n for n in kinds if n in (*roster.BASELINES, *self.members)])
        elif isinstance(self.budget, str):
            sizes = self.ground, recruiting.rows, recruiting.plan
            recruiting.take_within(roster.default_budget(*sizes))
        else:
            recruiting.take_within(self.budget)
        self._use_members(recruiting.members, recruiting.dropped)

    def _use_members(self, members: dict[str, Member], dropped: dict[str, str]) -> None:
        self.fitted, self.dropped = members, dropped
        self._alone = [Alone(self.setup, self, number) for number in range(len(members))]

    def _in_chunks(self, forecast: Callable[[Samples], np.ndarray], samples: Samples) -> Prediction:
        with one_blas_thread():
            parts = in_parallel(forecast, samples.chunks(CHUNK))
        return self.forecasts.prediction(np.concatenate(parts))


@dataclass
class Alone(Method):
    """One member of a stack, to be scored beside it. It is fitted and saved with the stack."""

    stack: Auto
    number: int

    def __post_init__(self) -> None:
        vars(self)["label"] = list(self.stack.fitted.values())[self.number].label

    def fit(self, train: Samples, val: Samples) -> None:
        self.stack.fit(train, val)

    def predict(self, samples: Samples) -> Prediction:
        return self.stack.predict_alone(self.number, samples)

    def held_out(self, val: Samples) -> Prediction:
        return _last_rows(self.unseen, len(val))

    def state(self) -> State:
        return self.stack.state()

    def restore(self, state: State) -> None:
        self.stack.restore(state)


def _outputs_for(samples: Samples) -> Callable[[Member], np.ndarray]:
    """Return what gives a member's outputs. One that several learn from predicts only once."""
    known: dict[Member, np.ndarray] = {}

    def outputs_of(member: Member) -> np.ndarray:
        if member not in known:
            known[member] = member.outputs(samples, [outputs_of(each) for each in member.sources])
        return known[member]

    return outputs_of


def _last_rows(unseen: Prediction | None, count: int) -> Prediction:
    """The validation rows are the last of those that are out of fold."""
    assert unseen
    return unseen.take(slice(-count, None))


def _open_ended(bounds: tuple[float, float]) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in bounds]
