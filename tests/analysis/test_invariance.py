from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from visits import OCCASIONS, SLOPES, answers, traits, with_dropout

import mixirt as mx

TESTS = Path(__file__).parents[1]


def two_groups(seed, n=700, **later):
    """Independent groups, the second 0.4 lower, with `later` as the changes to its items."""
    rng = np.random.default_rng(seed)
    first = answers(rng.standard_normal((n, 1)), rng, repeat=0)
    second = answers(rng.normal(-0.4, 1, (n, 2)), rng, repeat=0, **later).filter(like="_t2")
    parts = [part.rename(columns=lambda name: name[:2]) for part in (first, second)]
    return pd.concat([part.assign(arm=arm) for part, arm in zip(parts, "ab", strict=True)], ignore_index=True)


def by_arm(frame, **design):
    return mx.invariance(mx.Model("graded", groups="arm"), mx.Responses(frame, "q*", **design), workers=1)


def test_the_table_agrees_with_r_mirt():
    """stored/invariance.R made the values. mirt's M2 across constrained groups is not the same statistic."""
    data = mx.read(TESTS / "checks/stored/grouped.csv", items="q*", freq="count")
    table = mx.invariance(mx.Model("2pl", groups="group"), data, workers=1)
    stored = pd.read_csv(TESTS / "analysis/stored/invariance.csv")
    for column in ("model", "n_params", "m2_df"):
        assert table[column].tolist() == stored[column].tolist()
    np.testing.assert_allclose(table["loglik"], stored["loglik"], atol=2e-3)
    np.testing.assert_allclose(table["statistic"][1:], -2 * np.diff(stored["loglik"]), atol=5e-3)
    indices = ["m2", "rmsea", "cfi", "tli"]
    np.testing.assert_allclose(table[indices][:1], stored[indices][:1], rtol=1e-3)
    assert table["tli"][0] - 1 == pytest.approx(stored["tli"][0] - 1, rel=2e-3)


def test_a_shifted_item_is_freed_and_the_mean_is_mended():
    found = by_arm(two_groups(1, shifts=[0, 0, 0, 0, -0.8, 0, 0]))
    assert found["p_value"][1] > 0.05 > 1e-6 > found["p_value"][2]
    assert found.freed[["item", "parameters", "df"]].to_numpy().tolist() == [["q5", "thresholds", 3]]
    assert found.partial["p_value"][0] > 0.05 and found.partial["cfi"][0] > found["cfi"][2]
    means = {
        name: fit.groups.query("group == 'b' and parameter == 'mean'").iloc[0]
        for name, fit in found.fits.items()
    }
    assert means["partial"].lower < -0.4 < means["partial"].upper and means["scalar"].lower > -0.4

    typed = eval(str(found).splitlines()[-1])
    again = mx.fit(typed, found.best.record.sample.data, workers=1)
    assert typed == found.best.model and again.loglik == pytest.approx(found.best.loglik, abs=1e-3)


def test_an_item_with_another_slope_is_freed_whole():
    found = by_arm(two_groups(2, slopes=SLOPES * [1, 1, 0.35, 1, 1, 1, 1]))
    assert found.freed[["item", "parameters", "df"]].to_numpy().tolist() == [["q3", "all", 4]]
    assert found.partial["against"][0] == "configural" and found["delta_cfi"][1] < 0


def test_copies_of_people_within_a_psu_add_no_evidence():
    frame = two_groups(3, n=400, shifts=[0.3, 0, 0, 0, 0, 0, 0])
    plain, copied = by_arm(frame), by_arm(frame.loc[frame.index.repeat(4)].reset_index(), psu="index")
    np.testing.assert_allclose(copied["scaling"][1:], 4, rtol=0.1)
    np.testing.assert_allclose(copied["statistic"][1:], plain["statistic"][1:], rtol=0.1)
    np.testing.assert_allclose(copied["cfi"], plain["cfi"], atol=0.002)


def test_occasions_with_selective_dropout_and_fixed_slopes():
    rng = np.random.default_rng(4)
    frame = answers(traits(500, rng)[0], rng, 5, shifts=[0, 0, 0.9, 0, 0], slopes=np.full(7, 2.0))
    frame = with_dropout(frame, rng)
    found = mx.invariance(mx.Model("pcm", occasions=OCCASIONS), frame, workers=1)
    assert found.freed["item"].tolist() == ["q3_t1"] and np.isnan(found["p_value"][1])
    assert f"of the {len(frame.dropna())} people who answered at every occasion" in " ".join(found.notes)
    assert found.best.n == 500 and found["rmsea"][2] > 0.05 > found.partial["rmsea"][0]


def test_the_real_two_waves(shared):
    data = mx.read(shared / "data/phq_gad_two_waves.csv", items="GAD*")
    fit = mx.fit(mx.Model("graded", occasions=OCCASIONS), data, starts=1, workers=1)
    assert fit.n_params == 38
    assert fit.loglik == pytest.approx(-4723.404, abs=0.01)  # R mirt 1.46.1, at these estimates


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "known groups or occasions"),
        ({"groups": "female", "classes": 2}, "Use classes=1"),
        ({"groups": "female", "factors": 2}, "name each factor's items"),
        ({"groups": "female", "trait": "none"}, "has none"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.invariance(mx.Model("graded", **options), mx.example())


def test_dif_is_the_same_from_a_fit_that_shares_nothing():
    data = mx.Responses(two_groups(5, n=300, shifts=[0, 0.9, 0, 0, 0, 0, 0]), "q1:q5")
    fits = [mx.fit(mx.Model("graded", groups="arm", shared=shared), data, workers=1) for shared in (None, [])]
    assert [fit.n_params for fit in fits] == [22, 40]
    pd.testing.assert_frame_equal(*(fit.dif() for fit in fits), atol=0.01)
