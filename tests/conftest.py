import logging

import pytest


@pytest.fixture(autouse=True)
def own_logging():
    """Hydra's --info sets the root logger to DEBUG, and some tests run commands in this process."""
    root = logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    yield
    root.setLevel(level)
    root.handlers[:] = handlers
