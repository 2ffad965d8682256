"""A table to predict for is refused in the words of star-predict, which has no dataset keys."""

import pytest

from stargeo import StargeoError
from stargeo.core.space import Space
from stargeo.data.layout import TableLayout
from stargeo.data.table.new_table import read_for_prediction


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        (b"1;2;dry;1", "correct it or leave the cell empty$"),
        (b"west;2;3;1", "correct it or leave the cell empty$"),
        (b"1;2;3;spring", "correct it or leave the cell empty$"),
        (b"1;2;1,234;1", "write it as 1234.5$"),
        (b"1;2;\xe9;1", "as in encoding=cp1252"),
    ],
)
def test_advice_names_no_training_key(row, advice, tmp_path):
    (path := tmp_path / "new.csv").write_bytes(b"x;y;rain;week\n" + row + b"\n")
    layout = TableLayout(["rain"], coords=["x", "y"], time="week")
    with pytest.raises(StargeoError, match=advice):
        read_for_prediction(path, layout, Space())
