"""Random combinations of all the model's parts, each through every output."""

import re

import numpy as np
import pandas as pd
import pytest

import mixirt as mx
from mixirt.model.classes import SPECIAL_CLASSES
from mixirt.model.families import FAMILIES

TWO = {"a": "q1:q5", "b": "q6:q10"}
FACTORS = [TWO, TWO, 2, {"a": "q1:q6", "b": "q6:q10"}, {"a": "q1:q4", "b": "q5:q7", "c": "q8:q10"}]
SPECIFIC = [{"s": ["q1", "q7"]}, {"s": ["q1", "q2", "q7"], "t": ["q4", "q9"]}]
TRAITS = ["mixture:2", "skew-normal", "ramsay:2,3", "davidian:2", "none"]
TABLES = (
    "items", "classes", "trait", "factors", "correlations", "zero_patterns", "zero_odds_ratios", "guessing",
    "effects", "odds_ratios", "groups", "classification",
)  # fmt: skip
QUICK = (4, 5, 13)  # in the first, guessing begins at one sharp point, which must be a named problem


def drawn_model(rng):
    """Drawn again until it has a meaning, and is small enough to test."""
    while True:
        family = FAMILIES[rng.choice(list(FAMILIES))]
        parts = {
            "classes": [2],
            "trait": TRAITS,
            "factors": FACTORS,
            "specific": SPECIFIC,
            "style": [not family.binary and family.has_thresholds],
            "groups": ["sex"],
            "trait_on": ["age"],
            **{special.option: [True, *special.values] for special in SPECIAL_CLASSES},
        }
        options = {
            str(name): parts[name][rng.integers(len(parts[name]))]
            for name in rng.choice(list(parts), rng.integers(2, 5), replace=False)
        }
        for option, part in (("class_on", "classes"), ("zero_on", "zero_inflated")):
            options |= {option: "age"} if part in options and rng.random() < 0.4 else {}
        needs_trait = options.keys() & {"factors", "specific", "style", "trait_on", "speeded"}
        is_exploratory = options.get("factors") == 2
        if not (options.get("trait") == "none" and needs_trait) and not (
            is_exploratory and (not family.free_slope or options.get("zero_inflated") == "each")
        ):
            return mx.Model(family.name, **options)


def drawn_data(model, rng, n=400):
    """With some of what the model looks for, though not from the model itself."""
    age, sex = rng.integers(3, 6, n), rng.choice(["f", "m"], n)
    theta = (
        0.3 * (age - 4)[:, None] + rng.normal(size=(n, 1)) + rng.normal(0, 0.7, (n, 2)) * bool(model.factors)
    )
    level = 1.4 * theta.repeat(5, axis=1) - np.linspace(-1, 1, 10) + rng.logistic(size=(n, 10))
    level += 2.5 * np.outer(rng.random(n) < 0.35, np.resize([1, -1], 10)) * (model.classes > 1)
    top = 1 if FAMILIES[model.family].binary else 2
    gap = 1.5 * np.exp(rng.normal(0, 0.5, (n, 1)) * model.style)
    codes = (level > -0.5).astype(float) + (level > gap - 0.5) * (top == 2)
    guesses = rng.integers(top + 1, size=(n, 10))
    for is_present, columns, answers in (
        (model.speeded, slice(6, None), guesses),
        (model.careless, slice(None), guesses),
        (model.ceiling_inflated, slice(None), 0 * guesses + top),
        (model.zero_inflated, slice(None), 0 * guesses),
        (model.zero_inflated == "each", slice(5), 0 * guesses),
    ):
        rows = rng.random(n) < 0.12 * bool(is_present)
        codes[rows, columns] = answers[rows, columns]
    frame = pd.DataFrame(codes, columns=[f"q{j + 1}" for j in range(10)]).mask(rng.random((n, 10)) < 0.02)
    design = {"weight": "weight", "psu": "town"} if rng.random() < 0.25 else {}
    frame = frame.assign(age=age, sex=sex, weight=rng.uniform(0.5, 2, n), town=rng.integers(100, size=n))
    return mx.Responses(frame, "q*", **design)


def drawn(seed):
    rng = np.random.default_rng([14, seed])
    return (model := drawn_model(rng)), drawn_data(model, rng)


def has_no_nan(text):
    return not re.search(r"\b(nan|inf)\b", text, re.IGNORECASE)


def tables(fit, data, folder):
    for name in TABLES:
        table = getattr(fit, name)
        assert np.isfinite(table.filter(["estimate", "share"]).to_numpy(float)).all(), name
        assert fit.problems or table.filter(["se", "lower", "upper"]).notna().all(axis=None), name
    assert fit.classes["share"].sum() == pytest.approx(1)
    assert has_no_nan(str(fit))
    if fit.model.trait != "none":
        assert (fit.density()["density"] >= 0).all()


def scores(fit, data, folder):
    table = fit.score()
    probabilities = table.filter(regex="^p_(class_.*|[a-z]+)$")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    latent = fit.record.parameterisation.latent
    methods = ["eap", "map", "wle"][: 4 - min(len(latent.names), 3) if len(latent.factors) == 1 else 1]
    for method in methods if latent.factors else ():
        assert np.isfinite(fit.score(data.frame[:10], method)[["theta", "se"]]).all(axis=None), method


def plausible_values(fit, data, folder):
    draws = fit.plausible_values(draws=2)
    assert draws["class_1"].isin(fit.classes["class"]).all()
    if fit.model.trait != "none" and not fit.problems:
        assert draws["theta_1"].corr(fit.score()["theta"]) > 0.4


def checks(fit, data, folder):
    check = fit.check()
    assert has_no_nan(str(check))
    assert len(check.persons) == fit.n


def prevalence(fit, data, folder):
    if fit.model.trait != "none":
        low, high = fit.prevalence([0, 1])["estimate"][:2]
        assert 0 <= high <= low <= 1


def simulation(fit, data, folder):
    means = fit.simulate(4000).frame[data.items].mean()
    np.testing.assert_allclose(means, data.frame[data.items].mean(), atol=0.15)


def saving(fit, data, folder):
    fit.save(path := folder / "model.json")
    again = mx.load(path)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(again, name), getattr(fit, name))
    pd.testing.assert_frame_equal(again.score(data.frame[:10]), fit.score(data.frame[:10]))


def sampling(fit, data, folder):
    rows = mx.Responses(data.frame[:120], "q*")
    posterior = mx.sample(fit.model, rows, chains=1, warmup=30, draws=20, max_depth=3, starts=1, workers=1)
    assert np.isfinite(posterior.items["estimate"]).all()
    assert len(posterior.score(rows.frame[:5])) == 5
    assert fit.model.name in str(posterior)


def report(fit, data, folder):
    fit.report(page := folder / "report.html")
    assert has_no_nan(re.sub(r"<style.*?</style>|<[^>]*>", " ", page.read_text("utf-8"), flags=re.DOTALL))


OUTPUTS = (tables, scores, plausible_values, checks, prevalence, simulation, saving, sampling, report)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed not in QUICK)) for seed in range(60)]
)
def test_a_random_model_gives_every_output(seed, tmp_path):
    model, data = drawn(seed)
    print(model)
    fit = mx.fit(model, data, starts=1, workers=1)
    assert np.isfinite(fit.loglik)
    for output in OUTPUTS:
        output(fit, data, tmp_path)
