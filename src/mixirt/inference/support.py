"""Expectations over a model's classes and latent variables, before and after a person's answers.

    E[f | case] = Σ over points m of weight[case, m] · tilt[m] · f[m] / Σ weight[case, m] · tilt[m]

A case is a covariate profile with its prior weights, or a pattern of answers with its posterior weights.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixirt.arrays import Floats, Ints, slices
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import Quadrature, integrator
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.likelihood.marginal import PosteriorPoints
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates, Patterns

_AT_ONCE = 2**19  # [profile, point] entries

# From spec[...] and theta[..., latent variable] to features[..., feature]
Features = Callable[[Ints, Floats], Floats]


class Support:
    """A model's points for some patterns, accurate near the parameters x."""

    def __init__(
        self, parameterisation: Parameterisation, patterns: Patterns, x: Floats, quadrature: Quadrature
    ) -> None:
        self.parameterisation, self.patterns, self.x = parameterisation, patterns, x
        self.integrator = integrator(parameterisation, patterns, x, quadrature)

    @cached_property
    def shared(self) -> DenseIntegrator:
        return self.integrator.on_support_points(self.x)

    def posteriors(self, x: Floats, with_specific: bool = True) -> Iterator[PosteriorPoints]:
        """A specific factor that comes as a mean and a variance at each point is drawn from that normal.

        Where those factors are not read, all patterns share their points, which spares most of the work.
        """
        rng = np.random.default_rng(0)
        for run in self.integrator.posterior_points(x):
            if run.variance is not None and not with_specific:
                run = run._replace(theta=run.theta[:1], variance=None)
            elif run.variance is not None:
                noise = np.sqrt(run.variance) * rng.standard_normal(run.theta.shape)
                run = run._replace(theta=run.theta + noise)
            yield run

    def priors(self, x: Floats) -> Iterator[PosteriorPoints]:
        """For the profiles, in runs that have the same points."""
        shared = self.shared
        with np.errstate(all="ignore"):
            priors = shared.evaluate(self.parameterisation.constraints.slots(x)).priors
        theta = shared.theta(priors.latent, shared.z)[None]
        for rows in slices(len(self.patterns.profiles), max(_AT_ONCE // len(shared.spec), 1)):
            weight = shared.weights.weights(priors, rows, len(shared.spec))
            yield PosteriorPoints(rows, weight, shared.spec[None], theta)


@dataclass(frozen=True)
class Expected:
    log_norm: float  # Σ over cases of their weight times log E[tilt]
    means: Floats  # [case, feature]
    totals: Floats  # [feature]: their weighted sum
    scatter: Floats  # [tilted feature, feature]: the weighted sum of the covariances within cases

    @classmethod
    def of(
        cls, runs: Iterable[PosteriorPoints], weight: Floats, features: Features, tilt: Floats | None = None
    ) -> "Expected":
        """With each point's weight multiplied by exp(tilt · the first features)."""
        tilt = np.empty(0) if tilt is None else tilt
        size, parts, log_norm = len(tilt), [], 0.0
        products, last_theta = np.zeros((size, 1)), None
        for rows, prob, spec, theta, _ in runs:
            if theta is not last_theta:
                values = features(np.broadcast_to(spec, theta.shape[:2]), theta)
                last_theta = theta
            if size:
                prob = prob * np.exp(np.clip(values[..., :size] @ tilt, -300, 300))
                total = prob.sum(axis=1)
                log_norm += float(weight[rows] @ np.log(total))
                prob /= total[:, None]
            flat = values.reshape(len(values) * prob.shape[1], values.shape[2])
            if len(values) == 1:
                parts.append(prob @ flat)
                counts = weight[rows] @ prob
            else:
                parts.append((prob[:, None] @ values)[:, 0])
                counts = (weight[rows, None] * prob).ravel()
            products = products + (flat[:, :size].T * counts) @ flat
        means = np.vstack(parts)
        return cls(log_norm, means, weight @ means, products - (means[:, :size].T * weight) @ means)


def class_states(parameterisation: Parameterisation) -> tuple[Ints, Ints]:
    """Each spec's state, and each state's first spec.

    A state is a reported class, split by the factors that its members lack. The states that lack none
    come first, so state k is reported class k for as long as there are classes.
    """
    keys = [(spec.reported, spec.lacks) for spec in parameterisation.specs]
    states = sorted(set(keys), key=lambda key: (bool(key[1]), key))
    return np.array([states.index(key) for key in keys]), np.array([keys.index(key) for key in states])


def standardised(parameterisation: Parameterisation, x: Floats) -> Features:
    """Gives z[..., regular reported class, dimension], which is 0 in other classes and in a zero state."""
    params, owners = parameterisation.unpack(x), parameterisation.owners
    size, reported = params.mean.shape[1], parameterisation.classes.reported[owners]
    mask = (
        np.eye(parameterisation.n_classes)[reported, :, None] * parameterisation.has_variable[:, None, :size]
    )
    mean, sd = params.mean[reported], params.sd[reported]
    return lambda spec, theta: mask[spec] * ((theta[..., :size] - mean[spec]) / sd[spec])[..., None, :]


def without_covariates(sample: EstimationData) -> Patterns:
    """The answers, as if everyone had average covariates and were in the first group."""
    given = sample.covariates
    centred = Covariates({option: 0 * terms for option, terms in given.terms.items()}, 0 * given.group)
    return Patterns.collapse(sample.codes, sample.schema.sizes, sample.weights[sample.rows], centred)
