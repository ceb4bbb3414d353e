"""What is said when a fit goes wrong."""

import ast

import numpy as np
import pandas as pd
import pytest
from kinds import plain

import mixirt as mx
from mixirt.estimation import multistart


class TestProblems:
    def fit(self, model, data, kind, category, **options):
        with pytest.warns(mx.FitWarning) as caught:
            fit = mx.fit(model, data, **options)
            kinds = [problem.kind for problem in fit.problems]
        assert kind in kinds
        assert category in [warning.category for warning in caught]
        assert kind.capitalize() in str(fit)
        return fit

    @pytest.mark.parametrize("priors", ["default", "none"])
    def test_runaway_slope(self, priors):
        frame = plain().assign(twin=lambda frame: frame["item5"])
        data = mx.Responses(frame, list(frame))
        fit = self.fit(mx.Model("2pl", priors=priors), data, "runaway slope", mx.RunawaySlopeWarning)
        assert fit.items[fit.items["item"].isin(["item5", "twin"])]["se"].isna().all()
        assert "(!)" in str(fit)

    def test_share_on_its_boundary(self):
        frame = plain()
        model = mx.Model("2pl", zero_inflated=True)
        fit = self.fit(model, frame[frame.sum(axis=1) > 0], "share on its boundary", mx.BoundaryWarning)
        assert fit.classes["se"].isna().tolist() == [True, False]
        assert fit.items["se"].notna().all()

    def test_empty_class(self):
        frame = mx.simulate("rasch", {"difficulty": np.linspace(-4, 4, 20)}, 150).frame
        frame.iloc[:2] = [[0] * 10 + [1] * 10] * 2
        fit = self.fit(mx.Model("rasch", classes=2), frame, "empty class", mx.EmptyClassWarning)
        assert fit.items.query("`class` == 2 and parameter == 'difficulty'")["se"].isna().all()

    def test_unidentified_and_singular(self):
        """Goodman's (1974) example: four items leave room for three classes' parameters, but not the rank."""
        model, frame = mx.Model(trait="none", classes=3), plain(3000, items=4)
        self.fit(model, frame, "unidentified model", mx.UnidentifiedWarning, starts=2)
        fit = self.fit(model, frame, "singular information", mx.SingularInformationWarning, starts=2)
        assert fit.items["se"].isna().any()

    def test_factors_that_nobody_answered_together(self):
        model, frame = mx.Model("2pl", factors={"a": "item1:item5", "b": "item6:item9"}), plain(2000)
        apart = pd.concat([frame.iloc[:1000, :5], frame.iloc[1000:, 5:]])  # so nothing tells the correlation
        fit = self.fit(model, apart, "singular information", mx.SingularInformationWarning)
        assert fit.correlations["se"].isna().all()

    def test_non_convergence(self, monkeypatch):
        monkeypatch.setattr(
            multistart.Effort, "usual", lambda *_: multistart.Effort(1, 1, 1, 2, most_iterations=2)
        )
        fit = self.fit("2pl", plain(), "non-convergence", mx.ConvergenceWarning)
        assert not fit.converged
        assert fit.items["se"].isna().all()


def test_a_specific_factor_at_zero_has_no_error_under_a_design():
    rng = np.random.default_rng(0)
    logit = rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 1)) * [0.8, -0.8, 0, 0, 0, 0]
    frame = pd.DataFrame((logit > rng.logistic(size=logit.shape)).astype(int)).add_prefix("q")
    data = mx.Responses(frame.assign(school=np.arange(1500) % 50), "q*", psu="school")
    with pytest.warns(mx.BoundaryWarning, match="loadings on 'pair' are 0"):
        items = mx.fit(mx.Model("2pl", specific={"pair": ["q0", "q1"]}), data).items
    assert items["se"].isna().tolist() == (items["factor"] == "pair").tolist()


@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
class TestAdvice:
    def test_a_chance_at_its_limit_has_no_standard_error(self):
        truth = {"difficulty": np.linspace(-2, 2, 16), "careless_share": 0.2, "chance": 0.75}
        model = mx.Model("rasch", careless=True)
        fit = mx.fit(model, mx.simulate(model, truth, 1500))
        assert [problem.detail[:52] for problem in fit.problems] == [
            "the careless class's chance is at its limit of 0.6. "
        ]
        assert fit.guessing["se"].isna().all()
        assert fit.classes["se"].notna().all()

    def test_an_answer_that_only_careless_people_give_is_not_said_to_be_unused(self):
        model = mx.Model("graded", careless=True)
        thresholds = [[-1, 0, 12], *[[-1, 0, 1]] * 9]
        truth = {"thresholds": thresholds, "discrimination": 2.5, "careless_share": 0.1}
        fit = mx.fit(model, mx.simulate(model, truth, 600, seed=1))
        assert "nobody outside the careless class gives one of the answers to item1," in " ".join(
            fit.problems
        )

    @pytest.mark.parametrize("model", [mx.Model("2pl"), mx.Model("nominal"), mx.Model("2pl", factors=2)])
    def test_the_prior_that_is_advised_cures_a_runaway_slope(self, model):
        data = mx.Responses(frame := plain(300).assign(twin=lambda frame: frame["item5"]), list(frame))
        (problem,) = (problem for problem in mx.fit(model, data).problems if problem.kind == "runaway slope")
        priors = ast.literal_eval(problem.partition("priors=")[2].rstrip("."))
        before, after = (mx.fit(own, data).items for own in (model, model.replace(priors=priors)))
        assert after["estimate"].abs().max() < before["estimate"].abs().max() - 0.5

    def test_an_empty_special_class_is_not_blamed_on_its_covariate(self):
        frame = plain(600).assign(site=np.arange(600) % 2)
        data = mx.Responses(frame[frame.filter(like="item").sum(axis=1) > 0], "item*")
        fit = mx.fit(mx.Model("2pl", zero_inflated=True, groups="site"), data)
        assert [problem.kind for problem in fit.problems] == ["share on its boundary"]

    def test_an_empty_pattern_of_zero_states_has_no_interval(self):
        model = mx.Model("2pl", factors={"a": "item1:item5", "b": "item6:item10"}, zero_inflated="each")
        truth = {"difficulty": [-2, -1.5, -1, 0, 1] * 2, "discrimination": 2, "correlations": 0.4}
        frame = mx.simulate(model, truth | {"zero_share": 0.3}, 1500).frame
        fit = mx.fit(model, frame[frame.iloc[:, :5].any(axis=1) | ~frame.iloc[:, 5:].any(axis=1)])
        patterns = fit.zero_patterns
        assert patterns["upper"].isna().tolist() == (patterns["a"] & ~patterns["b"]).tolist()

    def test_an_absent_response_style_is_named(self):
        data = mx.simulate("graded", {"discrimination": 1.8, "thresholds": [[-1, 0, 1]] * 8}, 500, seed=1)
        fit = mx.fit(mx.Model("graded", style=True), data)
        assert "no response style of its own" in fit.problems[0]
        assert fit.factors.query("factor == 'style' and parameter == 'sd'")["upper"].isna().all()

    def test_slopes_that_run_away_together_are_named(self, shared):
        data = mx.read(shared / "data" / "nhanes2017_phq9.csv", items="interest:self_harm")
        fit = mx.fit(mx.Model("graded", trait="mixture:2"), data)
        assert [problem.kind for problem in fit.problems] == ["runaway slope"]
        assert fit.items.query("item == 'down'")["se"].isna().all()

    def test_the_summary_gives_the_correlation_of_bipolar_scales_given_the_style(self):
        rng = np.random.default_rng(0)
        theta = rng.multivariate_normal([0, 0], [[1, -0.3], [-0.3, 1]], 1500).repeat(6, axis=1)
        steps = np.linspace(3.2, -3.2, 5) * np.exp(rng.normal(0, 0.4, (1500, 1, 1)))
        frame = pd.DataFrame((rng.logistic(size=(1500, 12, 1)) < 1.7 * theta[..., None] + steps).sum(axis=2))
        model = mx.Model("graded", factors={"a": "q0:q5", "b": "q6:q11"}, style=True)
        text = " ".join(str(mx.fit(model, frame.add_prefix("q"))).split())
        partial = float(text.partition("the partial correlation is ")[2].split()[0])
        assert partial == pytest.approx(-0.3, abs=0.1)


@pytest.mark.parametrize(("size", "is_empty"), [(5, False), (4, True)])
def test_a_known_group_is_too_small_only_below_five_people(size, is_empty):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(1 * (rng.logistic(size=(300, 8)) < rng.normal(size=(300, 1)))).add_prefix("q")
        frame["site"] = np.where(np.arange(300) < size, "small", "large")
        fit = mx.fit(mx.Model("2pl", groups="site"), mx.Responses(frame, "q*"))
        found = [problem.detail for problem in fit.problems if problem.kind == "empty class"]
        assert ["the group 'small' holds" in detail for detail in found] == [True] * is_empty


def test_flat_rating_scale_items_are_reported_as_undetermined():
    slope, rng = np.array([0.312, 0.309, 0.283, 0.207]), np.random.default_rng(187)
    logit = slope * (rng.normal(size=(1000, 1)) - rng.normal(size=4)) + rng.logistic(size=(1000, 4))
    fit = mx.fit("grsm", (logit[..., None] > np.linspace(-1.5, 1.5, 10)).sum(axis=2))
    assert "singular information" in [problem.kind for problem in fit.problems]


def test_a_group_with_nobody_in_the_zero_class_has_no_interval_for_that_share():
    frame = mx.example().frame.loc[:, "interest":"despair"]
    group = np.where(frame.any(axis=1) & (frame.index % 4 == 0), "clinic", "survey")
    model = mx.Model("graded", zero_inflated=True, groups="g")
    fit = mx.fit(model, mx.Responses(frame.assign(g=group), "interest:despair"))
    shares = fit.groups.query("parameter == 'zero_share'").set_index("group")
    assert shares.loc["survey", "se"] > 0.005
    assert not shares.loc["clinic", "upper"] < 1e-3


def test_problems_name_known_groups_and_a_shared_item_once():
    frame = mx.simulate("rasch", {"difficulty": np.linspace(-1, 1, 6)}, 600).frame
    frame = frame.assign(twin=frame["item1"], g=["a", "b"] * 300)
    data = mx.Responses(frame, ["item*", "twin"])
    shared, apart = (mx.fit(mx.Model("2pl", groups="g", shared=own), data) for own in ("*", "none"))
    assert "discrimination of item1 and twin is" in shared.problems[0]
    assert "item1 in group a" in apart.problems[0]
