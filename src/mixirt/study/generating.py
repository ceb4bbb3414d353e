"""Drawing one replication's data set: covariates, then classes and latent variables, answers and gaps."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixirt.analysis.dimensionality import DOMINANT_SHARE
from mixirt.analysis.polychoric import polychoric
from mixirt.api.comparing import dimensionality
from mixirt.api.simulated import as_people, truth_table
from mixirt.arrays import Floats, Ints
from mixirt.data import Responses, group_levels
from mixirt.errors import MixirtError, ModelError, listing
from mixirt.likelihood.estimation_data import EstimationData, covariates_of
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.model import Model, Parameters
from mixirt.results.estimates import EstimateTable
from mixirt.results.given_parameters import given_params
from mixirt.results.linking import Linking
from mixirt.results.population import Population
from mixirt.results.simulation import People, draw_answers, draw_people
from mixirt.study.item_values import with_item_values
from mixirt.study.plan import Condition
from mixirt.study.seeds import stream
from mixirt.study.spec import DataSpec
from mixirt.study.traits import Trait, parse_trait, tabulated

MOST_REDRAWS = 100
_POPULATION = 20  # times the sample's size


@dataclass(frozen=True)
class Drawn:
    """A data set and the truth behind it. Classes are numbered in the spec's order."""

    data: Responses
    parameterisation: Parameterisation
    params: Parameters
    covariates: Covariates
    owner: Ints  # [row]: the regular class whose parameters it follows, or -1
    other_people: Callable[[], Covariates]  # many, who stand for the population
    redraws: int = 0

    @cached_property
    def table(self) -> EstimateTable:
        return EstimateTable(self.parameterisation, self._profiles)

    @cached_property
    def linking(self) -> Linking:
        order = list(range(self.parameterisation.n_classes))
        return Linking(self.parameterisation, tuple(order), self.population(order))

    @cached_property
    def shares(self) -> dict[int, float]:
        """By class number, averaged over the covariates."""
        return self.table.shares(self.linking, self.parameterisation.pack(self.params))

    def population(self, order: list[int], residual: bool = False) -> Population:
        """That from which the covariates come; or, with `residual`, of people whose covariates are 0."""
        true = self.parameterisation
        found = Population.of(true, self._profiles, true.pack(self.params), true.classes.ordered(order))
        return Population.at_zero(true, found.share) if residual else found

    @cached_property
    def _profiles(self) -> Patterns:
        """The population's covariates, without answers."""
        covariates = self.other_people()
        n = len(covariates)
        return Patterns.collapse(np.zeros((n, 1), np.int8), np.array([2]), np.ones(n), covariates)

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.data.frame[list(self.data.items)].fillna(-1).to_numpy(np.int8).tobytes())


def generate(condition: Condition, replication: int) -> Drawn:
    for redraws in range(MOST_REDRAWS + 1):
        drawn = draw(condition, replication, redraws)
        groups = drawn.parameterisation.groups
        if empty := [repr(group) for g, group in enumerate(groups) if g not in drawn.covariates.group]:
            raise MixirtError(
                f"Nobody was drawn in group {listing(empty)} of {condition.model.groups!r}. "
                "Raise n, or the group's share."
            )
        if not condition.data.screen or _passes_screen(drawn.data):
            return replace(drawn, redraws=redraws)
    raise MixirtError(f"{MOST_REDRAWS + 1} data sets in a row failed the screen for one dimension.")


def draw(condition: Condition, replication: int, attempt: int = 0) -> Drawn:
    """Before any screen."""
    spec, model = condition.data, condition.model
    rng = stream(condition.seed_for(replication, "data", attempt))
    covariates = _covariates(spec, model, rng)
    groups: tuple[str, ...] = ()
    if column := model.groups:
        groups = parse_trait(spec.covariates[column]).levels or group_levels(
            covariates, column, np.ones(spec.n, bool)
        )
    # Drawn once, item values depend on the seed alone, so that conditions and studies can share them.
    item_seed = condition.seed_for(replication, "items") if spec.redraw_params else condition.seed
    values = with_item_values(spec, item_seed)
    generated = [key for key, own in values.items() if own != spec.params[key]]
    parameterisation, params = given_params(model, values, groups, generated)
    if spec.categories not in (None, most := int(parameterisation.schema.sizes.max())):
        raise ModelError(
            f"categories is {spec.categories}, but the parameters give {most}. Remove categories."
        )
    trait, terms = _own_trait(spec, parameterisation), parameterisation.schema.covariates(covariates)
    if trait and not spec.standardise:
        params.mean[:, 0] += params.sd[:, 0] * trait.mean
        params.sd[:, 0] *= trait.sd
    people = draw_people(parameterisation, params, terms, rng)
    if trait:
        z = (trait.draw(spec.n, rng) - trait.mean) / trait.sd
        people = _with_first_variable(parameterisation, params, terms, people, z)
    items = list(parameterisation.schema.coding.items)
    if both := set(items) & set(spec.covariates):
        raise ModelError(f"{listing(both)} cannot name both an item and a covariate.")
    answers = pd.DataFrame(draw_answers(parameterisation, params, people, rng), columns=items)
    if spec.missing:
        answers = answers.mask(rng.random(answers.shape) < spec.missing)
    frame = answers.join(covariates.frame[list(spec.covariates)])
    data = Responses(frame, items, codes=range(most))
    data.truth = truth_table(Linking.plain(parameterisation), params, people, as_reported=False)

    def other_people() -> Covariates:
        if not covariates_of(model):
            return terms
        many = spec.model_copy(update={"n": _POPULATION * spec.n})
        own = stream(condition.seed_for(replication, "population"))
        return parameterisation.schema.covariates(_covariates(many, model, own))

    return Drawn(data, parameterisation, params, terms, parameterisation.owners[people.spec], other_people)


def _with_first_variable(
    parameterisation: Parameterisation, params: Parameters, covariates: Covariates, people: People, z: Floats
) -> People:
    """With z[row] as the first factor's standard residual. Other factors follow by their correlations."""
    owner, theta = parameterisation.owners[people.spec], people.theta.copy()
    loadings = parameterisation.latent.root(params)[owner, :, 0]  # [row, dimension]
    effect = (covariates.of(parameterisation.model, "trait_on") * params.trait_slope[owner, 0]).sum(axis=1)
    normal = (theta[:, 0] - params.mean[owner, 0] - effect) / loadings[:, 0]
    theta[:, : loadings.shape[1]] += loadings * (z - normal)[:, None]
    return replace(people, theta=theta)


def lacking_covariates(spec: DataSpec, model: Model) -> list[str]:
    """An interaction such as 'x:g' needs the covariates that it multiplies."""
    parts = [part.strip() for column in covariates_of(model) for part in column.split(":")]
    return [part for part in dict.fromkeys(parts) if part not in spec.covariates]


def _covariates(spec: DataSpec, model: Model, rng: np.random.Generator) -> Responses:
    if products := [repr(name) for name in spec.covariates if ":" in name]:
        raise ModelError(
            f"An interaction is computed, not drawn. Remove {listing(products)} from covariates."
        )
    if lacking := lacking_covariates(spec, model):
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
    if not parameterisation.n_factors:
        raise ModelError("The model has trait='none', so the data take no trait. Remove one of the two.")
    if parameterisation.density.size:
        raise ModelError(
            f"The trait is given twice: as trait, and as the model's {parameterisation.density}. Keep one."
        )
    if isinstance(spec.trait, str):
        return parse_trait(spec.trait)
    theta, density = np.array(spec.trait.get("theta", [])), np.array(spec.trait.get("density", []))
    if not (
        len(spec.trait) == 2
        and 2 <= len(theta) == len(density)
        and (np.diff(theta) > 0).all()
        and density.min() >= 0
        and density.sum() > 0
    ):
        raise ModelError(
            "A trait's table holds theta (increasing) and density (as long, and never negative)."
        )
    return tabulated(theta, density)


def _passes_screen(data: Responses) -> bool:
    """A dominant first eigenvalue settles it, and spares the fit of two factors."""
    matrix = polychoric(EstimationData.prepare(data, Model()).patterns)
    if np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[-1] >= DOMINANT_SHARE * len(matrix):
        return True
    return dimensionality(data, workers=1).unidimensional
