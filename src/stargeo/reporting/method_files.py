"""The files that explain a fitted method, chosen by what the method has."""

from pathlib import Path

from stargeo.core import targets
from stargeo.experiment.outcome import Outcome
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.gwr import Gwr
from stargeo.methods.kriging.method import KrigedMethod
from stargeo.methods.star_m import StarM
from stargeo.reporting import branch_weights, gp_plots, local_coefficients, partitions

# Each row is a question about the method, and what writes its files if the answer is yes.
WRITERS = [
    (lambda method: isinstance(getattr(method, "tree", None), RegionTree), partitions.write),
    (lambda method: isinstance(method, KrigedMethod), gp_plots.write),
    (lambda method: isinstance(method, StarM), branch_weights.write),
    (lambda method: isinstance(method, Gwr), local_coefficients.write),
]


def write_method_files(outcome: Outcome, folder: Path) -> None:
    """Write the files that suit the method, then those that it names in its own `reports`."""
    method = outcome.trial.model.method
    ours = [write for applies, write in WRITERS if applies(method)]
    for write in [*ours, *map(targets.locate, method.reports)]:
        write(outcome, folder)
