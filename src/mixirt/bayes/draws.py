"""A posterior's draws together with what follows from them, each part computed on first use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.bayes import criteria, diagnostics, labels
from mixirt.bayes.chain import Trace, grid_stride, quadrature_error
from mixirt.bayes.problems import problems_of
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Quadrature
from mixirt.results.estimates import EstimateTable, density_at
from mixirt.results.linking import Linking
from mixirt.results.problems import Problem
from mixirt.results.record import Classification, Record

_MOST_FOR_LOO, _MOST_FOR_CLASSES = 4000, 400  # draws

Stopped = Literal["fixed length", "diagnostics good", "cap", "separate modes", "divergences", "coarse grid"]


@dataclass(frozen=True)
class Run:
    """How the draws came about."""

    seed: int
    warmup: int  # iterations set aside, per chain
    step_sizes: tuple[float, ...]  # [chain]
    grids: tuple[Quadrature, ...]  # [chain]
    start_masses: tuple[float, ...]  # [chain]: roughly, the probability of the mode that it began in
    stopped: Stopped = "fixed length"

    def of_chains(self, which: list[int]) -> "Run":
        def some(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(values[k] for k in which)

        return Run(self.seed, self.warmup, some(self.step_sizes), some(self.grids), some(self.start_masses))


class Draws(Record):
    noun, remedy = "posterior", "Sample again with mx.sample(saved.model, data)."

    def __init__(
        self, parameterisation: Parameterisation, trace: Trace, run: Run, sample: EstimationData | None
    ) -> None:
        super().__init__(parameterisation, sample)
        self.trace, self.run = trace, run

    @property
    def quadrature(self) -> Quadrature:
        return max(self.run.grids, key=len)

    def of_chains(self, which: list[int]) -> "Draws":
        return Draws(
            self.parameterisation, self.trace.of_chains(which), self.run.of_chains(which), self.sample
        )

    @cached_property
    def xs(self) -> Floats:
        """[draw, parameter], the chains end to end."""
        xs = self.trace.x.reshape(-1, self.n_params)
        return labels.with_loadings_one_way(self.parameterisation, xs, int(self.trace.loglik.argmax()))

    @cached_property
    def orders(self) -> Ints:
        return labels.class_orders(self.parameterisation, self.xs, int(self.trace.loglik.argmax()))

    def draw(self, index: int) -> tuple[Linking, Floats]:
        return Linking(self.parameterisation, tuple(self.orders[index].tolist())), self.xs[index]

    def spread(self, most: int) -> Ints:
        """The indices of up to `most` draws, evenly spaced."""
        count = min(most, len(self.xs))
        return np.arange(count) * len(self.xs) // count

    def draws(self, most: int) -> Iterator[tuple[Linking, Floats]]:
        return map(self.draw, self.spread(most).tolist())

    @cached_property
    def labels(self) -> pd.DataFrame:
        return EstimateTable(self.draw(0)[0], self.sample.patterns).labels.drop(columns="link")

    @cached_property
    def values(self) -> Floats:
        """[chain, draw, reported number], aligned and on the reported scale."""
        estimate_table = cache(lambda scale: EstimateTable(scale, self.sample.patterns))
        rows = [
            estimate_table(s).values(x, s.report(self.parameterisation.unpack(x)))
            for s, x in self.draws(len(self.xs))
        ]
        return np.reshape(rows, (*self.trace.loglik.shape, -1))

    @cached_property
    def watched_names(self) -> list[str]:
        """As in 'class 2: q7: difficulty'."""
        special = {0: "zero class", self.parameterisation.n_classes + 1: "ceiling class"}
        return [
            ": ".join(filter(None, [special.get(number, f"class {number}"), item, parameter]))
            if table != "effects"
            else f"{special.get(number, f'class {number}')}: {item} on {parameter}"
            for table, number, item, parameter in self.labels.itertuples(index=False)
        ] + ["loglik", "conditional deviance"]

    @cached_property
    def means(self) -> pd.DataFrame:
        """The estimates without their diagnostics, which cost more."""
        values = self.values.reshape(len(self.xs), -1)
        free = diagnostics.varies(self.values)
        mean = np.where(free, values.mean(axis=0), values[0])
        lower, upper = np.where(free, np.quantile(values, [0.025, 0.975], axis=0), mean)
        return self.labels.assign(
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
        every = grid_stride(self.trace.x.shape[1])
        return max(
            quadrature_error(Integrator(self.parameterisation, self.sample.patterns, quadrature), xs[::every])
            for quadrature, xs in zip(self.run.grids, self.trace.x, strict=True)
        )

    @cached_property
    def problems(self) -> list[Problem]:
        people = {
            k: share * self.n for k, share in self.shares.items() if 1 <= k <= self.parameterisation.n_classes
        }
        return list(problems_of(self.mixing, self.chains, self.quadrature_error, people))

    @cached_property
    def conditional(self) -> dict[str, float]:
        series = self.trace.conditional_deviance
        error = diagnostics.monte_carlo_error(series)
        return criteria.conditional_criteria(self.parameterisation, self.n, float(series.mean()), error)

    @cached_property
    def likelihood(self) -> Integrator:
        """On a finer grid than the chains': a criterion feels an error that is the same at every draw."""
        return Integrator(self.parameterisation, self.sample.patterns, self.quadrature.finer())

    @cached_property
    def pointwise(self) -> criteria.Pointwise:
        xs = self.xs[self.spread(_MOST_FOR_LOO)]
        ess = float(diagnostics.array_stats().ess(self.trace.loglik, method="mean"))
        return criteria.Pointwise.of(self.likelihood, xs, min(max(ess / len(xs), 0.2), 1))

    @cached_property
    def criteria(self) -> dict[str, float]:
        weight = self.sample.patterns.weight
        return criteria.marginal_criteria(self.pointwise, weight, self.trace.loglik) | self.conditional

    @cached_property
    def classification(self) -> Classification:
        """From each person's class probabilities, averaged over draws."""
        draws = self.draws(_MOST_FOR_CLASSES)
        total = reduce(np.add, (self.likelihood.class_posteriors(x)[:, s.full_order] for s, x in draws))
        probability = total / total.sum(axis=1)[:, None]
        return Classification.of(
            Linking.unsorted(self.parameterisation), probability, self.sample.patterns.weight
        )

    def density(self, theta: Floats | None = None) -> pd.DataFrame:
        """Each class's trait density with a pointwise 95% band."""
        drawn = [(scale, scale.report(self.parameterisation.unpack(x))) for scale, x in self.draws(1000)]
        if theta is None:
            mean, sd = np.median([(params.mean, np.abs(params.sd)) for _, params in drawn], axis=0)
            theta = np.linspace((mean - 6 * sd).min(), (mean + 6 * sd).max(), 481)
        curves = np.array([density_at(scale, params, theta).ravel() for scale, params in drawn])
        lower, upper = np.quantile(curves, [0.025, 0.975], axis=0)
        count = self.parameterisation.n_classes
        places = {"class": np.repeat(np.arange(1, count + 1), len(theta)), "theta": np.tile(theta, count)}
        return pd.DataFrame(places).assign(density=curves.mean(axis=0), lower=lower, upper=upper)
