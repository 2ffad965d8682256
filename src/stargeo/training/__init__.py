"""The training loop, its losses, and the engines that do its arithmetic."""

from stargeo.training.dispatch import forward, train_networks
from stargeo.training.jobs import Examples, History, Job, TrainingSettings
from stargeo.training.losses import CrossEntropy, Gls, Loss, Mixture, SquaredError

__all__ = [
    "CrossEntropy",
    "Examples",
    "Gls",
    "History",
    "Job",
    "Loss",
    "Mixture",
    "SquaredError",
    "TrainingSettings",
    "forward",
    "train_networks",
]
