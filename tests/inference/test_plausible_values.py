import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mixirt as mx

ZERO = mx.Model("2pl", zero_inflated=True)
N = 6000


def answers(rng, theta, difficulty=np.linspace(-1, 1, 8)):  # noqa: B008
    chance = expit(1.4 * (theta[:, None] - difficulty))
    return pd.DataFrame((rng.random(chance.shape) < chance).astype(int)).add_prefix("q")


@cache
def survey():
    """The table, the true trait and the fit."""
    rng = np.random.default_rng(0)
    female, age = rng.integers(2, size=N), rng.integers(18, 80, N)
    theta = 0.8 * female + 0.02 * (age - 50) + rng.normal(size=N)
    frame = answers(rng, theta).assign(female=female, age=age)
    return frame, (theta - theta.mean()) / theta.std(), fit("2pl", frame)


def fit(model, frame, **keywords):
    return mx.fit(model, mx.Responses(frame, "q*", **keywords), workers=1, starts=2)


def gap(values, group, weight=1.0):
    """Between the weighted means of two groups, over all draws that have a value."""
    values = np.asarray(values, float).reshape(len(group), -1)
    weight = np.isfinite(values) * np.reshape(weight, (-1, 1))
    low, high = (np.average(np.nan_to_num(values[group == g]), weights=weight[group == g]) for g in (0, 1))
    return high - low


def traits(table):
    return table.filter(like="theta_")


def test_two_scales_have_their_own_random_numbers():
    rng = np.random.default_rng(1)
    fits = [fit("2pl", answers(rng, rng.normal(size=3000) - 1.5)) for _ in range(2)]
    for seed in ({}, {"seed": 7}):
        first, second = (found.plausible_values(**seed)["theta_1"] for found in fits)
        assert abs(first.corr(second)) < 0.06
        first, second = (found.simulate(**seed).truth["theta"] for found in fits)
        assert abs(first.corr(second)) < 0.06
    first, second = (mx.simulate("rasch", {"difficulty": [0, 1, b]}, 3000).truth["theta"] for b in (2, -1))
    assert abs(first.corr(second)) < 0.06


def test_relations_are_not_shrunk_unless_conditioning_is_turned_off():
    frame, theta, found = survey()
    with pytest.warns(mx.DataNotice, match="conditioned on female and age"):
        drawn = traits(found.plausible_values(draws=10))
    assert gap(drawn, frame["female"]) == pytest.approx(gap(theta, frame["female"]), abs=0.04)
    assert drawn.corrwith(frame["age"]).mean() == pytest.approx(
        frame["age"].corr(pd.Series(theta)), abs=0.025
    )
    assert drawn.std().mean() == pytest.approx(1, abs=0.03)
    plain = found.plausible_values(condition_on="none")
    assert plain.attrs["conditioned_on"] == []
    assert gap(traits(plain), frame["female"]) < 0.8 * gap(theta, frame["female"])
    assert found.plausible_values(condition_on="fem*").attrs["conditioned_on"] == ["female"]


def test_agrees_with_the_latent_regression_of_the_model_itself():
    frame, _, found = survey()
    scores = fit(mx.Model("2pl", trait_on=["female", "age"]), frame).score()["theta"]
    assert traits(found.plausible_values(draws=200)).mean(axis=1).corr(scores) > 0.997


def test_a_saved_fit_gives_the_same_values(tmp_path):
    frame, _, found = survey()
    found.save(tmp_path / "model.json")
    saved = mx.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(saved.plausible_values(frame), found.plausible_values(), atol=1e-6)


def test_only_background_columns_are_used():
    frame, theta, found = survey()
    rng, total = np.random.default_rng(2), frame.filter(like="q").sum(axis=1)
    other = rng.integers(4, size=(N, 2))
    useless = {
        "person_id": rng.permutation(N),
        "number": np.arange(N) + 1000,
        "comment": [f"note {k}" for k in rng.integers(10**6, size=N)],
        "WTMEC2YR": rng.lognormal(size=N),
        **{f"r{k}": rng.lognormal(size=N) for k in range(30)},
        "constant": 1,
        "one_person": np.arange(N) == 0,
        "nested": [[1]] * N,
        "blank": np.nan,
        "dep": total.mask(rng.random(N) < 0.02, -9),
        "subscale": frame["q0"] + frame["q1"] + frame["q2"],
        "severity": pd.cut(total, [-1, 2, 5, 8], labels=["mild", "moderate", "severe"]),
        "diagnosis": ((frame["q0"] + frame["q1"] > 0) & (total > 4)).astype(int),
        "copy": frame["q3"].map({0: "no", 1: "yes"}),
        "earlier": found.score()["theta"],
        "follow_up": pd.Series(rng.integers(4, size=N)).where(total > 0),
        "both": total + other.sum(axis=1),
    }
    useful = {
        "w1_growth": rng.normal(size=N),
        "deprivation_index": rng.normal(size=N),
        "birth_weight": rng.normal(3400, 500, N),
        "g1": other[:, 0],
        "g2": other[:, 1],
        "region": rng.choice(["north", "South", "south ", None], N),
        "parallel_form": theta + 0.3 * rng.normal(size=N),
        "rare": (rng.random(N) < 0.004).astype(int),
    }
    drawn = found.plausible_values(frame.assign(**useless, **useful))
    assert drawn.attrs["conditioned_on"] == ["female", "age", *useful]


@pytest.mark.parametrize("code", [-999, -1, 99, 999, 12345, np.nan, "refused"])
def test_missing_codes_do_no_harm(code):
    frame, theta, found = survey()
    lost = np.random.default_rng(3).random(N) < 0.05
    drawn = traits(found.plausible_values(frame.assign(age=frame["age"].astype(object).mask(lost, code)), 10))
    age = frame["age"][~lost]
    assert drawn[~lost].corrwith(age).mean() == pytest.approx(age.corr(pd.Series(theta)), abs=0.025)


def test_one_relevant_column_among_hundreds():
    frame, theta, found = survey()
    rng = np.random.default_rng(4)
    noise = pd.DataFrame(rng.normal(size=(N, 400))).add_prefix("x")
    drawn = traits(found.plausible_values(frame.join(noise)))
    assert gap(drawn, frame["female"]) == pytest.approx(gap(theta, frame["female"]), abs=0.05)
    assert drawn.std().mean() == pytest.approx(1, abs=0.05)


def test_the_zero_class_and_a_skewed_trait_are_conditioned():
    rng = np.random.default_rng(5)
    group = rng.integers(2, size=2 * N)
    zero, theta = rng.random(2 * N) < 0.2 + 0.3 * group, 0.6 * group + (rng.gamma(4, size=2 * N) - 4) / 2
    frame = answers(rng, theta, np.linspace(-1.5, 1.5, 12)).mul(~zero, axis=0).assign(group=group)
    drawn = fit(ZERO.replace(trait="skew-normal"), frame).plausible_values()
    assert gap(drawn.filter(like="class_") == 0, group) == pytest.approx(gap(zero, group), abs=0.015)
    truth = np.where(zero, np.nan, theta / theta[~zero].std())
    assert gap(traits(drawn), group) == pytest.approx(gap(truth, group), abs=0.05)


def test_latent_classes_are_conditioned():
    rng = np.random.default_rng(6)
    group = rng.integers(2, size=N)
    second = rng.random(N) < 0.15 + 0.4 * group
    difficulty = np.linspace(-1, 1, 10) + np.outer(second, np.resize([1, -1], 10))
    frame = answers(rng, rng.normal(size=N), difficulty).assign(group=group)
    model = mx.Model("rasch", classes=2)
    drawn = fit(model, frame).plausible_values(draws=20)
    one_step = gap(fit(model.replace(class_on="group"), frame).score()["p_class_2"], group)
    assert gap(drawn.filter(like="class_") == 2, group) == pytest.approx(one_step, abs=0.015)


def test_sampling_weights_are_respected():
    """People are oversampled where group and trait agree, so the sample's own gap is far too wide."""
    rng = np.random.default_rng(7)
    group, theta = rng.integers(2, size=4 * N), rng.normal(size=4 * N)
    chance = np.where((theta > 0) == group, 0.6, 0.2)
    frame = answers(rng, theta).assign(group=group, inverse=1 / chance)[rng.random(4 * N) < chance]
    found = fit("2pl", frame, weight="inverse")
    for drawn in (found.plausible_values(), found.plausible_values(frame)):
        assert drawn.attrs["conditioned_on"] == ["group"]
        assert gap(traits(drawn), frame["group"], frame["inverse"]) == pytest.approx(0, abs=0.05)


def test_a_posterior_conditions_too():
    frame, theta = (part[:2000] for part in survey()[:2])
    posterior = mx.sample("rasch", mx.Responses(frame, "q*"), chains=1, warmup=100, draws=100, workers=1)
    drawn = traits(posterior.plausible_values(draws=10))
    expected = gap(theta / theta.std(), frame["female"])
    assert gap(drawn / drawn.std(), frame["female"]) == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize("answer", [0, 1])
def test_new_rows_at_one_end_of_the_scale_rest_on_the_model(answer):
    frame, _, found = survey()
    ends = frame[frame.filter(like="q").eq(answer).all(axis=1)]
    with pytest.warns(mx.DataNotice, match="rest on the model alone"):
        drawn = traits(found.plausible_values(ends, 20)).to_numpy()
    assert len(ends) > 100
    assert [drawn.mean(), drawn.std()] == pytest.approx(
        found.score(ends).iloc[0][["theta", "se"]].tolist(), abs=0.03
    )


def test_refusals_and_few_rows():
    frame, _, found = survey()
    with pytest.warns(mx.DataNotice, match="needs 50 people"):
        assert found.plausible_values(frame[:20]).attrs["conditioned_on"] == []
    for data, columns, message in [
        (frame[:20], "age", "needs 50 people"),
        (frame, "q1", "among the items"),
        (frame, "agee", "Did you mean 'age'"),
        (frame, 3, "names of columns"),
        (frame.assign(note=[f"n{k}" for k in range(N)]), "note", "cannot be conditioned on 'note'"),
    ]:
        with pytest.raises(mx.MixirtError, match=message):
            found.plausible_values(data, condition_on=columns)


def test_from_the_command_line(tmp_path):
    frame, _, found = survey()
    found.save(tmp_path / "model.json")
    frame.to_csv(tmp_path / "people.csv", index=False)
    words = "-m mixirt score model.json people.csv --plausible-values 2 --condition-on age --out drawn.csv"
    run = subprocess.run([sys.executable, *words.split()], cwd=tmp_path, capture_output=True, text=True)
    assert "conditioned on age." in run.stderr
    expected = traits(found.plausible_values(draws=2, condition_on="age"))
    np.testing.assert_allclose(traits(pd.read_csv(tmp_path / "drawn.csv")), expected, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"factors": {"a": "q0:q3", "b": "q4:q7"}}, {"specific": {"a": "q0:q2", "b": "q5:q7"}}],
    ids=["factors", "testlets"],
)
def test_with_several_latent_variables_the_draws_have_the_posterior_variance(options):
    rng = np.random.default_rng(1)
    shared, first, second = rng.normal(size=(3, 1500))
    halves = (
        answers(rng, 0.7 * shared + 0.6 * first).iloc[:, :4],
        answers(rng, 0.7 * shared + 0.6 * second).iloc[:, 4:],
    )
    frame = pd.concat(halves, axis=1)
    fitted = fit(mx.Model("2pl", **options), frame)
    scores, values = fitted.score(), fitted.plausible_values(draws=400, condition_on="none")
    for name in ["_a", "_b"] if "factors" in options else [""]:
        errors = values.filter(regex=rf"^theta{name}_\d+$").sub(scores[f"theta{name}"], axis=0).to_numpy()
        assert (errors**2).mean() == pytest.approx((scores[f"se{name}"] ** 2).mean(), abs=0.007)


@pytest.mark.parametrize("seed", range(3))
def test_a_trait_with_a_sharp_edge_is_conditioned(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=N)
    zero, theta = rng.random(N) < 0.2, rng.exponential(1 + 0.5 * group) - 1.2
    frame = answers(rng, theta, np.linspace(-1.5, 1.5, 16)).mul(~zero, axis=0).assign(group=group)
    found = fit(ZERO.replace(trait="skew-normal"), frame)
    assert found.trait.set_index("parameter")["estimate"]["slant"] > 10
    drawn = found.plausible_values()
    assert traits(drawn).isna().to_numpy().mean() == pytest.approx(0.2, abs=0.02)
    truth = np.where(zero, np.nan, theta / theta[~zero].std())
    assert gap(traits(drawn), group) == pytest.approx(gap(truth, group), abs=0.06)


def test_a_column_that_varies_only_outside_the_subpopulation_shifts_nobody():
    rng = np.random.default_rng(3)
    urban = rng.integers(2, size=3000)
    frame = answers(rng, rng.normal(size=3000)).assign(urban=urban, inside=urban, age=rng.normal(size=3000))
    fit = mx.fit("2pl", mx.Responses(frame, "q*", subpopulation="inside"))
    means = fit.plausible_values(draws=6)[urban == 0].filter(like="theta_").mean()
    np.testing.assert_allclose(means, fit.score()["theta"][urban == 0].mean(), atol=0.08)
