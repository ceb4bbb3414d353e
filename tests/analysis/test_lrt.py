"""Which models lie inside which, and where a chi-square holds."""

from functools import cache

import numpy as np
import pytest
from populations import answers

import mixirt as mx
from mixirt.analysis import lrt

HALVES = {"a": ["q1", "q3", "q5"], "b": ["q2", "q4", "q6"]}
THIRDS = {"a": "q1:q2", "b": "q3:q4", "c": "q5:q6"}
GRADED = mx.Model("graded")
DATA = mx.Responses(answers(250, 6, factors=2, steps=(-0.7, 0.7)).assign(sex=[0, 1] * 125), "q*")
REGULAR, BOUNDARY, IRREGULAR = False, True, None


@cache
def fitted(model):
    return mx.fit(model, DATA, starts=1, workers=1)


@pytest.mark.parametrize(
    ("small", "large", "kind"),
    [
        ("rsm", "pcm", REGULAR),
        ("grsm", "graded", REGULAR),
        ("gpcm", "nominal", REGULAR),
        (GRADED.replace(factors=HALVES), GRADED.replace(factors=2), REGULAR),
        (GRADED, GRADED.replace(groups="sex"), REGULAR),
        (GRADED, GRADED.replace(factors=HALVES), BOUNDARY),
        (GRADED, GRADED.replace(careless=True), BOUNDARY),
        (GRADED, GRADED.replace(factors=2), IRREGULAR),
        (GRADED, GRADED.replace(factors=THIRDS), IRREGULAR),
        (GRADED, GRADED.replace(specific={"s": "q1:q2"}), IRREGULAR),
        (GRADED, GRADED.replace(style=True), IRREGULAR),
        (GRADED.replace(groups="sex"), GRADED.replace(groups="sex", classes=2), IRREGULAR),
        (mx.Model(trait="none", classes=2), mx.Model(trait="none", classes=3), IRREGULAR),
        (
            GRADED.replace(factors=HALVES, zero_inflated=True),
            GRADED.replace(factors=HALVES, zero_inflated="each"),
            IRREGULAR,
        ),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_nested_pairs(small, large, kind):
    inner, outer = fitted(small).record, fitted(large).record
    assert lrt.is_nested(inner, outer)
    assert lrt.on_boundary(inner, outer) is kind


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("rsm", "graded"),
        ("grsm", "gpcm"),
        ("graded", "nominal"),
        ("pcm", "sequential"),
        (GRADED.replace(factors=HALVES), GRADED.replace(factors=THIRDS)),
        (GRADED.replace(careless=True), GRADED.replace(style=True)),
        (GRADED.replace(style=True), GRADED.replace(factors=2)),
        ("graded", mx.Model(trait="none", classes=3)),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_pairs_that_are_not_nested(small, large):
    with pytest.raises(mx.ModelError, match="not nested"):
        mx.lrt(fitted(small), fitted(large), bootstrap=19)


def test_the_bootstrap_works_without_a_trait():
    test = mx.lrt(*(fitted(mx.Model(trait="none", classes=k)) for k in (1, 2)), bootstrap=19, workers=1)
    assert (test.df, test.p_value) == (13, 0.05)


def test_a_longer_search_of_the_observed_data_does_not_lower_the_bootstrap_p_value():
    frame, model = answers(300, 10), mx.Model("2pl", classes=2)
    null = mx.fit("2pl", frame)
    short, long = (mx.lrt(null, mx.fit(model, frame, starts=n), bootstrap=19, workers=1) for n in (25, 200))
    assert long.statistic > short.statistic + 1
    assert long.p_value == short.p_value


def test_compare_runs_as_many_starts_as_fit_is_told_to():
    model = mx.Model("graded", classes=3)
    assert mx.compare([model], DATA, starts=2)["loglik"][0] == mx.fit(model, DATA, starts=2).loglik


def test_compare_takes_models_that_code_the_items_differently():
    frame = answers(300, 6, steps=(-1, 0, 1))
    frame["q1"] = frame["q1"].replace(2, 1)
    models = ["rsm", "pcm", "nominal", GRADED.replace(factors=2), mx.Model(trait="none", classes=2)]
    table = mx.compare(dict(enumerate(models)), frame, workers=1).sort_values("model")
    assert np.allclose(table["loglik"], [mx.fit(model, frame).loglik for model in models], atol=0.05)
    with pytest.raises(mx.ModelError, match="categories of q1 that nobody chose"):
        mx.lrt(mx.fit("rsm", frame), mx.fit("pcm", frame))
