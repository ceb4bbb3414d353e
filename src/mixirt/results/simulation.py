"""Drawing people and their answers from a model."""

from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates
from mixirt.model import Parameters


@dataclass(frozen=True)
class People:
    """Classes are in the layout's order, then the zero and ceiling classes, whose members have no trait."""

    member: Ints  # [row]
    theta: Floats  # [row]
    second: Floats  # [row], the second factor


def draw_people(
    parameterisation: Parameterisation, params: Parameters, covariates: Covariates, rng: np.random.Generator
) -> People:
    member = _categorical(Membership(parameterisation, covariates).forward(params.flat)[0].T, rng)
    theta = np.full(len(member), np.nan)
    for c in range(parameterisation.n_classes):
        rows = member == c
        level = params.mean[c] + (
            covariates.trait[rows] @ params.trait_slope[c] if parameterisation.model.trait_on else 0
        )
        theta[rows] = level + params.sd[c] * parameterisation.density.draw(
            params.shape[c], int(rows.sum()), rng
        )
    return People(member, theta, rng.standard_normal(len(member)))


@np.errstate(over="ignore", divide="ignore")
def draw_answers(
    parameterisation: Parameterisation, params: Parameters, people: People, rng: np.random.Generator
) -> Ints:
    """codes[row, item]"""
    ordinary = people.member < parameterisation.n_classes
    member, theta, second = people.member[ordinary], people.theta[ordinary], people.second[ordinary]
    codes = np.zeros((len(ordinary), len(parameterisation.items)), np.int8)
    for j, item in enumerate(parameterisation.items):
        level = params.slope[member, j] * theta + params.loading[j] * second
        logit = level - params.cut[member, j, : len(item.locations)].T
        codes[ordinary, j] = _categorical(item.family.probabilities(logit, params.extra[member, j].T), rng)
    if parameterisation.model.ceiling_inflated:
        codes[people.member == parameterisation.n_classes + parameterisation.n_special - 1] = (
            parameterisation.schema.sizes - 1
        )
    return codes


def _categorical(prob: Floats, rng: np.random.Generator) -> Ints:
    """From prob[outcome, row]."""
    drawn: Ints = (rng.random(prob.shape[1]) >= np.cumsum(prob[:-1], axis=0)).sum(axis=0)
    return drawn
