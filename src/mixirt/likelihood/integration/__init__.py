"""Integrating over the latent variables. The method follows from the model's structure.

| Latent variables | Integrator |
|---|---|
| up to two | `DenseIntegrator`: a product of axes |
| up to two correlated ones, and specific factors that share no item | `TwoTierIntegrator` |
| any others | `ImportanceIntegrator`: quasi-Monte Carlo importance sampling |
"""

from typing import Any

from mixirt.arrays import Floats
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.likelihood.integration.resolution import choose_quadrature
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Quadrature

__all__ = ["Quadrature", "choose_quadrature", "integrator", "integrator_class"]


def integrator(
    parameterisation: Parameterisation,
    patterns: Patterns,
    x: Floats,
    quadrature: Quadrature | None = None,
    workers: int | None = 1,
) -> Integrator:
    """One that is accurate near the parameters x, by `quadrature` or else by a rule chosen for them."""
    quadrature = quadrature or choose_quadrature(parameterisation, patterns, x)
    kind: Any = integrator_class(parameterisation, quadrature)
    built: Integrator = kind(parameterisation, patterns, quadrature, workers, *[x] * bool(quadrature.draws))
    return built


def integrator_class(parameterisation: Parameterisation, quadrature: Quadrature) -> type[Integrator]:
    # The other two are imported only when needed, as most models have one trait.
    if quadrature.draws:
        from mixirt.likelihood.integration.importance import ImportanceIntegrator

        return ImportanceIntegrator
    if len(parameterisation.latent.names) > 2:
        from mixirt.likelihood.integration.two_tier import TwoTierIntegrator

        return TwoTierIntegrator
    return DenseIntegrator
