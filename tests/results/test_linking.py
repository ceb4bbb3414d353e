"""The scale on which a fit is reported."""

import numpy as np
import pytest
from kinds import BINARY, PLACES, SHIFT, SLOPES, estimates

import mixirt as mx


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

    def test_anchors_set_the_scale(self):
        data = mx.simulate("2pl", BINARY | {"mean": 0.7, "sd": 1.3}, 20_000)
        fixed = {f"item{k + 1}.{name}": values[k] for name, values in BINARY.items() for k in (1, 4, 8)}
        fit = mx.fit(mx.Model("2pl", fixed=fixed, scale="anchored"), data)
        assert fit.classes[["mean", "sd"]].iloc[0].tolist() == pytest.approx([0.7, 1.3], abs=0.05)
