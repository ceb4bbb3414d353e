import numpy as np
import pytest

from mixirt.data import NO_ANSWER, Coding, read
from mixirt.errors import DataError


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("DPQ_J.XPT", "DPQ010:DPQ090"),
        ("DPQ_J.sav", "DPQ010:DPQ090"),
        ("nhanes2017_phq9_converted.dta", "interest:self_harm"),
        ("nhanes2017_phq9_converted.xlsx", "interest:self_harm"),
    ],
)
def test_the_phq9_is_the_same_in_every_format(shared, name, items):
    data = read(shared / "data/raw" / name, items, missing=[7, 9])
    clean = read(shared / "data/nhanes2017_phq9.csv", "interest:self_harm")
    np.testing.assert_array_equal(data.values[data.answered], clean.values)


def test_the_phq9s_undeclared_codes_are_refused(shared):
    with pytest.raises(DataError, match=r"missing=\[7, 9\]"):
        read(shared / "data/raw/DPQ_J.XPT", "DPQ010:DPQ090")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("raw/ecpe_item_data.dat", (2922, 28)),
        ("raw/pisa2018_canada_long.csv", (500, 12)),
        ("pisa2012_usa_math_booklets.csv", (4978, 76)),
    ],
)
def test_files_that_need_no_keywords(shared, name, shape):
    data = read(shared / "data" / name)
    assert data.values.shape == shape
    assert set(np.unique(data.values)) - {NO_ANSWER} == {0, 1}


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("bfi", "A1:O5"),
        ("nhanes2011_2018_phq9", "interest:self_harm"),
        ("nhanes2017_physical_function", "money:push_pull"),
        ("promis_anxiety", "R*"),
        ("timss2011_g8_aus_twn", "M*"),
    ],
)
def test_real_end_categories_are_not_taken_for_missing_codes(shared, name, items):
    data = read(shared / f"data/{name}.csv", items)
    assert not [notice for notice in Coding.learn(data, data.answered).notices if "may not belong" in notice]


def test_the_sat12_key_gives_the_published_scores(shared):
    keyed = read(shared / "data/sat12_raw.csv", key=shared / "data/sat12_key.csv")
    np.testing.assert_array_equal(keyed.values.clip(0), read(shared / "data/sat12_scored.csv").values)
