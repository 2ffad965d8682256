import pytest


def pytest_itemcollected(item):
    """A good run warns of nothing, and a refusal comes with nothing else."""
    for kind in ("UserWarning", "RuntimeWarning", "FutureWarning"):
        item.add_marker(pytest.mark.filterwarnings(f"error::{kind}"))
