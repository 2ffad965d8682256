from stargeo.data.table.feature_columns import time_major


def test_months_are_steps_in_the_order_given():
    names = [f"{band}_{month}" for band in ("ndvi", "B2") for month in ("Nov", "December", "jan")]
    wanted = ["B2_Nov", "ndvi_Nov", "B2_December", "ndvi_December", "B2_jan", "ndvi_jan"]
    assert time_major(names, 3, keep_order=False) == wanted


def test_months_sorted_by_name_are_put_in_their_season():
    names = ["Apr_red", "Dec_red", "Feb_red", "Oct_red"]
    assert time_major(names, 4, keep_order=False) == ["Oct_red", "Dec_red", "Feb_red", "Apr_red"]
