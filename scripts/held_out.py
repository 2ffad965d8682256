"""Test rows for scripts that score a trial without writing a run's maps and files."""

from stargeo.core.samples import Samples
from stargeo.data.splits.roles import Role
from stargeo.experiment.labelled_rows import labelled, read_features
from stargeo.experiment.trial import Trial


def tested_samples(trial: Trial) -> Samples:
    """Return the test rows. Those without data lose their role, so ask `trial.rows` afterwards."""
    [raw] = read_features(trial.data, trial.roles, [Role.TEST])
    return labelled(trial.model, trial.data, raw, trial.rows(Role.TEST))
