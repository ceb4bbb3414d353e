"""The scale on which a fit is reported."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from kinds import BINARY, PLACES, SHIFT, SLOPES, estimates
from scipy import stats

import mixirt as mx
from mixirt.results.fitted import Fitted


class TestScale:
    def fit(self, family="2pl", **options):
        params = {"difficulty": [PLACES, PLACES + SHIFT], "mean": [0, 1], "shares": [0.6, 0.4]}
        params |= {"discrimination": SLOPES} if family == "2pl" else {}
        data = mx.simulate(mx.Model(family, classes=2), params, 20_000)
        return mx.fit(mx.Model(family, classes=2, **options), data, starts=3)

    def test_linking_keeps_level_out_of_the_item_profile(self):
        fit = self.fit()
        assert fit.classes["mean"].tolist() == pytest.approx([0, 1], abs=0.15)
        np.testing.assert_allclose(np.diff(estimates(fit, "difficulty"), axis=0)[0], SHIFT, atol=0.25)

    def test_sum_zero(self):
        np.testing.assert_allclose(
            estimates(self.fit("rasch", scale="sum-zero"), "difficulty").sum(axis=1), 0, atol=1e-9
        )

    def test_raw(self):
        np.testing.assert_allclose(
            self.fit(scale="raw").classes[["mean", "sd"]], [[0, 1], [0, 1]], atol=1e-12
        )

    @pytest.mark.parametrize(
        ("options", "expected"),
        [
            ({"fixed": {"mean": 0.5, "sd": 2}}, {"mean": 0.5, "sd": 2}),
            ({"shared": ["mean", "sd"]}, {"mean": 0, "sd": 1}),
            ({"shared": "sd"}, {"sd": 1}),
            ({"fixed": {"mean": 0.5}}, {"mean": 0.5}),
            ({"fixed": {"mean": 0.5}, "shared": "difficulty"}, {"mean": 0.5}),
            ({"family": "rasch", "shared": "mean"}, {"mean": 0}),
        ],
        ids=str,
    )
    def test_fixed_and_shared_means_and_sds_are_reported_as_such(self, options, expected):
        fit = self.fit(**options)
        for parameter, value in expected.items():
            rows = fit.trait[fit.trait["parameter"] == parameter]
            np.testing.assert_allclose(rows[["estimate", "se"]], [[value, 0]] * 2, atol=1e-7)

    def test_a_shared_sd_leaves_the_means_to_the_medians(self):
        assert self.fit(shared="sd").classes["mean"].tolist() == pytest.approx([0, 1], abs=0.15)

    def test_equal_means_leave_each_class_its_own_scale(self, tmp_path):
        fit = self.fit(fixed={"mean": 0, "sd": 1})
        with pytest.raises(mx.ModelError, match="its own scale"):
            fit.prevalence(1)
        fit.report(tmp_path / "report.html")
        text = (tmp_path / "report.html").read_text()
        assert "means were set equal" in text and "median linking" not in text

    def test_medians_links_despite_fixed_means(self):
        fit = self.fit(fixed={"mean": 0, "sd": 1}, scale="medians")
        assert fit.classes["mean"].tolist() == pytest.approx([0, 1], abs=0.15)

    def test_anchors_set_the_scale(self):
        data = mx.simulate("2pl", BINARY | {"mean": 0.7, "sd": 1.3}, 20_000)
        fixed = {f"item{k + 1}.{name}": values[k] for name, values in BINARY.items() for k in (1, 4, 8)}
        fit = mx.fit(mx.Model("2pl", fixed=fixed, scale="anchored"), data)
        assert fit.classes[["mean", "sd"]].iloc[0].tolist() == pytest.approx([0.7, 1.3], abs=0.05)


def answers(rng, theta, items=10, slope=1.5):
    """Of items whose difficulties run evenly from -1 to 1."""
    logit = slope * (theta[:, None] - np.linspace(-1, 1, items))
    return pd.DataFrame((logit > rng.logistic(size=logit.shape)).astype(int)).rename(
        columns=lambda j: f"q{j + 1}"
    )


class TestCovariates:
    def frame(self, model):
        rng = np.random.default_rng(0)
        year, sex = rng.integers(2011, 2016, 1500), rng.integers(2, size=1500)
        frame = answers(rng, 0.4 * (year - 2013) + 0.3 * sex + rng.normal(0, 0.8, 1500))
        turned = rng.random(1500) < 0.3 * (model.classes > 1)
        frame.loc[turned, "q1":"q10"] = frame.loc[turned].to_numpy()[:, ::-1]
        return frame.mul(rng.random(1500) > 0.1 * model.zero_inflated, axis=0).assign(year=year, sex=sex)

    @pytest.mark.parametrize(
        "options",
        [
            {},
            {"family": "rasch"},
            {"zero_inflated": True},
            {"groups": "sex"},
            {"family": "rasch", "classes": 2},
            {"classes": 2, "shared": "discrimination", "scale": "sum-zero"},
            {"factors": {"a": ["q1", "q3", "q5", "q7", "q9"], "b": ["q2", "q4", "q6", "q8", "q10"]}},
        ],
        ids=str,
    )
    def test_they_move_neither_the_origin_nor_the_unit(self, options):
        model = mx.Model(**{"family": "2pl"} | options, trait_on="year")
        frame = self.frame(model)
        fit, recoded, without = (
            mx.fit(own, mx.Responses(frame.assign(year=year), "q*"), starts=3)
            for own, year in (
                (model, frame["year"]),
                (model, 12 * (2013 - frame["year"])),
                (model.replace(trait_on=()), frame["year"]),
            )
        )
        np.testing.assert_allclose(
            fit.items[["estimate", "se"]], recoded.items[["estimate", "se"]], atol=0.01
        )
        np.testing.assert_allclose(fit.score()["theta"], recoded.score()["theta"], atol=0.01)
        assert (np.abs(fit.items["estimate"] - without.items["estimate"]) <= 1.5 * without.items["se"]).all()
        assert fit.score()["theta"].mean() == pytest.approx(without.score()["theta"].mean(), abs=0.08)

    def test_raw_describes_the_residual(self):
        frame = self.frame(mx.Model())
        data = mx.Responses(frame.assign(year=frame["year"] - 2011), "q*")
        linked, raw = (mx.fit(mx.Model("2pl", trait_on="year", scale=s), data) for s in ("linked", "raw"))
        slope, year = raw.effects["estimate"].item(), data.frame["year"]
        mean, sd = slope * year.mean(), np.sqrt(1 + slope**2 * year.var(ddof=0))
        np.testing.assert_allclose(raw.score()["theta"], mean + sd * linked.score()["theta"], atol=1e-3)
        assert linked.trait.set_index("parameter")["estimate"]["residual_sd"] == pytest.approx(
            1 / sd, abs=1e-4
        )

    def test_the_density_is_the_population_s(self):
        rng = np.random.default_rng(1)
        patient = rng.random(1500) < 0.3
        frame = answers(rng, 3 * patient + rng.normal(-1, 0.7, 1500)).assign(patient=patient.astype(int))
        fit, theta = (
            mx.fit(mx.Model("2pl", trait_on="patient"), mx.Responses(frame, "q*")),
            np.linspace(-3, 3, 61),
        )
        trait, slope = fit.trait.set_index("parameter")["estimate"], fit.effects["estimate"].item()
        people = stats.norm.pdf(theta[:, None], trait["intercept"] + slope * patient, trait["residual_sd"])
        np.testing.assert_allclose(fit.density(theta)["density"], people.mean(axis=1), atol=1e-4)


class TestFixedValues:
    """The people have mean 1 and SD 1.5 on the items' scale."""

    PLACES = {f"q{j + 1}.difficulty": np.linspace(-1, 1, 10)[j] for j in (0, 3, 6, 9)}  # noqa: RUF012
    SLOPES = {f"q{j + 1}.discrimination": 1.5 for j in (0, 3, 6, 9)}  # noqa: RUF012

    def moments(self, family="2pl", slope=1.5, **options):
        rng = np.random.default_rng(2)
        frame = answers(rng, rng.normal(1, 1.5, 8000), slope=slope).assign(x=rng.integers(5, 7, 8000))
        fit = mx.fit(mx.Model(family, **options), mx.Responses(frame, "q*"))
        table = fit.items.set_index(fit.items["item"] + "." + fit.items["parameter"]).query("`class` == 1")
        for key in options["fixed"].keys() & set(table.index):
            assert table["estimate"][key] == pytest.approx(options["fixed"][key], abs=1e-9)
        return fit.classes.set_index("class").loc[1, ["mean", "sd"]].tolist()

    @pytest.mark.parametrize(
        "options",
        [{}, {"scale": "raw"}, {"trait_on": "x"}, {"groups": "x"}, {"zero_inflated": True}],
        ids=str,
    )
    def test_anchors_set_the_scale(self, options):
        assert self.moments(fixed=self.PLACES | self.SLOPES, **options) == pytest.approx([1, 1.5], abs=0.1)

    def test_difficulties_alone_set_it(self):
        assert self.moments(fixed=self.PLACES) == pytest.approx([1, 1.5], abs=0.1)

    def test_discriminations_alone_set_the_unit(self):
        assert self.moments(fixed=self.SLOPES) == pytest.approx([0, 1.5], abs=0.08)

    def test_one_rasch_item_sets_the_origin(self):
        assert self.moments("rasch", 1, fixed={"q10.difficulty": 1}) == pytest.approx([1, 1.5], abs=0.1)

    def test_the_reference_class_can_be_held_too(self):
        fixed = self.PLACES | self.SLOPES | {"reference.mean": 0, "reference.sd": 1}
        assert self.moments(fixed=fixed) == pytest.approx([0, 1], abs=1e-9)


@pytest.mark.parametrize("unasked", ["A", "C"], ids=["in the first group", "in the last"])
@pytest.mark.parametrize(("family", "count"), [("2pl", 26), ("rasch", 16)])
def test_an_item_has_no_parameters_in_a_group_that_never_saw_it(family, count, unasked):
    rng, group = np.random.default_rng(3), np.repeat(list("ABC"), 400)
    frame = answers(rng, rng.normal(size=1200)).astype(float)
    frame.loc[group == unasked, "q1"] = np.nan
    data = mx.Responses(frame.assign(group=group), "q*")
    fit = mx.fit(mx.Model(family, groups="group", shared="q2:q10"), data)
    rows = fit.items.query("item == 'q1'")
    assert (fit.n_params, fit.problems) == (count, [])
    assert set(rows["class"]) == {1, 2, 3} - {"ABC".index(unasked) + 1}
    assert rows["se"].notna().all()


def test_a_residual_sd_s_interval_stays_within_the_total_sd():
    frame = mx.simulate("2pl", {"difficulty": PLACES, "discrimination": SLOPES}, 300).frame
    frame["noise"] = np.random.default_rng(1).normal(size=300)
    fit = mx.fit(mx.Model("2pl", trait_on="noise"), mx.Responses(frame, list(frame.columns[:-1])))
    residual = fit.trait.set_index("parameter").loc["residual_sd"]
    assert residual["estimate"] + 1.96 * residual["se"] > 1
    assert residual["lower"] < residual["estimate"] < residual["upper"] == pytest.approx(1)


def choices(rng, theta, right):
    """Of four options, coded 1 to 4, of which each item's `right` one rises with the trait."""
    is_right = answers(rng, theta + 1, len(right)) == 1
    wrong = (right - 1 + rng.integers(1, 4, is_right.shape)) % 4 + 1
    return (0 * is_right + wrong).mask(is_right, np.broadcast_to(right, wrong.shape))


class TestNominalItems:
    @pytest.mark.parametrize("right", [[1] * 10, [4] * 10, [1, 2, 3, 4, 2] * 2], ids=str)
    def test_the_trait_rises_with_the_right_options_wherever_they_stand(self, right):
        rng = np.random.default_rng(0)
        theta = rng.normal(size=2000)
        scores = mx.fit("nominal", choices(rng, theta - 0.6, np.array(right))).score()
        assert np.corrcoef(scores["theta"], theta)[0, 1] > 0.8

    @pytest.mark.parametrize("lowest", [0, 1])
    def test_the_trait_rises_with_symptoms_whose_higher_codes_are_only_rarer(self, lowest):
        rng = np.random.default_rng(0)
        theta = rng.normal(size=2000)
        frame = lowest + answers(rng, theta - 1) * rng.choice(
            [1, 2, 3, 4], (2000, 10), p=[0.4, 0.3, 0.2, 0.1]
        )
        assert np.corrcoef(mx.fit("nominal", frame).score()["theta"], theta)[0, 1] > 0.7

    @pytest.mark.parametrize("scale", ["linked", "sum-zero"])
    def test_linking_does_not_depend_on_the_order_of_the_options(self, scale):
        rng = np.random.default_rng(0)
        group = rng.integers(2, size=6000)
        frame = choices(rng, rng.normal(0.5 * group, 1 + 0.4 * group), np.array([1, 2, 3, 4, 2] * 2))
        model = mx.Model("nominal", groups="g", shared="none", scale=scale, priors="none")
        one, other = (
            mx.fit(model, mx.Responses(own.assign(g=group), "q*")).classes[["mean", "sd"]]
            for own in (frame, frame.replace({1: 3, 3: 2, 2: 1}))
        )
        np.testing.assert_allclose(one, other, atol=2e-3)
        if scale == "linked":
            np.testing.assert_allclose(one, [[0, 1], [0.5, 1.4]], atol=0.12)


def test_the_regression_of_crossed_classes_is_pooled_over_the_groups_like_their_sd():
    rng = np.random.default_rng(0)
    group, x = rng.integers(2, size=3000), rng.normal(2, 1, 3000)
    frame = answers(rng, 0.2 * x + rng.normal(0, np.where(group, 0.6, 1.5)))
    turned = rng.random(3000) < 0.4
    frame.loc[turned] = frame.loc[turned].to_numpy()[:, ::-1]
    model = mx.Model("rasch", classes=2, groups="g", trait_on="x")
    fit = mx.fit(model, mx.Responses(frame.assign(g=group, x=x), "q*"), starts=3)
    trait = fit.trait.pivot(index="class", columns="parameter", values="estimate")
    slope = fit.effects.query("term == 'x'")["estimate"].to_numpy()
    np.testing.assert_allclose(trait["residual_sd"] ** 2 + slope**2 * x.var(), trait["sd"] ** 2, rtol=0.01)
    np.testing.assert_allclose(trait["intercept"] + slope * x.mean(), trait["mean"], atol=0.01)


def relabelled_choices(seed, labels):
    rng = np.random.default_rng(seed)
    frame = choices(rng, rng.normal(size=1500), np.array([1, 2, 3, 4, 2] * 2))
    return frame.replace(labels)


def test_a_link_of_nominal_items_does_not_depend_on_their_labels():
    one, other = (
        mx.link(*(mx.fit(mx.Model("nominal", priors="none"), relabelled_choices(k, labels)) for k in (1, 2)))
        for labels in ({}, {1: 3, 3: 2, 2: 1})
    )
    assert one.slope == pytest.approx(1, abs=0.12)
    assert (other.slope, other.intercept) == pytest.approx((one.slope, one.intercept), abs=2e-3)


def test_nominal_prevalence_scores_the_options_as_class_1_does_however_the_search_numbered_it():
    rng = np.random.default_rng(0)
    frame = choices(rng, rng.normal(size=3000), np.array([1, 2, 3, 4, 2] * 2))
    frame.iloc[:900] = frame.iloc[:900] % 4 + 1
    fit = mx.fit(mx.Model("nominal", classes=2), frame, starts=4, workers=1)
    solution = fit.record.solution
    turned = solution.parameterisation.pack(solution.params.of_classes([1, 0]))
    swapped = type(fit)(Fitted(replace(solution, x=turned), fit.record.sample, 1))
    assert swapped.record.linking.order != fit.record.linking.order
    np.testing.assert_allclose(*(f.prevalence(20, on="score")["estimate"] for f in (fit, swapped)), atol=5e-3)


@pytest.mark.parametrize("cells", [np.nan, 0])
def test_a_large_level_without_a_mean_on_one_factor_still_sets_the_scale_of_the_other(cells):
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=1000)
    theta = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 1000) + site[:, None]
    frame = answers(rng, theta[:, 0], 6).join(answers(rng, theta[:, 1], 6).add_prefix("b").astype(float))
    frame.loc[site == 1, "bq1":] = cells
    model = mx.Model("2pl", factors={"a": "q*", "b": "bq*"}, trait_on="site")
    fit = mx.fit(model, mx.Responses(frame.assign(site=site), "*q*"))
    assert fit.score()["theta_a"].mean() == pytest.approx(0, abs=0.02)
