import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mixirt as mx


def answers(rng, theta, difficulty):
    chance = expit(1.5 * (theta[:, None] - difficulty))
    return pd.DataFrame((rng.random(chance.shape) < chance).astype(int)).add_prefix("q")


def analyze(frame, **options):
    return mx.analyze(mx.Responses(frame, "q*"), family="rasch", workers=1, **options)


def test_an_idle_covariate_does_not_hide_a_zero_class():
    rng = np.random.default_rng(0)
    frame = answers(rng, rng.normal(size=1500), np.linspace(-1, 1, 8)).mul(rng.random(1500) > 0.3, axis=0)
    frame["site"] = rng.choice(list("abcdefghijklmnop"), 1500)
    analysis = analyze(frame, zero_on="site", trait_on="site", max_classes=1)
    assert analysis.verdict.zero_inflated
    assert analysis.best.zero_share == pytest.approx(analyze(frame, max_classes=1).best.zero_share, abs=0.01)
    assert analysis.best.effects["on"].value_counts().to_dict() == {"zero": 16, "trait": 15}
    assert analysis.table["best"].sum() == 1
    assert f"{analysis.best.zero_share:.1%}" in analysis.verdict.text


@pytest.mark.parametrize("option", ["class_on", "trait_on"])
def test_an_idle_covariate_does_not_hide_classes(option):
    rng = np.random.default_rng(0)
    shift = np.outer(rng.random(1500) < 0.4, np.resize([1.3, -1.3, 0], 15))
    frame = answers(rng, rng.normal(size=1500), np.linspace(-1, 1, 15) + shift)
    frame["site"] = rng.integers(40, size=1500).astype(str).astype(object) + "a"
    analysis = analyze(frame, max_classes=2, **{option: "site"})
    assert (analysis.verdict.finding, analysis.verdict.classes) == ("latent classes", 2)
    assert getattr(analysis.best.model, option) == ("site",)


def test_a_shape_that_a_covariate_explains_is_dropped():
    rng = np.random.default_rng(0)
    patient = rng.integers(2, size=3000)
    frame = answers(rng, 3 * patient - 1.5 + 0.6 * rng.normal(size=3000), np.linspace(-2, 2, 12))
    assert analyze(frame, max_classes=1).verdict.non_normal
    verdict = analyze(frame.assign(patient=patient), trait_on="patient", max_classes=1).verdict
    assert (verdict.non_normal, verdict.zero_inflated) == (False, False)
    assert "A normal trait is adequate given patient" in verdict.text
