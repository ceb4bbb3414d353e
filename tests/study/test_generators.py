import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import mixirt as mx
from mixirt.study.generating import generate
from mixirt.study.loading import read_spec
from mixirt.study.plan import conditions_of
from mixirt.study.traits import fleishman_coefficients, parse_trait

RASCH = {"model": "rasch", "n": 40_000, "items": 3, "params": {"difficulty": "even:-1,1"}}


def drawn(replication=1, **data):
    return generate(conditions_of(read_spec({"data": RASCH | data}))[0], replication)


@pytest.mark.parametrize(("skewness", "kurtosis"), [(0.75, 0), (0, -0.75), (1, 3.5), (-1.5, 4), (0, 3.5)])
def test_fleishman_has_exactly_the_moments_asked_for(skewness, kurtosis):
    b, c, d = fleishman_coefficients(skewness, kurtosis)
    z, weight = np.polynomial.hermite_e.hermegauss(20)
    theta = -c + b * z + c * z**2 + d * z**3
    moments = [np.average(theta**power, weights=weight) for power in (1, 2, 3, 4)]
    assert moments == pytest.approx([0, 1, skewness, kurtosis + 3], abs=1e-7)


def test_an_impossible_fleishman_pair_is_refused():
    with pytest.raises(mx.ModelError, match="cannot reach skewness 2 with excess kurtosis 1"):
        drawn(trait="fleishman:2,1")


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("normal:1,2", stats.norm(1, 2)),
        ("uniform:-2,2", stats.uniform(-2, 4)),
        ("gamma:2,3", stats.gamma(2, scale=3)),
        ("lognormal:0.3,0.5", stats.lognorm(0.5, scale=np.exp(0.3))),
        ("beta:5,17", stats.beta(5, 17)),
    ],
)
def test_a_trait_follows_its_law_raw_and_standardised(text, law):
    raw = drawn(trait=text, n=5000).data.truth["theta"]
    assert stats.kstest(raw, law.cdf).pvalue > 0.001
    standardised = drawn(trait=text, n=5000, standardise=True).data.truth["theta"]
    assert np.allclose(standardised, (raw - law.mean()) / law.std())


def test_sen_bimodal_trait_has_variance_three_and_a_quarter():
    text = "normals:0.5,-1.5,1;0.5,1.5,1"
    trait, standardised = (
        parse_trait(text),
        drawn(trait=text, n=100_000, standardise=True).data.truth["theta"],
    )
    assert standardised.var() == pytest.approx(1, abs=0.015)
    assert trait.draw(100_000, np.random.default_rng(1)).var() == pytest.approx(3.25, abs=0.04)
    assert trait.sd**2 == pytest.approx(3.25)


def test_a_fitted_density_is_drawn_from_a_fit_or_its_file(tmp_path):
    source = drawn(trait="gamma:2", standardise=True, n=3000, items=12).data
    fit = mx.fit(mx.Model("rasch", trait="skew-normal"), source, starts=1, workers=1)
    fit.save(tmp_path / "model.json")
    theta = drawn(trait=fit).data.truth["theta"]
    shape = fit.trait.set_index("parameter")["estimate"]
    assert [theta.std(), theta.skew()] == pytest.approx([shape["sd"], shape["skewness"]], abs=0.05)
    from_file = drawn(trait=f"fitted:{tmp_path / 'model.json'}").data.truth["theta"]
    assert np.allclose(from_file, theta, atol=1e-3)


def test_classes_a_zero_class_and_gaps_come_in_their_shares():
    difficulty = np.array([[-1, 0, 1], [1, 0, -1]])
    params = {
        "difficulty": ["even:-1,1", "even:1,-1"],
        "shares": [0.3, 0.7],
        "zero_share": 0.2,
        "mean": [0, 1],
    }
    model = {"family": "rasch", "classes": 2, "zero_inflated": True}
    data = drawn(model=model, params=params, trait="uniform:-1,1", missing=0.1).data
    truth, answers = data.truth, data.frame[list(data.items)]
    assert np.bincount(truth["class"]) / len(truth) == pytest.approx([0.2, 0.24, 0.56], abs=0.01)
    assert answers.isna().to_numpy().mean() == pytest.approx(0.1, abs=0.005)
    assert answers[truth["class"] == 0].max().max() == 0
    for c in (0, 1):
        theta = truth.loc[truth["class"] == c + 1, "theta"]
        assert [theta.min(), theta.max()] == pytest.approx([c - 1, c + 1], abs=0.01)
        expected = expit(theta.to_numpy()[:, None] - difficulty[c]).mean(axis=0)
        assert answers.loc[theta.index].mean().to_numpy() == pytest.approx(expected, abs=0.015)


def test_a_second_factor_and_covariates_act_on_the_answers():
    model = {"family": "2pl", "specific": {"second": {"item3": "free"}}, "trait_on": ["age"]}
    params = {
        "difficulty": [0, 0, 0],
        "discrimination": {"trait": 1, "second": [0, 0, 2]},
        "trait_on": {"age": 0.5},
    }
    data = drawn(model=model, params=params, covariates={"age": "normal"}, trait="uniform:-1,1").data
    assert np.polyfit(data.frame["age"], data.truth["theta"], 1)[0] == pytest.approx(0.5, abs=0.02)
    links = data.frame[["item1", "item3"]].corrwith(data.truth["theta_second"])
    assert abs(links["item1"]) < 0.02 and links["item3"] > 0.5


def test_drawn_items_are_drawn_once_unless_asked_otherwise():
    ordinal = {"model": "graded", "n": 50, "categories": 4}
    ordinal["params"] = {"thresholds": "normal", "discrimination": "lognormal:0,0.3"}
    first, longer = drawn(**ordinal).params, drawn(2, **ordinal, items=6).params
    assert np.array_equal(first.intercept, longer.intercept[:, :3]) and (np.diff(longer.intercept) < 0).all()
    one, two = (drawn(number, **ordinal, redraw_params=True).params.slope for number in (1, 2))
    assert not np.allclose(one, two)


def test_the_screen_redraws_exactly_the_data_sets_that_fail_it():
    params = {"difficulty": "even:-1,1", "discrimination": {"trait": 0.55, "second": [0.4] * 5 + [-0.4] * 5}}
    model = {"family": "2pl", "specific": {"second": {"item1:item10": "free"}}}
    weak, redrawn = {"model": model, "params": params, "items": 10, "n": 400}, []
    for replication in range(1, 4):
        plain, screened = drawn(replication, **weak), drawn(replication, **weak, screen=True)
        assert mx.dimensionality(plain.data, workers=1).unidimensional == (screened.redraws == 0)
        assert (plain.checksum == screened.checksum) == (screened.redraws == 0)
        assert mx.dimensionality(screened.data, workers=1).unidimensional
        redrawn.append(screened.redraws > 0)
    assert any(redrawn)
