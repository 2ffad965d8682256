"""regions.csv: what each region holds, what it gains, and which features act differently there."""

import numpy as np
import pandas as pd

from stargeo.core.samples import Samples
from stargeo.experiment.outcome import Outcome
from stargeo.learners import Learner
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.interface import Setup
from stargeo.methods.star_m import StarM
from stargeo.scoring.metrics import scores_of

ROWS_PROBED = 200
NUDGE = 0.25  # standard deviations, each way
FEATURES_NAMED = 3


def region_table(outcome: Outcome, tree: RegionTree) -> pd.DataFrame:
    """Return a row per region, scored on test rows or, with none, on validation rows."""
    trial, n_regions = outcome.trial, len(tree.leaves)
    role = outcome.scored_role
    answers = outcome.answers(role)
    # The moderator mixes all branches, so a region's own gain is that of the stage before it.
    base, *_, last = (answer for label, answer in answers.items() if label != StarM.label)
    scored, trained = last["partition"] - 1, tree.region_at(trial.train.coords)
    counts = np.bincount(scored, minlength=n_regions)
    name, sign = ("accuracy", 1) if trial.data.classes else ("rmse", -1)
    before, after = (
        scores_of(outcome.sums(answer, scored, n_regions), np.eye(n_regions))[name]
        for answer in (base, last)
    )
    differences = []
    for region, leaf in enumerate(tree.leaves):
        rows = np.flatnonzero(trained == region)
        probes = trial.train.take(rows[:: len(rows) // ROWS_PROBED + 1])
        learners = tree.nodes[leaf].learner, tree.root
        differs = leaf and len(rows)
        differences.append(
            _differences(trial.model.method.setup, probes, *learners) if differs else ""
        )
    return pd.DataFrame(
        {
            "partition": np.arange(1, n_regions + 1),
            "node": [tree.nodes[leaf].name for leaf in tree.leaves],
            "n_train": np.bincount(trained, minlength=n_regions),
            f"n_{role.name.lower()}": counts,
            f"base_{name}": before,
            name: after,
            "gain": sign * (after - before),
            "features_that_differ": differences,
        }
    )


def _differences(setup: Setup, probes: Samples, branch: Learner, base: Learner) -> str:
    """Name the features to which the branch responds least like the base learner."""
    here, everywhere = (_responses(setup, probes, learner) for learner in (branch, base))
    gaps = np.sqrt(((here - everywhere) ** 2).mean(axis=1))
    scaling, phrases = setup.scaling, []
    for feature in np.argsort(-gaps, kind="stable")[:FEATURES_NAMED]:
        if gaps[feature] <= gaps.max() / 4:
            break
        name = scaling.feature_names[feature]
        if setup.task == "regression":
            unit = scaling.target_scale / scaling.feature_scale[feature]
            slopes = (unit * response[feature].mean() for response in (here, everywhere))
            phrases.append("{} (slope {:.3g}, base {:.3g})".format(name, *slopes))
        else:
            phrases.append(f"{name} (response differs by {gaps[feature]:.2f})")
    return "; ".join(phrases)


def _responses(setup: Setup, probes: Samples, learner: Learner) -> np.ndarray:
    """Return (features, rows): the change per standard deviation of a feature, at every date.

    What changes is the predicted value, or the probability of the row's own class.
    """
    responses = np.zeros((setup.n_features, len(probes)))
    for feature in range(setup.n_features):
        for sign in (1, -1):
            nudged = probes.features.copy()
            nudged[..., feature] += sign * NUDGE
            outputs = setup.likelihood.inverse_link(learner.predict(nudged))
            if setup.task == "classification":
                outputs = np.take_along_axis(outputs, probes.target[:, None], 1)
            responses[feature] += sign * outputs[:, 0] / (2 * NUDGE)
    return responses
