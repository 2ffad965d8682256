"""star-predict: apply a saved run to new data."""

import sys

from stargeo.cli.faults import one_line_faults
from stargeo.cli.usage import asks_for_help, print_usage
from stargeo.config import compose


def main() -> None:
    """Predict, and say where the result is."""
    with one_line_faults():
        if asks_for_help():
            return print_usage("predict")
        settings = compose(*sys.argv[1:], name="predict")
        from stargeo.inference.applying import predict

        predict(**settings, say=print)
