"""The scale on which a fit is reported, and the order of its classes.

Each factor is reported as unit · θ + origin. By default class 1 has mean 0 and variance 1 in the population.
Classes that share no item are put on its scale by the median ratio of discriminations and the median
difference of locations, a robust form of mean-mean linking (Kolen & Brennan, 2014, chapter 6).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.likelihood.item_probabilities import probabilities_of
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import scattered_nodes
from mixirt.model import Parameters
from mixirt.results.population import Population, set_the_scale
from mixirt.results.rotation import Rotation, standardised

# Pools the items' evidence[class, k] into one value per class. The stage tells the units and origins apart.
Pool = Callable[[int, Floats], Floats]


def median(stage: int, evidence: Floats) -> Floats:
    pooled: Floats = np.median(evidence, axis=1)
    return pooled


@dataclass(frozen=True, eq=False)
class Linking:
    """`order[k]` is the parameterisation's index of reported class k + 1."""

    parameterisation: Parameterisation
    order: tuple[int, ...]
    population: Population
    rotation: Rotation | None = None
    # For a scale that is given, or borrowed from another calibration:
    change: Floats | None = None  # [unit | origin, class, dimension], applied after the usual ones
    norms: Floats | None = None  # [mean | SD, factor] of the population that T-scores refer to
    # For the delta method: places among the sample's average probabilities, and what to add there.
    share_errors: tuple[Ints, Floats] | None = None

    @classmethod
    def of(cls, parameterisation: Parameterisation, patterns: Patterns, x: Floats) -> Self:
        """Latent classes are in order of size. Known groups keep their own order."""
        order = tuple(range(parameterisation.n_classes))
        if parameterisation.model.classes > 1:
            by_spec = patterns.profile_weight @ Membership.of(parameterisation, patterns.profiles).at(x)
            shares = (by_spec @ parameterisation.to_reported)[: parameterisation.n_classes]
            order = tuple(np.argsort(-shares, kind="stable").tolist())
        counted = set_the_scale(parameterisation, patterns)
        population = Population.of(
            parameterisation, patterns, x, parameterisation.classes.ordered(order), counted
        )
        return cls(parameterisation, order, population).rotated_at(x)

    @classmethod
    def plain(cls, parameterisation: Parameterisation) -> Self:
        """Without data: for people whose covariates are 0, and with the classes as they come."""
        order = tuple(range(parameterisation.n_classes))
        return cls(parameterisation, order, Population.at_zero(parameterisation))

    def rotated_at(self, x: Floats) -> Self:
        """With any exploratory factors rotated as suits the parameters x."""
        if not self.parameterisation.latent.is_exploratory:
            return self
        loadings, _ = self._loadings(self._ordered(self.parameterisation.unpack(x)))
        return replace(self, rotation=Rotation(loadings))

    @property
    def full_order(self) -> list[int]:
        """`order`, and then the special classes."""
        return [*self.order, *range(len(self.order), len(self.order) + len(self.parameterisation.specials))]

    @cached_property
    def numbers(self) -> Ints:
        """The number in the tables of each reported class, taken in the parameterisation's order."""
        return np.array([*(np.argsort(self.order) + 1), *special_numbers(self.parameterisation)])

    @property
    def uses_medians(self) -> bool:
        return any(map(self._by_medians, range(self.parameterisation.n_factors)))

    @property
    def depends_on_items(self) -> bool:
        """Whether the scale moves with the items' own parameters."""
        return self.uses_medians or bool(self.rotation) or self.parameterisation.model.scale == "sum-zero"

    def report(self, params: Parameters, pool: Pool = median) -> Parameters:
        """With the classes in order and on the reported scale. Covariates stay centred and scaled.

        A class whose items run against the first class's gets a negative `sd`: its density is mirrored.
        """
        params, _ = self._rotated(self._ordered(params))
        return params.rescaled(*self._link(params, pool))

    def maps(self, params: Parameters) -> Floats:
        """[regular class, latent variable, latent variable and 1]: the reported θ is this times (θ, 1).

        The classes are in the parameterisation's order.
        """
        params, rotation = self._rotated(self._ordered(params))
        (unit, origin), size = self._link(params, median), len(self.parameterisation.latent.names)
        maps = np.tile(np.eye(size, size + 1), (len(unit), 1, 1))
        maps[:, : len(rotation), : len(rotation)] = rotation
        maps[:, : unit.shape[1]] *= unit[..., None]
        maps[:, : unit.shape[1], -1] = origin
        return maps[np.argsort(self.parameterisation.classes.ordered(self.order))]

    def outputs(self, params: Parameters, as_reported: bool = True) -> tuple[Floats, Bools]:
        """What is scored: `theta`, and then each latent variable.

        Returns maps[spec, output, latent variable and 1] from θ as estimated, and has[spec, output]. With
        several factors `theta` is their composite, and belongs to those who have a value on them all.
        """
        parameterisation, maps = self.parameterisation, self.maps(params)
        if not as_reported:
            maps[:] = np.eye(*maps.shape[1:])
        count, has = parameterisation.n_factors, parameterisation.has_variable
        weights, origin = self.composite(self.report(params) if as_reported and count > 1 else params)
        theta = weights @ maps[:, :count]
        theta[:, -1] += origin
        has_theta = has[:, :count].all(axis=1) & (count > 0)
        maps = np.concatenate([theta[:, None], maps], axis=1)
        return maps[parameterisation.owners], np.column_stack([has_theta, has])

    def composite(self, reported: Parameters) -> tuple[Floats, float]:
        """The weights and origin of the composite that the sum score measures, standardised in class 1.

        The weights are the regression of the expected sum score on the factors (Wang's reference composite,
        1986). A lone factor stands for itself.
        """
        parameterisation, count = self.parameterisation, self.parameterisation.n_factors
        if count < 2:
            return np.ones(count), 0.0
        mean = self.population.means(reported)[0, :count]
        covariance = self.covariances(reported)[0, :count, :count]
        values, vectors = np.linalg.eigh(covariance)
        z = scattered_nodes(count, 512).z.T
        z = np.vstack([z, -z]) / z.std(axis=0)
        theta = np.zeros((len(z), len(parameterisation.latent.names)))
        theta[:, :count] = mean + z @ (vectors * np.sqrt(np.maximum(values, 1e-3)) @ vectors.T)
        scores = parameterisation.by_item(parameterisation.category_scores(reported))
        total = sum(
            own @ probabilities_of(parameterisation, reported, j, 0, theta) for j, own in enumerate(scores)
        )
        weights = np.linalg.lstsq(theta[:, :count] - mean, total)[0]
        weights /= np.sqrt(weights @ covariance @ weights)
        return weights, -float(weights @ mean)

    def covariances(self, reported: Parameters) -> Floats:
        """[regular class, dimension, dimension], in the population."""
        root = self.parameterisation.latent.root(reported)
        return root @ root.swapaxes(1, 2) + self.population.explained(reported)

    def _ordered(self, params: Parameters) -> Parameters:
        return params.of_classes(self.parameterisation.classes.ordered(self.order))

    def _loadings(self, ordered: Parameters) -> tuple[Floats, Floats]:
        """On class 1's factors made uncorrelated, with the Cholesky factor that does so."""
        count, root = self.parameterisation.n_factors, self.parameterisation.latent.root(ordered)[0]
        lower = np.linalg.cholesky((root @ root.T)[:count, :count] + 1e-10 * np.eye(count))
        size = np.abs(ordered.scoring[0]).mean(axis=1, where=self.parameterisation.has_step)[:, None]
        specific = ((size * ordered.specific_slope) ** 2).sum(axis=1)
        return standardised(size * ordered.slope[0, :, :count] @ lower, specific), lower

    def _rotated(self, ordered: Parameters) -> tuple[Parameters, Floats]:
        if not self.rotation:
            return ordered, np.empty((0, 0))
        loadings, lower = self._loadings(ordered)
        matrix = self.rotation.near(loadings).T @ np.linalg.inv(lower)
        return self.parameterisation.latent.transformed(ordered, matrix), matrix

    def _by_medians(self, factor: int) -> bool:
        parameterisation, ties = self.parameterisation, self.parameterisation.identifications[factor]
        is_set = ties.common_origin or ties.by_priors or parameterisation.model.scale == "raw"
        is_set |= ties.equal_means and (ties.equal_sds or ties.common_unit)
        return parameterisation.n_classes > 1 and not is_set and bool(self._evidence[factor][1].any())

    @cached_property
    def _evidence(self) -> list[tuple[Bools, Bools]]:
        """By factor: the [item, step] whose slopes bear on its unit, and locations on its origin."""
        parameterisation, found = self.parameterisation, []
        has_step, items = parameterisation.has_step, parameterisation.items
        is_first = np.arange(has_step.shape[1]) == 0
        has_location = has_step & (is_first | [[item.family.has_thresholds] for item in items])
        for d in range(parameterisation.n_factors):
            steps = has_location & [[item.factors == (d,) and not item.unasked] for item in items]
            found.append((steps & is_first, steps))
        return found

    def _slopes_and_locations(self, params: Parameters, factor: int) -> tuple[Floats, Floats]:
        """Those of `_evidence`, each [class, k]."""
        slopes = params.slope[..., factor, None] * params.scoring
        found = np.zeros((2, *slopes.shape))
        families = [item.family for item in self.parameterisation.items]
        for family in dict.fromkeys(families):
            items = [own == family for own in families]
            values = family.slopes_and_locations(slopes, params, self.parameterisation.has_step)
            found[:, :, items] = values[:, :, items]
        return found[0][:, self._evidence[factor][0]], found[1][:, self._evidence[factor][1]]

    def _link(self, params: Parameters, pool: Pool) -> tuple[Floats, Floats]:
        """unit and origin, each [class, dimension]."""
        parameterisation, model = self.parameterisation, self.parameterisation.model
        units, origins = np.ones(params.sd.shape), np.zeros(params.sd.shape)
        means, sds = self.population.means(params), self.population.sds(params)
        first = parameterisation.classes.reported
        for d, ties in enumerate(parameterisation.identifications):
            unit, origin = units[:, d], origins[:, d]
            if ties.unit_from is not None:  # a later occasion is on the first one's scale
                unit[:] = units[:, ties.unit_from]
                origin[:] = -unit * means[0, d] if ties.origin_from is None else origins[:, ties.origin_from]
                continue
            if ties.origin_from is not None:
                unit[:], origin[:] = units[:, ties.origin_from], origins[:, ties.origin_from]
                continue
            if model.scale == "raw":
                unit[:] = 1 if ties.unit_is_fixed else 1 / sds[first, d]
                by_anchors = ties.free_reference_mean and not ties.by_priors and not model.trait_on
                origin[:] = 0 if by_anchors else -unit * means[first, d]
                continue
            if self._by_medians(d):
                slope, location = self._slopes_and_locations(params, d)
                if not ties.common_unit:
                    ratio = pool(2 * d, slope / np.where(slope[0] == 0, 1e-12, slope[0]))
                    unit[:] = np.copysign(1, ratio) if ties.equal_sds else ratio
                if ties.equal_means:
                    origin[:] = (1 - unit) * params.mean[:, d]
                else:
                    origin[:] = pool(2 * d + 1, location[0] - unit[:, None] * location)
            if ties.chosen_sd is not None:
                stretch = ties.chosen_sd / sds[0, d]
                unit *= stretch
                origin[:] = ties.pivot + stretch * (origin - ties.pivot)
            if model.scale == "sum-zero" and self._evidence[d][1].any():
                origin[:] = -unit * self._slopes_and_locations(params, d)[1].mean(axis=1)
            elif ties.chosen_mean is not None:
                origin += ties.chosen_mean - (unit[0] * means[0, d] + origin[0])
        # The style is reported as the logarithm of the stretch itself.
        units[:, parameterisation.n_factors :] = np.where(params.style_slope == 0, 1e-12, params.style_slope)
        if self.change is not None:
            return self.change[0] * units, self.change[0] * origins + self.change[1]
        return units, origins


def special_numbers(parameterisation: Parameterisation) -> list[int]:
    """Each special class's number in the tables. Most follow the regular classes."""
    later = itertools.count(parameterisation.n_classes + 1)
    return [next(later) if own.number is None else own.number for own in parameterisation.specials]


def special_names(parameterisation: Parameterisation) -> dict[int, str]:
    """By number, as in {0: 'zero'}."""
    names = [special.name for special in parameterisation.specials]
    return dict(zip(special_numbers(parameterisation), names, strict=True))
