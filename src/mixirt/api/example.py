"""Built-in data sets, drawn by our own generator. Nobody in them is real."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from mixirt.api.simulated import simulate
from mixirt.arguments import one_of
from mixirt.data import Responses
from mixirt.model import Model

NOTICE = "Simulated data: this is mixirt's built-in example, and nobody in it is real."
_LABEL = "simulated by mixirt"
_PEOPLE = 2000

# Each item's discrimination and first threshold.
_SYMPTOMS = {
    "interest": (1.9, 0.0),
    "mood": (2.6, 0.1),
    "sleep": (1.5, -0.6),
    "energy": (1.8, -0.9),
    "appetite": (1.4, 0.0),
    "guilt": (2.3, 0.5),
    "focus": (1.6, 0.4),
    "restless": (1.5, 0.9),
    "despair": (2.0, 1.3),
}


def example(name: str = "symptoms", **keywords: Any) -> Responses:
    """A simulated data set, the same on every call, with each person's trait and class in `.truth`.

    Args:
        name: 'symptoms' is a survey of 2,000 people with nine 0-3 items (`interest:despair`), a zero class
            and a right-skewed trait. It has the covariates `age`, `female` and `region`, the outcome
            `days_off`, and the design columns `weight`, `stratum` and `psu`. 'classes' is a right/wrong test
            of 20 items (`q1:q20`) taken by two classes of pupils, with the covariate `tutored`.
        keywords: Those of `Responses`. The design is used only if they name its columns.

    Returns:
        `Responses`.

    Examples:
        >>> import mixirt as mx
        >>> mx.example().n, len(mx.example("classes").items)
        (2000, 20)
    """
    drawn, people = _EXAMPLES[one_of("example", name, _EXAMPLES)](np.random.default_rng(1))
    ids = pd.DataFrame({"id": np.arange(1, _PEOPLE + 1)})
    frame = pd.concat([ids, drawn.frame[drawn.items], people], axis=1).assign(source=_LABEL)
    keywords = {"items": drawn.items, "id": "id"} | keywords
    data = labelled(Responses(frame, **keywords))
    data.truth = drawn.truth
    return data


def labelled(data: Responses) -> Responses:
    """The `source` column lets an example be known for one after a trip through a file."""
    if "source" in data.frame and data.frame["source"].isin([_LABEL]).all():
        data.notices.insert(0, NOTICE)
    return data


def _symptoms(rng: np.random.Generator) -> tuple[Responses, pd.DataFrame]:
    area = np.sort(rng.integers(60, size=_PEOPLE))  # 20 strata of 3 PSUs
    region = np.array(["east", "north", "south", "west"])[area // 15]
    age, female = rng.integers(18, 86, _PEOPLE), rng.integers(2, size=_PEOPLE)
    terms = {
        "decades": (age - 50) / 10,
        "female": female - 0.5,
        "south": (region == "south") - 0.25,
        "area": rng.standard_normal(60)[area],
    }
    on_trait = {"decades": -0.05, "female": 0.3, "south": 0.25, "area": 0.1}
    on_zero = {"decades": 0.2, "female": -0.5}
    components = {"share_1": 0.8, "mean_1": -0.4, "sd_1": 0.6, "share_2": 0.2, "mean_2": 1.6, "sd_2": 0.6}
    params = {
        "items": list(_SYMPTOMS),
        "discrimination": [slope for slope, _ in _SYMPTOMS.values()],
        "thresholds": [[first, first + 0.9, first + 1.6] for _, first in _SYMPTOMS.values()],
        "zero_share": 0.25,
        "trait": components,
        "trait_on": on_trait,
        "zero_on": on_zero,
    }
    model = Model("graded", trait="mixture:2", zero_inflated=True, trait_on=on_trait, zero_on=on_zero)
    drawn = simulate(model, params, seed=2, covariates=terms)
    assert drawn.truth is not None
    people = {
        "age": age,
        "female": female,
        "region": region,
        "days_off": rng.binomial(30, expit(-2.5 + 0.6 * drawn.truth["theta"].fillna(-2.5).to_numpy())),
        "weight": np.round(np.where(age < 60, 1500, 750) * rng.lognormal(0, 0.3, _PEOPLE)).astype(int),
        "stratum": area // 3 + 1,
        "psu": area % 3 + 1,
    }
    return drawn, pd.DataFrame(people)


def _classes(rng: np.random.Generator) -> tuple[Responses, pd.DataFrame]:
    difficulty = np.linspace(-1.5, 1.5, 20)
    shift = np.resize([0, 1.8, 0, -1.8, 0], 20)  # the smaller class finds some items harder and some easier
    params = {
        "items": [f"q{number}" for number in range(1, 21)],
        "discrimination": np.resize([0.9, 1.2, 1.6], 20),
        "difficulty": [difficulty, difficulty + shift],
        "shares": [0.7, 0.3],
        "class_on": {"tutored": 1.0},
    }
    people = pd.DataFrame({"tutored": rng.binomial(1, 0.4, _PEOPLE)})
    return simulate(Model("2pl", classes=2, class_on="tutored"), params, seed=2, covariates=people), people


_EXAMPLES: dict[str, Callable[[np.random.Generator], tuple[Responses, pd.DataFrame]]] = {
    "symptoms": _symptoms,
    "classes": _classes,
}
