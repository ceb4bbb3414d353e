"""A posterior's draws together with what follows from them, each part computed on first use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.bayes import accuracy, criteria, diagnostics, labels
from mixirt.bayes.chain import Trace
from mixirt.bayes.problems import problems_of
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import Quadrature, integrator
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.results.estimates import LABELS, density_at, density_table
from mixirt.results.linking import Linking, special_names
from mixirt.results.population import Population, set_the_scale
from mixirt.results.problems import Problem
from mixirt.results.record import Classification, Record

Stopped = Literal["fixed length", "diagnostics good", "cap", "separate modes", "divergences", "coarse grid"]


@dataclass(frozen=True)
class Run:
    """How the draws came about."""

    seed: int
    warmup: int  # iterations set aside, per chain
    step_sizes: tuple[float, ...]  # [chain]
    quadratures: tuple[Quadrature, ...]  # [chain]
    start_masses: tuple[float, ...]  # [chain]: roughly, the probability of the mode that it began in
    stopped: Stopped = "fixed length"

    def of_chains(self, which: list[int]) -> "Run":
        def some(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(values[k] for k in which)

        return Run(
            self.seed, self.warmup, some(self.step_sizes), some(self.quadratures), some(self.start_masses)
        )


class Draws(Record):
    noun, remedy = "posterior", "Sample again with mx.sample(saved.model, data)."

    def __init__(
        self,
        parameterisation: Parameterisation,
        trace: Trace,
        run: Run,
        sample: EstimationData | None,
        integrators: Sequence[tuple[Integrator, Floats]] = (),
    ) -> None:
        """`integrators` are the chains' own, each with the parameters at which it was placed."""
        super().__init__(parameterisation, sample)
        self.trace, self.run, self.integrators = trace, run, integrators
        self._pivot = int(trace.loglik.argmax())  # the draw that the others are aligned to

    @property
    def quadrature(self) -> Quadrature:
        return max(self.run.quadratures, key=len)

    def of_chains(self, which: list[int]) -> "Draws":
        trace, run = self.trace.of_chains(which), self.run.of_chains(which)
        return Draws(self.parameterisation, trace, run, self.sample, [self.integrators[k] for k in which])

    @cached_property
    def xs(self) -> Floats:
        """[draw, parameter], the chains end to end, with each specific factor turned one way."""
        xs = self.trace.x.reshape(-1, self.n_params)
        turned = self.parameterisation.with_positive_specific_factors
        return turned(xs, turned(xs[self._pivot]))

    @cached_property
    def _class_orders(self) -> Ints:
        return labels.class_orders(self.parameterisation, self.xs, self._pivot)

    @cached_property
    def class_order(self) -> list[int]:
        """The aligned classes by their mean shares of the sample, which covariates and groups bear on."""
        if self.model.classes == 1 or not (self.model.groups or self.model.covariates):
            return list(range(self.parameterisation.n_classes))
        plain = Linking.plain(self.parameterisation)
        by_number = pd.DataFrame([self.estimate_table.shares(plain, x) for x in self.xs])
        shares = by_number.loc[:, 1 : len(plain.order)].to_numpy()  # [draw, regular class]
        mean = np.take_along_axis(shares, self._class_orders, axis=1).mean(axis=0)
        return [int(k) for k in np.argsort(-mean, kind="stable")]

    def order(self, index: int) -> tuple[int, ...]:
        return tuple(self._class_orders[index, self.class_order].tolist())

    @cached_property
    def population(self) -> Population:
        """One serves every draw, as the estimate's does in a fit. It is averaged over some of them."""
        parameterisation, patterns = self.parameterisation, self.sample.patterns
        ordered, counted = parameterisation.classes.ordered, set_the_scale(parameterisation, patterns)
        at_pivot, *others = (
            Population.of(parameterisation, patterns, self.xs[k], ordered(self.order(k)), counted)
            for k in (self._pivot, *self.thinned(50))
        )
        return replace(
            at_pivot,
            share=np.mean([other.share for other in others], axis=0),
            mean=np.mean([other.mean for other in others], axis=0),
            covariance=np.mean([other.covariance for other in others], axis=0),
        )

    @cached_property
    def linking(self) -> Linking:
        """That of the pivot. Every draw's exploratory factors are rotated to match its own."""
        unrotated = Linking(self.parameterisation, self.order(self._pivot), self.population)
        return unrotated.rotated_at(self.xs[self._pivot])

    @cached_property
    def _linkings(self) -> dict[tuple[int, ...], Linking]:
        orders = {self.order(index) for index in range(len(self.xs))}
        return {order: replace(self.linking, order=order) for order in orders}

    def draw(self, index: int) -> tuple[Linking, Floats]:
        return self._linkings[self.order(index)], self.xs[index]

    def affordable(self, count: int) -> int:
        """A number of draws to integrate at: fewer where there are more than two latent variables."""
        return count // 4 if len(self.parameterisation.latent.names) > 2 else count

    def thinned(self, most: int) -> Ints:
        """The indices of up to `most` draws, evenly spaced."""
        count = min(most, len(self.xs))
        return np.arange(count) * len(self.xs) // count

    def draws(self, most: int) -> Iterator[tuple[Linking, Floats]]:
        return map(self.draw, self.thinned(most).tolist())

    @cached_property
    def labels(self) -> pd.DataFrame:
        return self.estimate_table.labels(*self.draw(self._pivot))

    @cached_property
    def averages(self) -> Floats:
        """The `values` that are averages over the sample. A loaded posterior comes with them."""
        return self.values[..., self.labels["is_average"].to_numpy()]

    @cached_property
    def values(self) -> Floats:
        """[chain, draw, reported number], aligned and on the reported scale."""
        table, unpack = self.estimate_table, self.parameterisation.unpack
        rows = [
            table.values(linking, x, linking.report(unpack(x))) for linking, x in self.draws(len(self.xs))
        ]
        values = np.reshape(rows, (*self.trace.loglik.shape, -1))
        if not self.has_sample:
            values[..., self.labels["is_average"].to_numpy()] = self.averages
        return values

    @cached_property
    def watched_names(self) -> list[str]:
        """As in 'class 2: q7: difficulty'."""
        special, factors = special_names(self.parameterisation), self.parameterisation.latent.factors

        def name(table: str, number: int, item: str, parameter: str, factor: str) -> str:
            if table == "effects":
                item, parameter = "", f"{item} on {parameter}"
            elif table in ("correlations", "zero_odds"):
                item, parameter = "", f"{parameter} of {factor} and {item}"
            elif factor and (factor,) != factors:
                parameter += f" ({factor})"
            if table == "groups" and item:
                item = f"group {item}"
            owner = f"{special[number]} class" if number in special else f"class {number}"
            return ": ".join(filter(None, [owner, item, parameter]))

        return [*(name(*row) for row in self.labels[LABELS].to_numpy()), "loglik", "conditional deviance"]

    @cached_property
    def means(self) -> pd.DataFrame:
        """The estimates without their diagnostics, which cost more."""
        values = self.values.reshape(len(self.xs), -1)
        free = diagnostics.varies(self.values)
        mean = np.where(free, values.mean(axis=0), values[0])
        lower, upper = np.where(free, np.quantile(values, [0.025, 0.975], axis=0), mean)
        return self.labels[LABELS].assign(
            estimate=mean, se=free * values.std(axis=0, ddof=1), lower=lower, upper=upper
        )

    @cached_property
    def watched(self) -> Floats:
        """`values`, then the log-likelihood and the conditional deviance."""
        return np.dstack([self.values, self.trace.loglik, self.trace.conditional_deviance])

    @cached_property
    def mixing(self) -> pd.DataFrame:
        return diagnostics.mixing(self.watched).assign(name=self.watched_names)

    @property
    def diagnostics(self) -> dict[str, float]:
        return {
            "r_hat": float(self.mixing["r_hat"].max()),
            "ess": float(self.mixing["ess"].min()),
            "ess_tail": float(self.mixing["ess_tail"].min()),
            "divergences": int(self.trace.divergent.sum()),
        }

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return self.means.join(self.mixing.drop(columns="name"))

    @cached_property
    def shares(self) -> dict[int, float]:
        """By class number."""
        table = self.means[self.means["table"] == "classes"]
        return dict(zip(table["class"].tolist(), table["estimate"].tolist(), strict=True))

    @cached_property
    def chains(self) -> pd.DataFrame:
        trace = self.trace
        columns: dict[str, Any] = {
            "chain": np.arange(1, len(trace.x) + 1),
            "mode": diagnostics.modes_of_chains(self.watched),
            "start_mass": self.run.start_masses,
            "loglik": trace.loglik.mean(axis=1),
            "conditional_deviance": trace.conditional_deviance.mean(axis=1),
            "divergences": trace.divergent.sum(axis=1),
            "step_size": self.run.step_sizes,
            "steps_per_draw": trace.steps.mean(axis=1),
        }
        return pd.DataFrame(columns)

    @cached_property
    def quadrature_error(self) -> float:
        some = self.trace.x[:, :: accuracy.stride(self.trace.x.shape[1])]
        return max(
            accuracy.quadrature_error(*own, xs) for own, xs in zip(self.integrators, some, strict=True)
        )

    @cached_property
    def problems(self) -> list[Problem]:
        sizes = {k: self.shares[k] * self.n for k in range(1, self.parameterisation.n_classes + 1)}
        tolerance = accuracy.tolerance(self.quadrature, self.n_params)
        return list(problems_of(self.mixing, self.chains, self.quadrature_error, tolerance, sizes))

    @cached_property
    def conditional(self) -> dict[str, float]:
        series = self.trace.conditional_deviance
        error = diagnostics.monte_carlo_error(series)
        return criteria.conditional_criteria(self.parameterisation, self.n, float(series.mean()), error)

    def _integrated(self, patterns: Patterns, most: int) -> Iterator[tuple[int, Integrator, Floats]]:
        """Some draws as they were sampled, each with its index and an integrator placed as its chain's was.

        The rule is finer than the chains', as a criterion feels an error that is the same at every draw.
        """

        @cache
        def placed(chain: int) -> Integrator:
            _, centre = self.integrators[chain]
            return integrator(self.parameterisation, patterns, centre, self.quadrature.finer())

        for index in self.thinned(most).tolist():
            chain, draw = divmod(index, self.trace.x.shape[1])
            yield index, placed(chain), self.trace.x[chain, draw]

    def pattern_logliks(self, patterns: Patterns, most: int) -> Floats:
        """[draw, pattern]"""
        return np.array(
            [likelihood.pattern_logliks(x) for _, likelihood, x in self._integrated(patterns, most)]
        )

    @cached_property
    def pointwise(self) -> criteria.Pointwise:
        ess = float(diagnostics.array_stats().ess(self.trace.loglik, method="mean"))
        return criteria.Pointwise.of(
            self.sample.patterns, partial(self.pattern_logliks, most=self.affordable(4000)), ess
        )

    @cached_property
    def criteria(self) -> dict[str, float]:
        weight = self.sample.patterns.weight
        return criteria.marginal_criteria(self.pointwise, weight, self.trace.loglik) | self.conditional

    @cached_property
    def classification(self) -> Classification:
        """From each person's class probabilities, averaged over draws."""
        patterns = self.sample.patterns
        total: Any = sum(
            likelihood.class_posteriors(x)[:, self.draw(index)[0].full_order]
            for index, likelihood, x in self._integrated(patterns, self.affordable(400))
        )
        numbers = Linking.plain(self.parameterisation).numbers
        return Classification.of(numbers, total / total.sum(axis=1)[:, None], patterns.weight)

    def density(self, theta: Floats | None = None) -> pd.DataFrame:
        """Each class's density of each factor, with a pointwise 95% band."""
        self._require_trait()
        count = self.parameterisation.n_factors
        drawn = [(linking, self.parameterisation.unpack(x)) for linking, x in self.draws(1000 // count)]
        reported = [linking.report(params) for linking, params in drawn]
        if theta is None:
            moments = [(self.population.means(own), self.population.sds(own)) for own in reported]
            mean, sd = np.median(moments, axis=0)[..., :count]
            theta = np.linspace((mean - 6 * sd).min(), (mean + 6 * sd).max(), 481)
        curves = np.array(
            [density_at(*draw, theta, own).ravel() for draw, own in zip(drawn, reported, strict=True)]
        )
        lower, upper = np.quantile(curves, [0.025, 0.975], axis=0)
        return density_table(
            self.parameterisation, theta, density=curves.mean(axis=0), lower=lower, upper=upper
        )
