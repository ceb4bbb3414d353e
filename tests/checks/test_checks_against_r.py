"""Against R mirt 1.46.1 and TAM 4.3.25; stored/make.R made the data and the values."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixirt as mx

STORED = Path(__file__).parent / "stored"
FILES = {"rasch": "binary", "2pl": "binary", "graded": "ordinal", "gpcm": "ordinal", "groups": "grouped"}
ONE_GROUP = ["rasch", "2pl", "graded", "gpcm"]


@cache
def check_of(case):
    model = mx.Model("2pl", groups="group") if case == "groups" else case
    return mx.fit(model, mx.read(STORED / f"{FILES[case]}.csv", items="q*", freq="count"), workers=1).check()


def stored(case, name):
    table = pd.read_csv(STORED / "expected.csv")
    values = table.loc[(table["case"] == case) & (table["name"] == name), "value"].to_numpy()
    assert len(values)
    return values


# For gpcm and for groups mirt's statistic differs (17.87 and 17.37), and ours is checked by enumeration.
@pytest.mark.parametrize("case", ["rasch", "2pl", "graded"])
@pytest.mark.parametrize("name", ["statistic", "rmsea", "rmsea_lower", "rmsea_upper"])
def test_overall_fit(case, name):
    np.testing.assert_allclose(getattr(check_of(case).overall, name), stored(case, name), rtol=1e-3)


@pytest.mark.parametrize("case", FILES)
def test_degrees_of_freedom(case):
    assert check_of(case).overall.df == stored(case, "df")


@pytest.mark.parametrize("case", ONE_GROUP)
def test_srmsr_sum_scores_and_reliability(case):
    check = check_of(case)
    np.testing.assert_allclose(check.overall.srmsr, stored(case, "srmsr"), rtol=1e-4)
    np.testing.assert_allclose(check.sum_scores["expected"], stored(case, "expected"), rtol=1e-4)
    for column in ("theta", "se"):
        np.testing.assert_allclose(check.score_table[column], stored(case, column), atol=1e-4)
    np.testing.assert_allclose(check.reliability["value"][0], stored(case, "eap"), rtol=1e-3)


@pytest.mark.parametrize("case", ONE_GROUP)
def test_s_x2(case):
    table = check_of(case).s_x2
    np.testing.assert_allclose(table["s_x2"], stored(case, "s_x2"), rtol=1e-3)
    # mirt's Rasch items have one degree of freedom fewer than the scores less the item's one parameter.
    np.testing.assert_array_equal(table["df"], stored(case, "s_x2_df") + (case == "rasch"))


@pytest.mark.parametrize("name", ["infit", "outfit", "rmsd"])
def test_sizes_of_misfit_against_tam(name):
    np.testing.assert_allclose(check_of("rasch").items[name], stored("rasch", name), rtol=1e-3)
