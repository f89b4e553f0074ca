import pyarrow as pa

from products.serving.views.quick_chart import chart_of


def test_text_that_looks_like_numbers_stays_apart_and_what_is_no_number_is_left_out():
    records = [{"code": "00420", "fee": 1.0}, {"code": "420", "fee": 2.0}, {"code": "7", "fee": "NaN"}]

    figure = chart_of(pa.schema({"code": pa.string(), "fee": pa.float64()}), records, {}).figure

    assert (figure["data"][0]["x"], figure["layout"]["xaxis"]) == (["00420", "420"], {"type": "category"})
