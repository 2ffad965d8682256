"""How a target depends on a model's outputs: a file for each family."""

from stargeo.core.samples import Task
from stargeo.likelihoods.categorical import Categorical
from stargeo.likelihoods.gaussian import Gaussian
from stargeo.likelihoods.interface import Likelihood

__all__ = ["Categorical", "Gaussian", "Likelihood", "likelihood_for"]


def likelihood_for(task: Task, n_outputs: int) -> Likelihood:
    """Return the family of a task."""
    return Categorical(n_outputs) if task == "classification" else Gaussian()
