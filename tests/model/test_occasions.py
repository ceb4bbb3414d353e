import numpy as np
import pytest
from visits import OCCASIONS, answers, posterior, traits, with_dropout

import mixirt as mx
from mixirt.model.occasions import repeats

MODEL = mx.Model("graded", occasions=OCCASIONS)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    return with_dropout(answers(traits(300, rng)[0], rng, 4), rng)


@pytest.mark.parametrize(
    ("shared", "count"),
    [(None, 23), ("discrimination", 34), ("difficulty", 27), ([], 37), (["q1_t1", "q2_t2", "q3*"], 27)],
)
def test_the_likelihood_is_that_of_brute_force(frame, shared, count):
    fit = mx.fit(MODEL.replace(shared=shared), frame, starts=1, workers=1)
    assert fit.n_params == count
    assert fit.loglik == pytest.approx(np.log(posterior(fit, frame)[0]).sum(), abs=0.02)


def test_shared_difficulties_alone_pass_on_the_unit():
    model = mx.Model("2pl", occasions={"before": "item1:item7", "after": "item8:item14"})
    given = {"discrimination": 1.5, "difficulty": [*np.linspace(-1.5, 1.5, 7)] * 2, "correlations": 0.6}
    data = mx.simulate(model, given | {"sd": {"after": 1.8}}, n=3000, seed=1)
    invariant, free = (mx.fit(own, data, workers=1) for own in (model, model.replace(shared="difficulty")))
    assert 0 <= free.loglik - invariant.loglik < 10
    assert free.factors["estimate"].iloc[-1] == pytest.approx(1.8, abs=0.2)


def test_simulation_from_given_parameters():
    model = mx.Model("2pl", occasions={"before": "item1:item5", "after": "item6:item10"})
    given = {"discrimination": 1.5, "difficulty": [-1, -0.5, 0, 0.5, 1], "mean": {"after": -0.5}}
    given |= {"difficulty": given["difficulty"] * 2, "correlations": 0.6, "repeat_loading": 1.2}
    fit = mx.fit(model, mx.simulate(model, given, n=4000, seed=1), starts=1, workers=1)
    assert fit.change().population["estimate"][[0, 2]].tolist() == pytest.approx([-0.5, 0.6], abs=0.08)
    repeated = fit.items[fit.items["factor"].str.startswith("repeats", na=False)]
    assert repeated["estimate"].mean() == pytest.approx(1.2, abs=0.15)


def test_the_repeats_factors_get_no_score_and_no_reliability(frame):
    fit = mx.fit(MODEL, frame, starts=1, workers=1)
    names = " ".join([*fit.score(), *fit.check().reliability["measure"]])
    assert "after score" in names and "repeats" not in names and "omega" not in names


@pytest.mark.parametrize(
    ("first", "second", "pairs"),
    [
        ("q1_a q2_a q10_a", "q10_b q1_b q2_b", "q1_a-q1_b q2_a-q2_b q10_a-q10_b"),
        ("pre_x pre_y pre_z", "post_z post_x", "pre_x-post_x pre_z-post_z"),
        ("v1 v2 v3", "v4 v5 v6", "v1-v4 v2-v5 v3-v6"),
    ],
)
def test_columns_are_matched_by_name_or_else_by_position(first, second, pairs):
    assert ["-".join(own) for own in repeats({"a": first.split(), "b": second.split()})] == pairs.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"occasions": {"a": "*_t1"}}, "two or more"),
        ({"occasions": {"a": "*_t1", "b": "q*"}}, "more than one occasion"),
        ({"shared": "mean"}, "cannot share their mean"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.fit(MODEL.replace(**options), frame)
