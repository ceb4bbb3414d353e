"""Standard errors and intervals for anything computed from a fit, by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, stdtrit

from mixirt.arrays import Bools, Floats
from mixirt.estimation.covariance import NULL_BELOW, Covariance, jacobian, quick_jacobian
from mixirt.model import Parameters
from mixirt.results.linking import Linking, median

Quantity = Callable[[Floats, Parameters], Floats]  # of x, and of the parameters on the reported scale


@dataclass(frozen=True)
class DeltaEstimates:
    """Estimates and their errors."""

    estimate: Floats
    root: Floats  # [estimate, k]: root @ root.T is the covariance
    unknown: Bools  # it depends on a direction in which the data say next to nothing
    gradient: Floats  # [estimate, parameter]
    unit: Floats | float = 1.0  # the size of a natural change in each

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T

    @property
    def se(self) -> Floats:
        se = np.linalg.norm(self.root, axis=1)
        constant = se < 2e-8 * self.unit  # but for rounding
        return np.where(self.unknown, np.nan, np.where(constant, 0, se))


@dataclass(frozen=True)
class DeltaMethod:
    scale: Linking
    x: Floats
    uncertainty: Covariance

    def of(self, quantity: Quantity, unit: Floats | float = 1.0) -> DeltaEstimates:
        size, parameterisation = len(self.x), self.scale.parameterisation
        lines = self._median_lines

        def linearised(extended: Floats) -> Floats:
            x, leftover = extended[:size], extended[size:].reshape(len(lines), parameterisation.n_classes)

            def pool(stage: int, evidence: Floats) -> Floats:
                position = list(lines).index(stage)
                constant, weights, residual_sd = lines[stage]
                pooled: Floats = (
                    constant + (weights * evidence).sum(axis=1) + residual_sd * leftover[position]
                )
                return pooled

            return quantity(x, self.scale.report(parameterisation.unpack(x), pool))

        derivative = quick_jacobian(
            linearised, np.pad(self.x, (0, len(lines) * parameterisation.n_classes)), 1e-6
        )
        root = np.hstack([derivative[:, :size] @ self._root, derivative[:, size:]])
        unseen = ((derivative[:, :size] @ self.uncertainty.null_space.T) ** 2).sum(axis=1) / NULL_BELOW
        estimate = quantity(self.x, self.scale.report(parameterisation.unpack(self.x)))
        unknown = unseen > (root**2).sum(axis=1) + 1e-12 * unit**2
        return DeltaEstimates(estimate, root, unknown, derivative[:, :size], unit)

    def interval(self, estimate: Floats, se: Floats, link: object = "identity") -> tuple[Floats, Floats]:
        """95%, symmetric on the scale of `link`: 'identity', 'log' or 'logit', for all or for each."""
        margin = stdtrit(min(self.uncertainty.degrees_of_freedom, 1e12), 0.975) * se
        with np.errstate(all="ignore"):
            sides = np.array([-margin, margin])
            bounds = np.select(
                [margin == 0, np.asarray(link) == "log", np.asarray(link) == "logit"],
                [
                    estimate + sides,
                    estimate * np.exp(np.minimum(sides / estimate, 300)),
                    expit(logit(estimate) + sides / (estimate * (1 - estimate))),
                ],
                estimate + sides,
            )
        return bounds[0], bounds[1]

    @cached_property
    def _root(self) -> Floats:
        values, vectors = np.linalg.eigh(self.uncertainty.covariance)
        root: Floats = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        return root

    @cached_property
    def _median_lines(self) -> dict[int, tuple[Floats, Floats, Floats]]:
        """Per stage of linking: the constant, item weights and residual SD of the line that stands for it.

        A median's own derivative rests on one item, and would charge every estimate with that item's whole
        error. The best linear stand-in weighs each item by its chance of being the median (Stein's lemma).
        """
        if not self.scale.is_linked_by_medians:
            return {}
        seen: dict[int, Floats] = {}

        def note(stage: int, evidence: Floats) -> Floats:
            seen[stage] = evidence
            return median(stage, evidence)

        def evidence_at(x: Floats) -> Floats:
            self.scale.link(self.scale.parameterisation.unpack(x), note)
            return np.hstack(list(seen.values())).ravel()

        noise = np.random.default_rng(0).standard_normal((len(self.x), 4000))
        errors = (jacobian(evidence_at, self.x) @ self._root @ noise).reshape(len(self.scale.order), -1, 4000)
        evidence_at(self.x)
        lines, start = {}, 0
        for stage, evidence in seen.items():
            count = evidence.shape[1]
            draws, start = evidence[..., None] + errors[:, start : start + count], start + count
            middle = np.argsort(draws, axis=1)[:, [(count - 1) // 2, count // 2]]
            weights = np.array([np.bincount(ranks.ravel(), minlength=count) / ranks.size for ranks in middle])
            residual = np.median(draws, axis=1) - (weights[..., None] * draws).sum(axis=1)
            lines[stage] = (
                median(stage, evidence) - (weights * evidence).sum(axis=1),
                weights,
                residual.std(axis=1),
            )
        return lines
