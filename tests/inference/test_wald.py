import numpy as np
import pytest
from scipy.stats import f
from survey_cases import ZERO, base, fit, people, plain, read, with_covariates

import mixirt as mx


def test_one_estimate_gives_its_squared_ratio():
    found = with_covariates()
    for table, name in [(found.items, "estimate"), (found.effects, "estimate"), (found.classes, "share")]:
        test = found.wald(table[:1], value=0.3)
        assert test.statistic == pytest.approx(((table[name][0] - 0.3) / table["se"][0]) ** 2)
        assert test.p_value == pytest.approx(f.sf(test.statistic, 1, 10))


def test_a_covariate_is_tested_in_all_its_terms_and_parts():
    found = with_covariates()
    names = {"female": 2, "REGION": 2, "region[west]": 1, "income": 1}
    assert {name: found.wald(name).df for name in names} == names
    assert found.wald("female", on="zero") == found.wald(
        found.effects.query("on == 'zero' and term == 'female'")
    )
    assert found.wald(["female", "region"]).df == 4


def test_the_joint_test_follows_from_errors_under_two_reference_levels():
    """The error of west against north gives the covariance of their two effects against east."""
    found = with_covariates()
    effects = found.effects.set_index("term").loc[["region[north]", "region[west]"]]
    other = fit(found.model, read(categorical={"region": "north"}))
    gap = other.effects.set_index("term").loc["region[west]"]
    shared = ((effects["se"] ** 2).sum() - gap["se"] ** 2) / 2
    covariance = np.where(np.eye(2), effects["se"] ** 2, shared)
    chi_square = effects["estimate"] @ np.linalg.solve(covariance, effects["estimate"])
    for test in (found.wald("region"), other.wald("region")):
        assert (test.df, test.denominator_df) == (2, 9)
        assert test.statistic == pytest.approx(chi_square * 9 / (10 * 2), rel=2e-3)
    for options in ({"equal": True}, {"contrast": [1, -1]}, {"contrast": [[1, -1], [-2, 2]]}):
        test = found.wald("region", **options)
        assert test.statistic == pytest.approx((gap["estimate"] / gap["se"]) ** 2, rel=2e-3)


def test_without_a_design_it_is_a_chi_square_near_the_likelihood_ratio():
    small, large = (fit(model, plain()) for model in (ZERO, ZERO.replace(trait_on=["region", "income"])))
    test = large.wald(["region", "income"])
    assert test.statistic == pytest.approx(mx.lrt(small, large).statistic, rel=0.03)
    assert str(test).startswith("Wald chi-square(3) = ")


def test_groups_are_compared_through_their_table():
    found = fit(ZERO.replace(groups="female"), read(people(slope=0.5)))
    mean = found.groups.query("parameter == 'mean'")
    test = found.wald(mean, equal=True)
    assert test.statistic == pytest.approx((mean["estimate"].iloc[1] / mean["se"].iloc[1]) ** 2)
    assert found.wald(found.groups.query("parameter == 'zero_share'"), equal=True).df == 1
    assert found.wald(found.items.query("parameter == 'discrimination'"), equal=True).df == 6  # not 13
    with pytest.raises(mx.ModelError, match="ties them"):
        found.wald(found.items.query("item == 'q1' and parameter == 'difficulty'"), equal=True)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda found: found.wald("femail"), "Did you mean 'female'"),
        (lambda found: found.wald("income", on="trait"), "no effect of 'income'"),
        (lambda found: found.wald([]), "at least one"),
        (lambda found: base().wald("female"), "no covariate effects"),
        (lambda found: found.wald(found.items), "14 restrictions at once on the design's 10 degrees"),
        (lambda found: found.wald(found.items[:0]), "one or more rows"),
        (lambda found: found.wald(found.odds_ratios, value=1), "one or more rows"),
        (lambda found: found.wald(people()), "one or more rows"),
        (lambda found: found.wald(found.trait.query("parameter == 'sd'")), "fixes these values"),
        (lambda found: found.wald(found.classes, value=0.4), "ties them"),
        (lambda found: found.wald("region", contrast=[1, 2, 3]), "each of the 2 estimates"),
        (lambda found: found.wald("region", value=[1, 2, 3]), "value is one"),
        (lambda found: found.wald("income", equal=True), "two or more"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(mx.ModelError, match=message):
        ask(with_covariates())


def test_known_groups_shares_are_tested_as_a_multinomial_s():
    found = fit(mx.Model("2pl", groups="region"), plain())
    share = found.classes["share"].to_numpy()
    test = found.wald(found.classes, equal=True)
    assert (test.df, test.statistic) == (
        2,
        pytest.approx(found.n * ((share - 1 / 3) ** 2 / share).sum(), rel=0.01),
    )
