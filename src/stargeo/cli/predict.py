"""star-predict: apply a saved run to new data."""

import sys

from stargeo.cli.faults import one_line_faults
from stargeo.config import CONFIG_DIR, compose


def main() -> None:
    """Predict, and say where the result is."""
    with one_line_faults():
        if {"-h", "--help"} & set(sys.argv) or len(sys.argv) == 1:
            print((CONFIG_DIR / "predict.yaml").read_text().partition("\n_allowed_")[0], end="")
            return
        settings = compose(*sys.argv[1:], name="predict")
        from stargeo.applying import predict

        predict(**settings, say=print)
