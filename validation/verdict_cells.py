"""Populations whose truth is known, for validation/verdict.py. They are drawn in plain NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from real_files import ITEMS
from verdict_held_out import HELD_OUT

from mixirt.study.traits import parse_trait

TRAITS = {
    "normal": lambda n, rng: rng.standard_normal(n),
    "platykurtic": parse_trait("fleishman:0,-0.75").draw,
    "skewed": parse_trait("fleishman:0.75,0").draw,
    "uniform": lambda n, rng: rng.uniform(-2, 2, n),
    "bimodal": lambda n, rng: rng.normal(rng.choice([-1.5, 1.5], n)),
    "skew +1.4": lambda n, rng: (rng.gamma(2, size=n) - 2) / np.sqrt(2),
    "skew -1.4": lambda n, rng: (2 - rng.gamma(2, size=n)) / np.sqrt(2),
    "Wall's bimodal": lambda n, rng: rng.normal(rng.choice([-2, 2], n)) / np.sqrt(5),
}


@dataclass(frozen=True)
class Plain:
    """One or two factors, with or without a zero class and latent classes."""

    part: str
    family: str
    items: int
    n: int
    trait: str
    zero: float = 0.0
    classes: int = 1
    shift: float = 0.0
    factors: int = 1
    difficulties: tuple[float, float] = (-1.5, 1.5)

    @property
    def name(self):
        zero = f", zero class {self.zero:.0%}" * bool(self.zero)
        classes = f"{self.classes} classes, " * (self.classes > 1)
        return f"{classes}{self.items} {self.family} items, n = {self.n:,}, {self.trait}{zero}"

    def is_right(self, verdict):
        has_zero_class = verdict.zero_inflated == bool(self.zero) or "zero" not in self.part
        return (verdict.classes, verdict.factors) == (self.classes, self.factors) and has_zero_class

    def answers(self, rng):
        slopes = np.ones(self.items) if self.family == "rasch" else np.resize([0.8, 1.1, 1.5], self.items)
        difficulty = np.tile(np.linspace(*self.difficulties, self.items), (self.classes, 1))
        shifted = round(0.4 * self.items)
        chosen = rng.permutation(self.items)
        for later in range(1, self.classes):
            items = chosen[(later - 1) * shifted : later * shifted]
            difficulty[later, items] += self.shift * np.resize([1, -1], shifted)
        draw = TRAITS[self.trait]
        theta = draw(self.n, rng)[:, None]
        if self.factors == 2:  # a common part and one each, so both are skewed alike and correlate 0.5
            own = np.column_stack([draw(self.n, rng), draw(self.n, rng)])
            theta = ((theta + own) / np.sqrt(2))[:, np.arange(self.items) % 2]
        logit = slopes * (theta - difficulty[rng.integers(self.classes, size=self.n)])
        steps = slopes[:, None] * ([-1, 0, 1] if self.family == "graded" else [0])
        guessing = 0.2 * (self.family == "3pl")
        above = guessing + (1 - guessing) / (1 + np.exp(steps - logit[..., None]))
        answers = (rng.random(logit.shape)[..., None] < above).sum(axis=2)
        return answers * (rng.random((self.n, 1)) >= self.zero)


@dataclass(frozen=True)
class Cell:
    part: str
    name: str
    answers: Callable
    expected: dict = field(default_factory=dict)  # of the verdict, beside one class

    def is_right(self, verdict):
        return all(getattr(verdict, key) == value for key, value in ({"classes": 1} | self.expected).items())


def normal(n, rng):
    return rng.standard_normal((n, 1))


def skewed(n, rng):
    return TRAITS["skew +1.4"](n, rng)[:, None]


def logits(theta, items, rng, difficulties=(-1.5, 1.5)):
    return rng.uniform(1, 2, items) * (theta - rng.permutation(np.linspace(*difficulties, items)))


def rated(logit, rng, steps=(0,), stretch=1):
    return (rng.logistic(size=logit.shape)[..., None] < logit[..., None] - stretch * np.array(steps)).sum(
        axis=2
    )


FIVE_POINTS = (-2.1, -0.7, 0.7, 2.1)


def factors(n, count, each, correlation, rng):
    theta = np.sqrt(correlation) * normal(n, rng) + np.sqrt(1 - correlation) * rng.standard_normal((n, count))
    return theta.repeat(each, axis=1)


def style(rng, draw):
    stretch = np.exp(0.45 * draw(1500, rng))[..., None]
    return rated(logits(normal(1500, rng), 10, rng, (-1, 1)), rng, FIVE_POINTS, stretch)


def several_factors(rng, count, each):
    return rated(logits(factors(1000, count, each, 0.4, rng), count * each, rng, (-1, 1)), rng, (-1, 1))


def testlets(rng):
    own = rng.standard_normal((1500, 5)).repeat(4, axis=1)
    return rated(logits(normal(1500, rng), 20, rng) + 1.2 * own, rng)


def acquiescence(rng):
    keyed = logits(normal(1500, rng), 12, rng, (-0.7, 0.7)) * np.resize([1, -1], 12)
    return rated(keyed + 0.7 * normal(1500, rng), rng, FIVE_POINTS)


def consistency(rng):
    return rated(logits(normal(2000, rng), 20, rng) * np.exp(0.5 * normal(2000, rng)), rng)


def curves(rng, asymmetric):
    chance = 1 / (1 + np.exp(-1.3 * logits(normal(20000, rng), 12, rng)))
    chance = chance ** np.resize([0.3, 3], 12) if asymmetric else 0.15 + 0.75 * chance
    return (rng.random(chance.shape) < chance).astype(int)


def gates(rng, skipped):
    answers = rated(logits(normal(2000, rng), 10, rng, (0, 1.5)), rng).astype(float)
    answers[answers[:, :2].sum(axis=1) == 0, 2:] = skipped
    return answers


def two_disorders(rng):
    present = (factors(3000, 2, 7, 0.5, rng) > -0.3).astype(int)
    return rated(logits(factors(3000, 2, 7, 0.6, rng), 14, rng, (-0.5, 1.5)), rng) * present


def mirrored(rng):
    """As in Rost (1990)."""
    difficulty = np.linspace(-2.7, 2.7, 10) * rng.choice([-1, 1], (1800, 1))
    return rated(normal(1800, rng) - difficulty, rng)


def two_styles(rng):
    stretch = rng.choice([0.55, 1.5], (1500, 1, 1))
    return rated(logits(normal(1500, rng), 12, rng, (-1, 1)), rng, FIVE_POINTS, stretch)


def classes_within_factors(rng):
    shift = 1.5 * np.resize([1, -1, 0], 24) * rng.integers(2, size=(2000, 1))
    return rated(logits(factors(2000, 2, 12, 0.4, rng) - shift, 24, rng, (-1, 1)), rng)


def planted(rng, folder, name, count):
    """For a third of the people, the `count` most and least endorsed items change places."""
    answers = pd.read_csv(folder / f"{name}.csv").iloc[:, : ITEMS[name]].to_numpy(float).copy()
    order, rows = np.argsort(np.nanmean(answers, axis=0)), rng.random(len(answers)) < 1 / 3
    ends = np.r_[order[:count], order[-count:]]
    answers[np.ix_(rows, ends)] = answers[np.ix_(rows, ends[::-1])]
    return answers


def careless(rng):
    answers = rated(logits(normal(1500, rng), 15, rng), rng, FIVE_POINTS)
    return np.where(rng.random((1500, 1)) < 0.06, rng.integers(5, size=answers.shape), answers)


def speeded(rng):
    answers = rated(logits(normal(2000, rng) + 0.5, 24, rng), rng)
    guesses = (rng.random((2000, 1)) < 0.25) & (np.arange(24) >= rng.integers(12, 20, (2000, 1)))
    return np.where(guesses, rng.random(answers.shape) < 0.2, answers)


def combined(rng, has_classes):
    """One to three factors, and any of a zero class or zero states, a style, careless answers and a pair."""
    count, steps = rng.choice([1, 1, 2, 2, 3]), rng.choice([1, 1, 3, 4])
    each, n = rng.integers(5, 9) if count > 1 else rng.integers(9, 20), rng.choice([600, 1500, 3000])
    has_style, has_careless, has_pair, is_skewed = rng.random(4) < [0.4 * (steps > 1), 0.25, 0.3, 0.3]
    theta = (
        skewed(n, rng) if is_skewed and count == 1 else factors(n, count, each, rng.uniform(0.2, 0.7), rng)
    )
    shift = has_classes * 1.5 * np.resize([1, -1, 0], count * each) * (rng.random((n, 1)) < 0.4)
    logit = logits(theta - shift, count * each, rng, (-1, 1.5))
    logit[:, 1:3] += has_pair * 1.5 * normal(n, rng)
    stretch = np.exp(has_style * 0.4 * normal(n, rng))[..., None]
    answers = rated(logit, rng, np.linspace(-1.5, 1.5, steps) * (steps > 1), stretch)
    if states := rng.choice([0, 0, 1, count]):
        answers *= (rng.random((n, states)) > rng.uniform(0.2, 0.5, states)).repeat(count * each // states, 1)
    is_careless = rng.random((n, 1)) < 0.06 * has_careless
    return np.where(is_careless, rng.integers(steps + 1, size=answers.shape), answers)


CELLS = [
    *(
        Plain("one class", *cell)
        for cell in [
            ("rasch", 10, 600, "bimodal"),
            ("rasch", 10, 2000, "uniform"),
            ("rasch", 10, 20000, "bimodal"),
            ("rasch", 28, 2000, "skew +1.4"),
            ("rasch", 28, 600, "platykurtic", 0.25),
            ("2pl", 10, 600, "normal"),
            ("2pl", 10, 2000, "skewed"),
            ("2pl", 10, 2000, "skew -1.4"),
            ("2pl", 10, 20000, "skew +1.4"),
            ("2pl", 10, 20000, "uniform", 0.25),
            ("2pl", 28, 2000, "bimodal", 0.25),
            ("2pl", 28, 20000, "skew -1.4"),
            ("3pl", 10, 2000, "normal"),
            ("3pl", 10, 20000, "bimodal"),
            ("3pl", 28, 600, "skew +1.4"),
            ("3pl", 28, 2000, "skew -1.4", 0.25),
            ("3pl", 28, 20000, "skewed"),
            ("graded", 10, 600, "skew -1.4"),
            ("graded", 10, 2000, "normal", 0.25),
            ("graded", 10, 20000, "platykurtic"),
            ("graded", 28, 2000, "skew +1.4"),
        ]
    ),
    *(
        Plain("true classes", "2pl", 28, 2000, trait, classes=2, shift=1.5)
        for trait in ("normal", "skew +1.4")
    ),
    Plain("true classes", "2pl", 28, 5000, "normal", classes=3, shift=1.5),
    *(Plain("weak classes", "2pl", items, 2000, "normal", classes=2, shift=1.0) for items in (10, 28)),
    *(
        Plain("two factors", "2pl", items, 2000, trait, factors=2)
        for items in (10, 28)
        for trait in ("normal", "skew +1.4")
    ),
    *(
        Plain("Wall et al.'s zero classes", "rasch", 10, 5000, "normal", zero, difficulties=(0.5, 3.5))
        for zero in (0.75, 0.25)
    ),
    Plain("Wall et al.'s zero classes", "rasch", 10, 5000, "Wall's bimodal", 0.5),
    *(
        Plain("no zero class", "rasch", 10, 5000, trait, difficulties=(0.5, 3.5))
        for trait in ("normal", "skew +1.4", "skew -1.4")
    ),
    Cell("continuous", "A normal style", partial(style, draw=normal), {"style": True}),
    Cell("continuous", "A skewed style", partial(style, draw=skewed), {"style": True}),
    Cell("continuous", "Three factors", partial(several_factors, count=3, each=5), {"factors": 3}),
    Cell("continuous", "Five factors", partial(several_factors, count=5, each=4), {"factors": 5}),
    Cell("continuous", "Five testlets", testlets),
    Cell("continuous", "Acquiescence, with reversed items", acquiescence),
    Cell("continuous", "Varying consistency", consistency),
    Cell("continuous", "4PL curves, n = 20,000", partial(curves, asymmetric=False)),
    Cell("continuous", "Asymmetric curves, n = 20,000", partial(curves, asymmetric=True)),
    Cell("continuous", "Gates, skips left blank", partial(gates, skipped=np.nan)),
    Cell("continuous", "Gates, skips coded 0", partial(gates, skipped=0)),
    Cell("continuous", "Two disorders with their own zero states", two_disorders, {"factors": 2}),
    Cell("kinds", "Rost's mirrored Rasch classes", mirrored, {"classes": 2}),
    Cell("kinds", "Two discrete styles", two_styles, {"classes": 2}),
    Cell("kinds", "Two classes within two factors", classes_within_factors, {"classes": 2}),
    Cell("ways of answering", "A careless class of 6%", careless, {"careless": True}),
    Cell("ways of answering", "Speededness in 25%", speeded, {"speeded": True}),
    Cell("combined", "Parts combined at random", partial(combined, has_classes=False)),
    Cell("combined", "The same with two classes", partial(combined, has_classes=True), {"classes": 2}),
    *(Cell("held out", name, answers, {"classes": count}) for name, answers, count in HELD_OUT),
]


FURTHER_FILES = {
    "naep1996_math": 2, "fraction_subtraction": 3, "spm_ls": 2, "mathexam14w": 2, "fbl_tenseness": 2,
    "cesd": 3, "rapi_alcohol_problems": 4, "mobility": 2, "nhanes2017_phq9_binary": 2,
    "verbal_aggression_ordinal": 4, "cdi_youth_depression": 4, "promis_anxiety": 4,
}  # fmt: skip


def planted_in_any(rng, folder):
    name = rng.choice(list(FURTHER_FILES))
    return planted(rng, folder, name, FURTHER_FILES[name])


def planted_cells(folder):
    cases = {
        f"{2 * count} items of {name}": partial(planted, folder=folder, name=name, count=count)
        for name, count in {"nhanes2017_phq9": 2, "promis_depression": 4, "sat12_scored": 3}.items()
    }
    cases["4 to 8 items of any of twelve other files"] = partial(planted_in_any, folder=folder)
    return [Cell("planted", name, answers, {"classes": 2}) for name, answers in cases.items()]
