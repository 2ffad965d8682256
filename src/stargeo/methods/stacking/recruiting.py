"""Fitting a stack's members to the folds, and dropping those that are not worth their time."""

from dataclasses import dataclass, field

import numpy as np

from stargeo.core.quantiles import LEVELS
from stargeo.core.samples import Samples
from stargeo.methods.evidence import copies_labels
from stargeo.methods.stacking import roster
from stargeo.methods.stacking.folds import AMPLE_VAL_GROUPS, Fold, Plan
from stargeo.methods.stacking.forecasts import Forecasts
from stargeo.methods.stacking.member import Ground, Member
from stargeo.methods.stacking.members.nearest import NearestLabel
from stargeo.methods.stacking.weights import Doubt, Evidence, Weighing

LEAST_TRIAL_WEIGHT = 0.05
FARTHER = 1.5  # times the median distance


@dataclass
class Recruiting:
    """The members so far, by name, and why each of the others was dropped."""

    ground: Ground
    rows: Samples  # with the target that members learn
    labels: Samples  # the same rows without features, and with the target in the user's units
    plan: Plan
    forecasts: Forecasts
    members: dict[str, Member] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)

    def take_all(self, names: list[str]) -> None:
        """Fit these members, whatever they cost."""
        for name in names:
            self._keep(name, self._started(self._new(name)))

    def take_within(self, budget: float) -> None:
        """Try the members that suit the rows, for as long as their estimated seconds allow."""
        names = roster.suited(self.ground, self.rows, self.plan)
        for name in sorted(names, key=lambda name: name not in roster.BASELINES):
            member = self._new(name)
            cost = member.seconds(self.rows, self.plan)
            if name not in roster.BASELINES and cost > budget:
                self.dropped[member.label] = "over the budget"
            elif not self._passes_trial(self._started(member)):
                self.dropped[member.label] = "it earned no weight on the first fold"
                budget -= cost / len(self.plan.sizes)
            else:
                self._keep(name, member)
                budget -= cost

    def evidence(self, folds: list[Fold], members: list[Member]) -> Evidence:
        """Return what these members say of the folds."""
        nearest = self.members["nearest"]
        assert isinstance(nearest, NearestLabel)
        distances = np.concatenate([nearest.held_distances(fold) for fold in folds])
        return Evidence.of(self.labels, folds, distances, members)

    @property
    def doubt(self) -> Doubt:
        """A few polygons can favour place by luck, and so can one draw of validation rows a mix."""
        if not self.plan.cross_fits:
            return "mixing"
        return "place" if copies_labels(self.rows) else None

    def near_and_far(self) -> tuple[Evidence, Evidence | None]:
        """Return the evidence to weigh by, beside the labels and far from them."""
        plan, members = self.plan, list(self.members.values())
        near = self._telling(plan.near, members)
        if plan.far:
            return near, self._telling(plan.far, [each for each in members if each.goes_far])
        # Validation rows can lie deep in gaps as well as beside labels.
        is_far = near.distances > FARTHER * np.median(near.distances)
        if plan.cross_fits or near.samples.take(is_far).n_groups < AMPLE_VAL_GROUPS:
            return near, None
        return near.take(~is_far), near.take(is_far)

    def _telling(self, folds: list[Fold], members: list[Member]) -> Evidence:
        """Return enough of that evidence to weigh by. A class that a fold lacks is left out."""
        evidence, target = self.evidence(folds, members), self.labels.target
        if self.ground.has_classes:
            is_learnt = [np.isin(target[fold.held], target[fold.train]) for fold in folds]
            evidence = evidence.take(np.flatnonzero(np.concatenate(is_learnt)))
        return evidence.thinned(
            self.ground.setup.n_outputs if self.ground.has_classes else len(LEVELS)
        )

    def _new(self, name: str) -> Member:
        sources = roster.sources_of(name, self.members, self.ground, self.rows)
        return roster.kinds_for(self.ground)[name](self.ground, [self.members[s] for s in sources])

    def _started(self, member: Member) -> Member:
        member.start(self.rows, self.plan)
        return member

    def _passes_trial(self, member: Member) -> bool:
        if not (member.is_slow and self.plan.cross_fits):
            return True
        evidence = self._telling(self.plan.near[:1], [*self.members.values(), member])
        weights = Weighing.fit(self.forecasts, evidence, None, doubt=None).weights
        # A member that is outdone beside the labels may yet be the one to use far from them.
        return weights[:, -1].max() >= LEAST_TRIAL_WEIGHT

    def _keep(self, name: str, member: Member) -> None:
        member.held_out(self.plan.near + self.plan.far * member.goes_far)
        self.members[name] = member
