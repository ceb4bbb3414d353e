"""Every kind of model, each with data that suit it, and a slow likelihood written from the textbook."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax
from textbook import from_logits

import mixirt as mx

SLOPES = np.resize([1.0, 1.4, 1.9], 9)
PLACES = np.linspace(-1.2, 1.2, 9)
SHIFT = 1.3 * np.resize([1, -1, 0], 9)
BINARY = {"discrimination": SLOPES, "difficulty": PLACES}
ORDINAL = {"discrimination": SLOPES, "thresholds": PLACES[:, None] + [-0.9, 0, 0.9]}
MIXED = {**ORDINAL, "thresholds": [[b] if k < 5 else [b - 0.6, b + 0.6] for k, b in enumerate(PLACES)]}
TWO_CLASSES = {**BINARY, "difficulty": [PLACES, PLACES + SHIFT], "shares": [0.6, 0.4]}
MODES = {"share_1": 0.65, "mean_1": -1, "sd_1": 0.7, "share_2": 0.35, "mean_2": 1.4, "sd_2": 0.7}
RAMSAY = {"coefficient_1": 1.28, "coefficient_2": 1.02, "coefficient_3": -15.63}

KINDS = {
    "rasch": (mx.Model("rasch"), {"difficulty": PLACES, "sd": 1.4}),
    "3pl": (mx.Model("3pl"), {**BINARY, "guessing": 0.2}),
    "pcm": (mx.Model("pcm"), {"thresholds": ORDINAL["thresholds"]}),
    "mixed families": (mx.Model({"item1:item5": "2pl", "item6:item7": "graded", "*": "gpcm"}), MIXED),
    "zero and ceiling": (
        mx.Model("graded", zero_inflated=True, ceiling_inflated=True),
        {**ORDINAL, "zero_share": 0.25, "ceiling_share": 0.1},
    ),
    "mixture": (mx.Model("2pl", trait="mixture:2"), {**BINARY, "trait": MODES}),
    "skew-normal": (mx.Model("gpcm", trait="skew-normal"), {**ORDINAL, "trait": {"slant": 3}}),
    "ramsay": (mx.Model("graded", trait="ramsay:2,3"), {**ORDINAL, "trait": RAMSAY}),
    "davidian": (
        mx.Model("graded", trait="davidian:2"),
        {**ORDINAL, "trait": {"coefficient_1": 0.3, "coefficient_2": 0.5}},
    ),
    "histogram": (mx.Model("graded", trait="histogram"), "ramsay"),
    "classes": (mx.Model("2pl", classes=2), TWO_CLASSES),
    "shared slopes": (
        mx.Model("2pl", classes=2, shared=["discrimination"], zero_inflated=True),
        {**TWO_CLASSES, "zero_share": 0.2, "sd": [1, 0.8]},
    ),
    "anchor items": (
        mx.Model("2pl", classes=2, shared=["item3", "item6", "item9"]),
        {**TWO_CLASSES, "mean": [0, -0.4]},
    ),
    "fixed": (mx.Model("3pl", fixed={"guessing": 0.25, "item2.difficulty": -0.9}), BINARY),
    "covariates": (
        mx.Model("graded", zero_inflated=True, trait="mixture:2", trait_on=["age"], zero_on=["woman"]),
        {**ORDINAL, "trait": MODES, "zero_share": 0.3, "trait_on": {"age": 0.1}, "zero_on": {"woman": -0.8}},
    ),
    "class covariates": (
        mx.Model("2pl", classes=2, shared=["discrimination"], class_on=["woman"], trait_on=["age"]),
        {**TWO_CLASSES, "class_on": {"woman": -1.0}, "trait_on": {"age": 0.1}},
    ),
    "groups": (
        mx.Model("graded", groups="woman", zero_inflated=True),
        {**ORDINAL, "mean": [0, 0.5], "sd": [1, 1.3], "zero_share": [0.3, 0.15]},
    ),
    "second factor": (
        mx.Model("graded", specific={"second": "item1:item4"}),
        {**ORDINAL, "discrimination": {"trait": SLOPES, "second": 1.2}},
    ),
}


@cache
def data_for(kind, n=2500):
    model, params = KINDS[kind]
    if isinstance(params, str):
        return data_for(params, n)
    rng = np.random.default_rng(5)
    people = pd.DataFrame({"age": rng.integers(-4, 9, n), "woman": rng.integers(2, size=n)})
    complete = mx.simulate(model, params, n, seed=3, covariates=people)
    frame = complete.frame.copy()
    frame[complete.items] = frame[complete.items].mask(rng.random((n, 9)) < 0.05)
    data = mx.Responses(frame.assign(id=[f"{row:04}" for row in range(n)]), complete.items, id="id")
    data.truth = complete.truth
    return data


@cache
def fit_for(kind):
    return mx.fit(KINDS[kind][0], data_for(kind), starts=4, workers=1)


def frame_of(kind):
    return data_for(kind).frame[data_for(kind).items]


def plain(n=600, seed=1, items=9):
    return mx.simulate("2pl", {name: values[:items] for name, values in BINARY.items()}, n, seed).frame


def estimates(fit, parameter):
    return fit.items[fit.items["parameter"] == parameter].pivot_table("estimate", "class", "item").to_numpy()


def textbook_curves(family, values, theta):
    """prob[category, theta] from one item's reported parameters."""
    places = np.array([value for name, value in values.items() if name.startswith(("diff", "thresh"))])
    return from_logits(family, values["discrimination"] * (theta - places[:, None]), values)


def textbook_likelihood(fit, frame, number, theta):
    """[row, theta] in one class, from the public item table alone."""
    families = {item.name: item.family.name for item in fit.record.parameterisation.items}
    likelihood = np.ones((len(frame), len(theta)))
    for item, rows in fit.items[fit.items["class"] == number].groupby("item"):
        curves = textbook_curves(
            families[item], dict(zip(rows["parameter"], rows["estimate"], strict=True)), theta
        )
        likelihood *= np.vstack([curves, 1 + 0 * theta])[frame[item].fillna(-1).astype(int)]
    return likelihood


def residual_density(fit, number, theta):
    """Of a normal, or of a mixture of normals, up to a constant."""
    trait = fit.trait[fit.trait["class"] == number].set_index("parameter")["estimate"]
    z = (theta - trait["intercept"]) / trait["residual_sd"]
    if "share_1" not in trait:
        return stats.norm.pdf(z)
    return sum(trait[f"share_{k}"] * stats.norm.pdf(z, trait[f"mean_{k}"], trait[f"sd_{k}"]) for k in (1, 2))


def textbook_joint(fit, frame, theta):
    """joint[row, class, theta] and the same for the special classes, from the public tables alone."""
    model, shares = fit.model, fit.classes.set_index("class")["share"]
    effects = fit.effects.set_index(["on", "class", "term"])["estimate"]
    numbers = fit.items["class"].unique()

    def linear(on, number):
        terms = frame.assign(Intercept=1, **{"woman[1]": frame.get("woman")})
        own = [(term, value) for (part, k, term), value in effects.items() if (part, k) == (on, number)]
        return sum((value * terms[term].to_numpy(float) for term, value in own), np.zeros(len(frame)))

    zero = expit(linear("zero", 0)) if "zero" in effects else np.full(len(frame), shares.get(0, 0))
    ceiling = shares.get(len(numbers) + 1, 0)
    if model.groups:
        within = np.eye(len(numbers))[frame[model.groups]]
    elif model.class_on:
        within = softmax([linear("class", number) for number in numbers], axis=0).T
    else:
        within = np.tile(shares[numbers] / shares[numbers].sum(), (len(frame), 1))
    wide = np.linspace(-14, 14, 2801)
    densities = fit.density(wide).groupby("class")["density"]
    heights = [np.interp(theta, wide, densities.get_group(k))[None] for k in numbers]
    if model.trait_on:  # `density` is the population's, and one person has the residual's
        heights = [residual_density(fit, k, theta - linear("trait", k)[:, None]) for k in numbers]
    joint = np.stack([textbook_likelihood(fit, frame, number, theta) for number in numbers], axis=1)
    joint *= np.stack([height / height.sum(axis=1, keepdims=True) for height in heights], axis=1)
    answers = frame[list(fit.items["item"].unique())].astype(float)
    lowest, highest = (((answers == end) | answers.isna()).all(axis=1) for end in (0, answers.max()))
    joint *= ((1 - zero - ceiling)[:, None] * within)[..., None]
    return joint, np.column_stack([zero * lowest, ceiling * highest])
