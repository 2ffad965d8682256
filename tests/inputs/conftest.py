import pytest


def pytest_itemcollected(item):
    """A run warns of nothing but its own notes, and a refusal comes with nothing else."""
    for kind in ("UserWarning", "RuntimeWarning", "FutureWarning"):
        item.add_marker(pytest.mark.filterwarnings(f"error::{kind}"))
    item.add_marker(pytest.mark.filterwarnings("ignore::stargeo.StargeoWarning"))
