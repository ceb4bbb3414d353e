from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mixirt.data import Responses
from mixirt.errors import DataError
from mixirt.estimation.design_variance import degrees_of_freedom, variance_of_totals

STORED = Path(__file__).parent / "stored" / "survey"
NESTED = {"strata": "stratum", "psu": "psu"}
CASES = {
    "weights": ("uneven", {}),
    "strata": ("uneven", {"strata": "stratum"}),
    "clusters": ("uneven", {"psu": "psu"}),
    "both": ("uneven", NESTED),
    "adjust": ("lone", NESTED),
    "average": ("lone", NESTED | {"lone_psu": "average"}),
    "certainty": ("lone", NESTED | {"lone_psu": "certainty"}),
    "jk1": ("jk1", {"replicates": "rep*", "replicate_method": "jk1"}),
    "jkn": ("jkn", NESTED | {"replicates": "rep*", "replicate_method": "jkn"}),
    "brr": ("brr", {"replicates": "rep*", "replicate_method": "brr"}),
    "fay": ("fay", {"replicates": "rep*", "replicate_method": "fay:0.3"}),
    "JK2": ("fay", {"replicates": "rep*", "replicate_scale": 1}),
    "successive-difference": ("fay", {"replicates": "rep*", "replicate_method": "sdr"}),
}


def stored(name):
    return pd.read_csv(STORED / f"{name}.csv")


def estimate(frame, **keywords):
    design = Responses(frame, ["item"], weight="weight", **keywords).design
    everyone = np.ones(len(frame), bool)
    return variance_of_totals(design, frame[["x", "y"]].to_numpy()), degrees_of_freedom(design, everyone)


@pytest.mark.parametrize(
    "r", list(stored("expected").itertuples()), ids=lambda r: f"{r.case}-{r.subpopulation}"
)
def test_agrees_with_r_survey(r):
    sample, keywords = CASES[r.case]
    variance, df = estimate(stored(sample), subpopulation="inside" if r.subpopulation else None, **keywords)
    np.testing.assert_allclose(variance, [[r.xx, r.xy], [r.xy, r.yy]], rtol=1e-10)
    assert df == r.df


def test_the_stored_subpopulation_misses_whole_psus():
    assert not stored("uneven").groupby(["stratum", "psu"]).inside.any().all()


@pytest.mark.parametrize("case", CASES)
def test_pattern_counts_equal_repeated_rows(case):
    sample, keywords = CASES[case]
    frame = stored(sample).assign(people=lambda frame: 1 + frame.index % 3)
    counted = estimate(frame, freq="people", **keywords)
    repeated = estimate(frame.loc[frame.index.repeat(frame.people)], **keywords)
    np.testing.assert_allclose(counted[0], repeated[0])
    assert counted[1] == repeated[1]


def test_a_single_psu_is_refused():
    with pytest.raises(DataError, match="No stratum has two PSUs"):
        estimate(stored("uneven").assign(psu=1), psu="psu")
