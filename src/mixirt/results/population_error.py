"""The error that comes from sampling the covariates and the known groups.

Shares, and the scale under `trait_on`, rest on summaries of the sample: weighted means, each of which errs by

    Σ over people of weight · influence + J · (error of x)

where J is its derivative by the parameters x (Graubard & Korn, 1999). The same people give the scores, so
under a survey design the two errors are correlated. The summaries are, in this order:

- the regular classes' shares, if groups are crossed with latent classes;
- under `trait_on`, each class's mean of the covariates' effect B·x, and then that effect's covariance;
- the average probabilities of the classes, which a saved fit does not need.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.estimation.covariance import Covariance, jacobian
from mixirt.estimation.design_variance import design_variance
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.patterns import Patterns
from mixirt.results.linking import Linking
from mixirt.results.population import expected_members, set_the_scale


@dataclass(frozen=True)
class Summaries:
    linking: Linking
    x: Floats
    # Of the average probabilities: their places in `Linking.share_errors`, and influence[profile, place].
    averages: tuple[Ints, Floats] = field(default_factory=lambda: (np.empty(0, int), np.empty((1, 0))))

    @cached_property
    def sizes(self) -> list[int]:
        """Of the shares, the means and the covariances."""
        classes, dimensions, _ = self._slopes.shape
        is_pooled = classes > self.linking.parameterisation.n_classes
        return [classes * is_pooled, classes * dimensions, classes * dimensions * (dimensions + 1) // 2]

    def moved(self, errors: Floats) -> Linking:
        """The linking that a sample with these errors[summary] would have given."""
        if not errors.any():
            return self.linking
        share, mean, triangle, averages = np.split(errors, np.cumsum(self.sizes))
        population, (classes, dimensions, _) = self.linking.population, self._slopes.shape
        covariance, (d, e) = np.zeros((classes, dimensions, dimensions)), np.tril_indices(dimensions)
        covariance[:, d, e] = covariance[:, e, d] = triangle.reshape(classes, -1)
        if dimensions:
            inverse = np.linalg.pinv(self._slopes)  # [class, term, dimension]
            population = replace(
                population,
                mean=population.mean + np.vecdot(inverse, mean.reshape(classes, 1, -1)),
                covariance=population.covariance + inverse @ covariance @ inverse.swapaxes(1, 2),
            )
        population = replace(population, share=population.share + (share if share.size else 0))
        return replace(self.linking, population=population, share_errors=(self.averages[0], averages))

    def linearised(self, patterns: Patterns) -> tuple[Floats, Floats]:
        """influence[profile, summary], for weights that sum to n; and J[summary, parameter].

        J is 0 for the average probabilities, since the estimates work those out afresh at every x.
        """
        parameterisation, population = self.linking.parameterisation, self.linking.population
        own = parameterisation.to_owner[:, parameterisation.classes.ordered(self.linking.order)]
        weight, (d, e) = patterns.profile_weight, np.tril_indices(self._slopes.shape[1])
        terms = patterns.profiles.of(parameterisation.model, "trait_on")
        effect = ((terms - population.mean[:, None]) @ self._slopes.swapaxes(1, 2)).swapaxes(0, 1)
        explained = self._slopes @ population.covariance @ self._slopes.swapaxes(1, 2)
        squares = effect[..., d] * effect[..., e] - explained[:, d, e]  # [profile, class, pair]
        counted = set_the_scale(parameterisation, patterns)

        def weighted(x: Floats) -> Floats:
            members = expected_members(parameterisation, patterns, x) @ own  # [profile, class]
            shares = (members - members.sum(axis=1, keepdims=True) * population.share) / members.sum()
            members = members * counted[:, None]
            within = (members / (members.sum(axis=0) + 1e-300))[..., None]
            moments = ((within * values).reshape(len(weight), -1) for values in (effect, squares))
            return np.hstack([shares[:, : self.sizes[0]], *moments])

        slots = Membership.of(parameterisation, patterns.profiles).slots
        enter = np.eye(len(self.x))[parameterisation.constraints.filling(slots)]
        by_x = np.zeros((sum(self.sizes) + len(self.averages[0]), len(self.x)))
        if len(enter) and any(self.sizes):
            own_part = jacobian(lambda y: weighted(self.x + y @ enter).sum(axis=0), np.zeros(len(enter)))
            by_x[: len(own_part)] = own_part @ enter
        averages = np.broadcast_to(self.averages[1], (len(weight), len(self.averages[0])))
        return np.hstack([weighted(self.x) / weight[:, None], averages]), by_x

    def covariance(self, likelihood: Integrator, sample: EstimationData, of_x: Covariance) -> Floats:
        """[summary, the parameters and then the summaries]"""
        patterns, count = sample.patterns, len(self.x)
        if not any(self.sizes) and not len(self.averages[0]):
            return np.empty((0, count))
        influence, by_x = self.linearised(patterns)
        direct: Floats
        with_x: Floats
        if sample.data.design is None:  # given the covariates, the scores have mean 0
            direct, with_x = influence.T * patterns.profile_weight @ influence, np.zeros_like(by_x)
        else:
            assert of_x.inverse_information is not None
            values = np.hstack([likelihood.pattern_scores(self.x), influence[patterns.profile]])
            both = design_variance(sample, values[patterns.of_row])[count:]
            direct, with_x = both[:, count:], both[:, :count] @ of_x.inverse_information
        total = with_x + by_x @ of_x.matrix
        return np.hstack([total, direct + total @ by_x.T + by_x @ with_x.T])

    @cached_property
    def _slopes(self) -> Floats:
        """B[class, dimension, term], with no dimensions if the scale does not refer to the sample."""
        parameterisation = self.linking.parameterisation
        slopes = parameterisation.unpack(self.x).trait_slope[
            parameterisation.classes.ordered(self.linking.order)
        ]
        return slopes if self.linking.population.covariance.any() else slopes[:, :0]
