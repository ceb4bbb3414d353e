"""The population that the reported scale refers to, as far as the parameters alone do not describe it.

With θ = μ + B·x + L·z in a class whose covariates x have mean m and covariance S, the trait has mean μ + B·m
and covariance B·S·Bᵀ + L·Lᵀ.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mixirt.arrays import Bools, Floats
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.model import Parameters

_SHIFTS = 25
_SMALL_LEVEL = 0.05  # of the sample


@dataclass(frozen=True)
class Population:
    """For each regular class, in reported order: its size, and its members' centred and scaled covariates.

    It holds only summaries, so that it can be saved. `population_error` gives their sampling error.
    """

    share: Floats  # [class]
    mean: Floats  # [class, term]
    covariance: Floats  # [class, term, term]
    shifts: Floats  # [class, factor, value and share, bin]: of the covariates' standardised effect

    @classmethod
    def of(
        cls,
        parameterisation: Parameterisation,
        patterns: Patterns,
        x: Floats,
        order: list[int],
        counted: Bools | bool = True,
    ) -> Self:
        """As `of_sample`, except that scale='raw' refers to people whose covariates are 0."""
        found = cls.of_sample(parameterisation, patterns, x, order, counted)
        return cls.at_zero(parameterisation, found.share) if parameterisation.model.scale == "raw" else found

    @classmethod
    def of_sample(
        cls,
        parameterisation: Parameterisation,
        patterns: Patterns,
        x: Floats,
        order: list[int],
        counted: Bools | bool = True,
    ) -> Self:
        """`order` is of the regular classes. The covariates are those of the `counted[profile]`."""
        by_spec = expected_members(parameterisation, patterns, x)
        weight = (by_spec @ parameterisation.to_owner[:, order]).T + 1e-300  # [class, profile]
        share = weight.sum(axis=1) / weight.sum()
        terms = patterns.profiles.of(parameterisation.model, "trait_on")
        if not terms.size:
            return cls.at_zero(parameterisation, share)
        weight = weight * counted + 1e-300
        weight /= weight.sum(axis=1, keepdims=True)
        mean = weight @ terms
        slopes = parameterisation.unpack(x).trait_slope[order, : parameterisation.n_factors]
        covariance = np.array([((terms - m).T * w) @ (terms - m) for m, w in zip(mean, weight, strict=True)])
        shifts = [
            [_standardised_bins(terms @ slope, w) for slope in own]
            for own, w in zip(slopes, weight, strict=True)
        ]
        return cls(share, mean, covariance, np.array(shifts))

    @classmethod
    def at_zero(cls, parameterisation: Parameterisation, share: Floats | None = None) -> Self:
        """People whose covariates are all 0, so that means and SDs are those of the residual."""
        terms, count = parameterisation.terms("trait_on"), len(parameterisation.classes)
        mean = np.tile(-np.divide(terms.center, terms.spread), (count, 1))
        share = np.full(count, 1 / count) if share is None else share
        shifts = np.tile([[0.0], [1.0]], (count, parameterisation.n_factors, 1, 1))
        return cls(share, mean, np.zeros((*mean.shape, mean.shape[1])), shifts)

    def means(self, params: Parameters) -> Floats:
        """[class, dimension]"""
        return params.mean + (params.trait_slope @ self.mean[..., None])[..., 0]

    def explained(self, params: Parameters) -> Floats:
        """[class, dimension, dimension]: the covariance that is due to the covariates."""
        explained: Floats = params.trait_slope @ self.covariance @ params.trait_slope.swapaxes(1, 2)
        return explained

    def sds(self, params: Parameters) -> Floats:
        """[class, dimension]"""
        sds: Floats = np.sqrt(params.sd**2 + np.einsum("cdd->cd", self.explained(params)))
        return sds


def expected_members(parameterisation: Parameterisation, patterns: Patterns, x: Floats) -> Floats:
    """[profile, spec]: the number of people that the model expects, from their covariates alone."""
    return patterns.profile_weight[:, None] * Membership.of(parameterisation, patterns.profiles).at(x)


class ExtremeLevel(NamedTuple):
    factor: int
    members: Bools  # [profile]
    terms: list[int]
    has_answers: bool  # to the factor's items


def extreme_levels(parameterisation: Parameterisation, patterns: Patterns) -> Iterator[ExtremeLevel]:
    """A factor has no finite mean in a level of `trait_on` where all give its lowest or highest answers."""
    values = patterns.profiles.of(parameterisation.model, "trait_on")
    for _, members, terms in parameterisation.terms("trait_on").levels_in(values):
        of_level = patterns.codes[members[patterns.profile]]
        for d in range(parameterisation.n_factors):
            items = [d in item.factors for item in parameterisation.items]
            codes = of_level[:, items]
            is_blank = codes < 0
            if any((is_blank | (codes == end)).all() for end in (0, patterns.sizes[items] - 1)):
                yield ExtremeLevel(d, members, terms, not is_blank.all())


def set_the_scale(parameterisation: Parameterisation, patterns: Patterns) -> Bools:
    """[profile]: all but the `extreme_levels`, who would make the population's SD as large as their bound.

    All factors refer to one population, so a level that has a mean on some of them stays unless it is small.
    """
    lacking = np.zeros((len(patterns.profiles), parameterisation.n_factors), bool)
    counted, weight = np.ones(len(lacking), bool), patterns.profile_weight
    for d, members, _, has_answers in extreme_levels(parameterisation, patterns):
        lacking[members, d] = True
        if has_answers and weight @ members < _SMALL_LEVEL * weight.sum():
            counted &= ~members
    return np.asarray(counted & ~(lacking.all(axis=1) & lacking.any(axis=1)))


def average_profiles(parameterisation: Parameterisation) -> Covariates:
    """A profile for each known group, with every covariate at its mean."""
    count, terms = len(parameterisation.groups) or 1, parameterisation.schema.terms
    centred = {option: np.zeros((count, len(own.names))) for option, own in terms.items()}
    return Covariates(centred, np.arange(count))


def _standardised_bins(values: Floats, weight: Floats) -> Floats:
    """The means, rescaled to mean 0 and variance 1, and the shares of some bins of about equal share.

    Equal values stay in one bin, so the effect of a categorical covariate is kept exactly.
    """
    values, which = np.unique(values, return_inverse=True)
    weight = np.bincount(which, weight).astype(float)
    bins = np.minimum(_SHIFTS * (weight.cumsum() - weight / 2), _SHIFTS - 1).astype(int)
    share, total = (np.bincount(bins, own, _SHIFTS) for own in (weight, weight * (values - weight @ values)))
    means = total / (share + 1e-300)
    return np.array([means / (np.sqrt(share @ means**2) + 1e-300), share])
