"""Starts near a mixture's maximum."""

import numpy as np
import pytest
from kinds import data_for

import mixirt as mx
from mixirt.estimation.moves import resampled


@pytest.mark.parametrize("model", [mx.Model("2pl", classes=2), mx.Model("2pl", trait="none", classes=2)])
def test_resampling_moves_parameters_by_about_their_standard_errors(model):
    fitted = mx.fit(model, data_for("classes"), starts=4).record
    parameterisation, patterns, solution = fitted.parameterisation, fitted.sample.patterns, fitted.solution
    weights, rng = patterns.weight.copy(), np.random.default_rng(0)
    starts = [resampled(parameterisation, solution.params, patterns, rng)[1] for _ in range(20)]
    losses = [solution.loglik - fitted.likelihood.loglik(parameterisation.pack(start)) for start in starts]
    # With weights of variance v, a full refit loses about v / 2 a parameter. The mean of v is 1.1.
    assert 0.1 < np.median(losses) / len(solution.x) < 1
    assert (patterns.weight == weights).all()
    assert (parameterisation.unpack(solution.x).intercept == solution.params.intercept).all()
