import numpy as np
import pandas as pd
import pytest
from visits import OCCASIONS, answers, posterior, traits, with_dropout

import mixirt as mx

MODEL = mx.Model("graded", occasions=OCCASIONS)


def fitted(data, **options):
    return mx.fit(MODEL.replace(**options), data, starts=1, workers=1)


def covers(rows, truth):
    return bool((np.abs(rows["estimate"] - truth) < 3 * rows["se"]).all() and len(rows))


@pytest.fixture(scope="module")
def improved():
    """A population whose mean fell by a whole SD."""
    rng = np.random.default_rng(1)
    frame = with_dropout(answers(traits(600, rng, -1.0, 0.0)[0], rng, 5), rng)
    return fitted(frame), frame


def test_each_persons_change_is_that_of_brute_force(improved):
    fit, frame = improved
    change, (_, mean, sd) = fit.change(), posterior(fit, frame)
    np.testing.assert_allclose(change.persons[["change", "se"]], np.column_stack([mean, sd]), atol=2e-3)
    assert change.persons["reliable"].isna().tolist() == frame["q1_t2"].isna().tolist()
    assert change.reliable["n"][0] == len(frame.dropna())
    assert covers(change.population.query("parameter == 'mean_change'"), -1.0)
    backwards = fit.change(before="after", after="before")
    np.testing.assert_allclose(
        backwards.persons[["change", "z"]], -change.persons[["change", "z"]], atol=1e-9
    )


def test_the_unchanged_are_flagged_one_time_in_twenty_though_the_mean_fell(improved):
    rng = np.random.default_rng(2)
    change = improved[0].change(answers(traits(3000, rng, 0, 1.0)[0], rng, 5))
    assert change.reliable[["decreased", "increased"]].iloc[0].between(0.015, 0.035).all()


def test_a_saved_fit_gives_the_same(improved, tmp_path):
    fit, frame = improved
    fit.save(tmp_path / "model.json")
    loaded = mx.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.change().population, fit.change(frame[:5]).population)
    pd.testing.assert_frame_equal(loaded.change(frame[:1]).persons, fit.change(frame[:5]).persons[:1])
    assert loaded.change().persons.empty and "Stability" in str(loaded.change())


def test_moves_between_zero_states():
    rng = np.random.default_rng(3)
    theta, first = traits(800, rng)[0] + 1, rng.random(800) < 0.3
    zero = np.column_stack([first, rng.random(800) < np.where(first, 0.6, 0.15)])
    change = fitted(answers(np.where(zero, -np.inf, theta), rng, 4), zero_inflated="each").change()
    rows = change.population.set_index("parameter").loc[["mean_change", "into_zero", "out_of_zero"]]
    assert covers(rows, [-0.4, 0.15, 0.4])
    assert change.persons["p_into_zero"][~first & zero[:, 1]].mean() > 0.7
    assert change.persons["p_into_zero"].mean() == pytest.approx(0.7 * 0.15, abs=0.03)


def test_a_trial_with_a_covariate():
    rng = np.random.default_rng(4)
    theta, treated, dose = traits(600, rng, 0.0)[0], rng.random(600) < 0.5, rng.normal(0, 100, 600)
    theta[:, 1] += -0.6 * treated + 0.003 * dose
    frame = answers(theta, rng, 4).assign(arm=np.where(treated, "drug", "control"), dose=dose)
    change = fitted(mx.Responses(frame, "q*"), groups="arm", trait_on="dose").change()
    rows = change.population.set_index(["group", "parameter"])
    wanted = [("control", "mean_change"), ("drug", "difference_in_change"), ("drug", "effect of dose")]
    assert covers(rows.loc[wanted], [0, -0.6, 0.003]) and "0.003" in str(change)


def test_one_factors_change_does_not_flag_another():
    rng = np.random.default_rng(5)
    theta = traits(250, rng, -1.5, 0.0)[0]
    still = (0.8 * theta[:, :1] + 0.6 * rng.standard_normal((250, 1))).repeat(2, axis=1)
    frame = answers(theta, rng, 4).join(
        answers(still + 0.3 * rng.standard_normal((250, 2)), rng, 4, stem="r")
    )
    change = fitted(frame, factors={"mood": "q*", "fear": "r*"}).change()
    assert covers(change.population.query("parameter == 'mean_change'"), [-1.5, 0])
    assert change.persons["reliable_mood"].mean() > 0.3 and change.persons["reliable_fear"].mean() < 0.12


def test_refusals(improved):
    fit, frame = improved
    with pytest.raises(mx.ModelError, match="no occasion 'later'"):
        fit.change(after="later")
    with pytest.raises(mx.ModelError, match="one scale"):
        fitted(frame.filter(regex="q[123]")[:200], shared="discrimination").change()
    with pytest.raises(mx.ModelError, match="`occasions`"):
        mx.fit("graded", frame.filter(like="_t1")).change()


def test_a_group_without_a_mean_leaves_the_other_groups_errors(improved):
    frame = improved[1].assign(g=np.where(np.arange(600) < 10, "c", "a"))
    frame.loc[frame["g"] == "c", frame.columns.str.endswith("t2")] = 0
    rows = fitted(mx.Responses(frame, "q*"), groups="g").change().population.set_index(["group", "parameter"])
    assert 0 < rows["se"]["a", "mean_change"] < 0.2
    assert rows["se"]["c"][["mean_change", "difference_in_change"]].isna().all()
