"""Drawing one replication's data set."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixirt.analysis.dimensionality import DOMINANT_SHARE
from mixirt.analysis.polychoric import polychoric
from mixirt.api.comparing import dimensionality
from mixirt.api.simulated import as_people
from mixirt.arrays import Floats
from mixirt.data import Responses, group_levels
from mixirt.errors import MixirtError, ModelError, listing
from mixirt.likelihood.estimation_data import EstimationData, covariates_of
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model, Parameters
from mixirt.results.given_parameters import given_params
from mixirt.results.linking import Linking
from mixirt.results.simulation import draw_answers, draw_people
from mixirt.study.item_values import with_item_values
from mixirt.study.plan import Condition
from mixirt.study.seeds import stream
from mixirt.study.spec import DataSpec
from mixirt.study.traits import Trait, parse_trait, tabulated

MOST_REDRAWS = 100


@dataclass(frozen=True)
class Drawn:
    """A data set and the truth behind it. Classes are numbered in the spec's order."""

    data: Responses
    parameterisation: Parameterisation
    params: Parameters
    shares: dict[int, float]  # by class number, averaged over the covariates
    redraws: int = 0

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.data.frame[list(self.data.items)].fillna(-1).to_numpy(np.int8).tobytes())


def generate(condition: Condition, replication: int) -> Drawn:
    for redraws in range(MOST_REDRAWS + 1):
        drawn = draw(condition, replication, redraws)
        if not condition.data.screen or _passes_screen(drawn.data):
            return replace(drawn, redraws=redraws)
    raise MixirtError(f"{MOST_REDRAWS + 1} data sets in a row failed the screen for one dimension.")


def draw(condition: Condition, replication: int, attempt: int = 0) -> Drawn:
    """Before any screen."""
    spec, model = condition.data, condition.model
    rng = stream(condition.seed_for(replication, "data", attempt))
    people = _covariates(spec, model, rng)
    everyone = np.ones(spec.n, bool)
    groups = group_levels(people, model.groups, everyone) if model.groups else ()
    # Drawn once, item values depend on the seed alone, so that conditions and studies can share them.
    item_seed = condition.seed_for(replication, "items") if spec.redraw_params else condition.seed
    parameterisation, params = given_params(model, with_item_values(spec, item_seed), groups)
    trait, terms = _own_trait(spec, parameterisation), parameterisation.schema.covariates(people)
    if trait and not spec.standardise:
        params = replace(params, mean=params.mean + params.sd * trait.mean, sd=params.sd * trait.sd)
    drawn = draw_people(parameterisation, replace(params, sd=0 * params.sd) if trait else params, terms, rng)
    if trait:
        sd = np.append(params.sd, np.zeros(parameterisation.n_special))[drawn.member]
        drawn = replace(drawn, theta=drawn.theta + sd * (trait.draw(spec.n, rng) - trait.mean) / trait.sd)
    items = list(parameterisation.schema.coding.items)
    if both := set(items) & set(spec.covariates):
        raise ModelError(f"{listing(both)} cannot name both an item and a covariate.")
    answers = pd.DataFrame(draw_answers(parameterisation, params, drawn, rng), columns=items)
    if spec.missing:
        answers = answers.mask(rng.random(answers.shape) < spec.missing)
    frame = answers.join(people.frame[list(spec.covariates)])
    data = Responses(frame, items, codes=range(int(parameterisation.schema.sizes.max())))
    numbers = class_numbers(Linking.unsorted(parameterisation))
    second = {"theta_2": drawn.second} if model.second_factor else {}
    data.truth = pd.DataFrame({"theta": drawn.theta, **second, "class": numbers[drawn.member]})
    shares = Membership(parameterisation, terms).forward(params.flat)[0].mean(axis=0)
    return Drawn(data, parameterisation, params, dict(zip(numbers.tolist(), shares.tolist(), strict=True)))


def _covariates(spec: DataSpec, model: Model, rng: np.random.Generator) -> Responses:
    if lacking := [column for column in covariates_of(model) if column not in spec.covariates]:
        raise ModelError(
            f'The model depends on {listing(lacking)}. Add covariates = {{{lacking[0]} = "normal"}}.'
        )
    columns: dict[str, Any] = {
        name: parse_trait(text).draw(spec.n, rng) for name, text in spec.covariates.items()
    }
    return as_people(pd.DataFrame(columns, index=range(spec.n)))


def _own_trait(spec: DataSpec, parameterisation: Parameterisation) -> Trait | None:
    if spec.trait is None:
        return None
    if parameterisation.density.size:
        raise ModelError(
            f"The trait is given twice: as trait, and as the model's {parameterisation.density}. Keep one."
        )
    if isinstance(spec.trait, str):
        return parse_trait(spec.trait)
    theta: Floats = np.array(spec.trait.get("theta", []))
    density: Floats = np.array(spec.trait.get("density", []))
    if not (
        len(spec.trait) == 2
        and 2 <= len(theta) == len(density)
        and (np.diff(theta) > 0).all()
        and density.min() >= 0 < density.sum()
    ):
        raise ModelError(
            "A trait's table holds theta (increasing) and density (as long, and never negative)."
        )
    return tabulated(theta, density)


def _passes_screen(data: Responses) -> bool:
    """A dominant first eigenvalue settles it, and spares the fit of two factors."""
    matrix = polychoric(EstimationData.prepare(data, Model("graded")).patterns)
    if np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[-1] >= DOMINANT_SHARE * len(matrix):
        return True
    return dimensionality(data, workers=1).unidimensional
