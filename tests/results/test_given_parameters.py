"""Given parameters mean what a fit reports, and those that a model rules out are refused."""

import numpy as np
import pytest

import mixirt as mx
from mixirt.results.given_parameters import given_params

SPEEDED, LONG = mx.Model("rasch", speeded=True), {"difficulty": np.zeros(20), "speeded_share": 0.3}
UNEVEN = {"thresholds": [[-1, 0, 1], [-2, 1, 1.5]]}


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("rsm", UNEVEN, "same gaps"),
        ("grsm", UNEVEN | {"discrimination": [1, 2]}, "same gaps"),
        ("4pl", {"difficulty": [0], "discrimination": 1, "guessing": 0.6, "upper_asymptote": 0.3}, "below"),
        (SPEEDED, LONG | {"onset_mean": 3}, "from 6 to 18"),
        (SPEEDED, LONG | {"onset_mean": 8, "onset_sd": 5}, "from 6 to 18"),
    ],
)
def test_values_that_the_model_rules_out_are_refused(model, given, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.simulate(model, given, 10)


@pytest.mark.parametrize(("mean", "sd"), [(12, 0), (8, 1.5), (12, 5), (16, 2)])
def test_the_onset_of_guessing_has_the_given_mean_and_sd(mean, sd):
    parameterisation, params = given_params(SPEEDED, LONG | {"onset_mean": mean, "onset_sd": sd})
    share, position = np.exp(params["onset_logit"][:, 0]), parameterisation.specials[0].onsets + 1
    assert np.average(position, weights=share) == pytest.approx(mean, abs=1e-3)
    assert np.average((position - mean) ** 2, weights=share) ** 0.5 == pytest.approx(sd, abs=1e-3)


def test_the_default_prior_seldom_puts_all_onsets_at_one_end():
    parameterisation, _ = given_params(SPEEDED, LONG)
    sd, rng = SPEEDED.replace(priors="weak").resolved_priors["onset"].arguments[1], np.random.default_rng(0)
    draws = rng.normal(0, sd, (300, len(parameterisation)))
    odds = np.exp([parameterisation.unpack(x)["onset_logit"][:, 0] for x in draws])
    assert (odds[:, [0, -1]].max(axis=1) > 0.9 * odds.sum(axis=1)).mean() < 0.1


def test_the_table_of_a_latent_class_model_points_to_the_saved_model():
    fit = mx.fit(mx.Model(trait="none", classes=2), mx.example("classes"), starts=1)
    with pytest.raises(mx.ModelError, match=r"no trait\. Use the saved model"):
        mx.calibrated(fit.items)
