"""What is said when a fit goes wrong."""

import numpy as np
import pytest
from kinds import frame_of, plain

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
        # Free to rotate, but for a shape that these data do not have.
        model = mx.Model("2pl", specific={"second": "item*"})
        fit = self.fit(model, frame_of("classes"), "unidentified model", mx.UnidentifiedWarning, starts=2)
        self.fit(model, frame_of("classes"), "singular information", mx.SingularInformationWarning, starts=2)
        assert fit.items.query("parameter == 'discrimination_2'")["se"].isna().all()

    def test_non_convergence(self, monkeypatch):
        monkeypatch.setattr(
            multistart.Effort, "usual", lambda *_: multistart.Effort(1, 1, 1, 2, most_iterations=2)
        )
        fit = self.fit("2pl", plain(), "non-convergence", mx.ConvergenceWarning)
        assert not fit.converged
        assert fit.items["se"].isna().all()
