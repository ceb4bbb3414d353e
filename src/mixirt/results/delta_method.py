"""Standard errors and intervals for anything computed from a fit, by the delta method.

For estimates g(x) with Jacobian G, the covariance is G·V·Gᵀ, where V is that of the free parameters x,
together with any summaries of the sample's covariates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit, stdtrit

from mixirt.arrays import Floats
from mixirt.estimation.covariance import NULL_BELOW, Covariance, jacobian
from mixirt.model import Parameters
from mixirt.results.linking import Linking, median
from mixirt.results.population_error import Summaries

Quantity = Callable[[Linking, Floats, Parameters], Floats]  # the last is x on the reported scale

_STEP = 1e-6
_DRAWS = 4000  # of the items' evidence, to see which item gives a median


@dataclass(frozen=True)
class DeltaEstimates:
    estimate: Floats  # [estimate]
    gradient: Floats  # [estimate, parameter]
    by_summary: Floats  # [estimate, summary]
    linking_error: Floats  # [estimate, k]: a root of the covariance that linking by medians adds
    method: "DeltaMethod"
    unit: Floats | float = 1.0  # the size of a natural change in each

    @property
    def covariance(self) -> Floats:
        both = np.hstack([self.gradient, self.by_summary])
        sampling: Floats = both @ self.method.joint_covariance @ both.T
        return sampling + self.linking_error @ self.linking_error.T

    @cached_property
    def se(self) -> Floats:
        """NaN for an estimate that depends on a direction in which the data say next to nothing."""
        both, joint = np.hstack([self.gradient, self.by_summary]), self.method.joint_covariance
        # The averages' part is added apart, so that a saved fit, which lacks it, has the same last digits.
        own, averages = np.hsplit(both, [k := len(self.method.x) + sum(self.method.summaries.sizes)])
        variance = np.vecdot(own @ joint[:k, :k], own)
        variance += np.vecdot(2 * own @ joint[:k, k:] + averages @ joint[k:, k:], averages)
        variance = np.maximum(variance, 0) + (self.linking_error**2).sum(axis=1)
        in_null_space = ((self.gradient @ self.method.covariance.null_space.T) ** 2).sum(axis=1) / NULL_BELOW
        is_undetermined = in_null_space > variance + 1e-12 * self.unit**2
        is_constant = variance < (2e-8 * self.unit) ** 2  # but for rounding
        return np.select([is_undetermined, is_constant], [np.nan, 0], np.sqrt(variance))


@dataclass(frozen=True)
class DeltaMethod:
    summaries: Summaries
    covariance: Covariance
    summary_covariance: Floats  # [summary, the parameters and then the summaries]

    @classmethod
    def of_stored(cls, linking: Linking, x: Floats, covariance: Covariance, stored: list[float]) -> Self:
        """Without a `stored` covariance of the summaries, they are taken as known."""
        summaries = Summaries(linking, x)
        shape = sum(summaries.sizes), len(x) + sum(summaries.sizes)
        return cls(summaries, covariance, np.reshape(stored, shape) if stored else np.zeros(shape))

    @property
    def linking(self) -> Linking:
        return self.summaries.linking

    @property
    def x(self) -> Floats:
        return self.summaries.x

    @cached_property
    def joint_covariance(self) -> Floats:
        lower = self.summary_covariance
        return np.block([[self.covariance.matrix, lower[:, : len(self.x)].T], [lower]])

    def without_averages(self) -> "DeltaMethod":
        """For estimates that do not rest on the sample's average probabilities."""
        count = sum(self.summaries.sizes)
        kept = self.summary_covariance[:count, : len(self.x) + count]
        return DeltaMethod(Summaries(self.linking, self.x), self.covariance, kept)

    def of(self, quantity: Quantity, unit: Floats | float = 1.0, items: Sequence[str] = ()) -> DeltaEstimates:
        """`items` may name for each estimate the only item whose own parameters enter it, or ''."""
        parameterisation, lines = self.linking.parameterisation, self._median_lines
        size, end = len(self.x), len(self.joint_covariance)

        def linearised(extended: Floats) -> Floats:
            x, linking = extended[:size], self.summaries.moved(extended[size:end])
            residuals = extended[end:].reshape(len(lines), len(parameterisation.classes))

            def pool(stage: int, evidence: Floats) -> Floats:
                constant, weights, residual_sd = lines[stage]
                pooled: Floats = constant + (weights * evidence).sum(axis=1)
                pooled += residual_sd * residuals[list(lines).index(stage)]
                return pooled

            return quantity(linking, x, linking.report(parameterisation.unpack(x), pool))

        point = np.pad(self.x, (0, end - size + len(lines) * len(parameterisation.classes)))
        here, direction_of = linearised(point), np.arange(len(point))
        enters = np.True_  # [estimate, coordinate of the point]
        if len(items) and not self.linking.depends_on_items:
            # One difference then serves the first parameter of every item, one the second, and so on.
            owners = [parameter.item or "" for parameter in parameterisation.constraints.parameters]
            is_common = np.pad(np.equal(owners, ""), (0, end - size), constant_values=True)
            position = np.pad(parameterisation.constraints.sets[1], (0, end - size))
            codes = np.unique([*owners, *[""] * (end - size), *items], return_inverse=True)[1]
            direction_of = np.unique(np.where(is_common, -1 - direction_of, position), return_inverse=True)[1]
            enters = is_common | (codes[end:, None] == codes[:end])
        moved = [linearised(point + _STEP * (direction_of == k)) for k in range(direction_of.max() + 1)]
        derivative = (np.array(moved) - here).T[:, direction_of] / _STEP * enters
        if lines:
            here = quantity(self.linking, self.x, self.linking.report(parameterisation.unpack(self.x)))
        return DeltaEstimates(
            here, derivative[:, :size], derivative[:, size:end], derivative[:, end:], self, unit
        )

    @np.errstate(all="ignore")
    def interval(self, estimate: Floats, se: Floats, link: object = "identity") -> tuple[Floats, Floats]:
        """95%, symmetric on the scale of each `link`: 'identity', 'log', 'logit' or 'tanh'."""
        margin, links = stdtrit(min(self.covariance.degrees_of_freedom, 1e12), 0.975) * se, np.asarray(link)
        sides = np.array([-margin, margin])
        bounds = np.select(
            [margin == 0, links == "log", links == "logit", links == "tanh"],
            [
                estimate + sides,
                estimate * np.exp(np.minimum(sides / estimate, 300)),
                expit(logit(estimate) + sides / (estimate * (1 - estimate))),
                np.tanh(np.arctanh(estimate) + sides / (1 - estimate**2)),
            ],
            estimate + sides,
        )
        return bounds[0], bounds[1]

    @cached_property
    def _median_lines(self) -> dict[int, tuple[Floats, Floats, Floats]]:
        """Per stage of linking: the constant, item weights and residual SD of the line that stands for it.

        A median's own derivative rests on one item, and would charge every estimate with that item's whole
        error. The best linear stand-in weighs each item by its chance of being the median (Stein's lemma).
        """
        if not self.linking.uses_medians:
            return {}
        seen: dict[int, Floats] = {}

        def note(stage: int, evidence: Floats) -> Floats:
            seen[stage] = evidence
            return median(stage, evidence)

        def evidence_at(x: Floats) -> Floats:
            self.linking.report(self.linking.parameterisation.unpack(x), note)
            return np.hstack(list(seen.values())).ravel()

        values, vectors = np.linalg.eigh(self.covariance.matrix)
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        noise = np.random.default_rng(0).standard_normal((len(self.x), _DRAWS))
        errors = jacobian(evidence_at, self.x) @ root @ noise
        errors = errors.reshape(len(self.linking.population.share), -1, _DRAWS)  # [class, evidence, draw]
        evidence_at(self.x)  # leaves the evidence at x itself in `seen`
        lines, start = {}, 0
        for stage, evidence in seen.items():
            count = evidence.shape[1]
            draws, start = evidence[..., None] + errors[:, start : start + count], start + count
            middle = np.argsort(draws, axis=1)[:, [(count - 1) // 2, count // 2]]
            weights = np.array([np.bincount(ranks.ravel(), minlength=count) / ranks.size for ranks in middle])
            residual = np.median(draws, axis=1) - (weights[..., None] * draws).sum(axis=1)
            constant = median(stage, evidence) - (weights * evidence).sum(axis=1)
            lines[stage] = constant, weights, residual.std(axis=1)
        return lines
