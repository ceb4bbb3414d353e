"""The calibration population as weighted points, and the distribution of any sum score over them.

    P(sum, point) = prior[point] · P(sum | point)

The points come from the parameters and a summary of the covariates, so a saved model serves. Given the
sample's patterns, they follow its own covariates instead.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.item_probabilities import probabilities_of
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Axis, product_nodes, scattered_nodes
from mixirt.results.fitted import Fitted
from mixirt.results.information import Draw
from mixirt.results.population import Population, average_profiles, expected_members
from mixirt.results.scores import class_probabilities, score_columns
from mixirt.results.sum_distribution import sum_distribution

_LONE_SPACING, _PAIR_SPACINGS = 0.02, (0.1, 0.15)  # for one latent variable, and for two
_SCATTERED = 2**15  # points, for more latent variables than that


class PopulationPoints:
    """Items are given by position. The population is the reported scale's, or else that of `patterns`."""

    def __init__(self, fitted: Fitted, patterns: Patterns | None = None) -> None:
        self.fitted, self.parameterisation, self._patterns = fitted, fitted.parameterisation, patterns
        self.draw = Draw(fitted.linking, fitted.solution.x)
        self._order = self.parameterisation.classes.ordered(fitted.linking.order)  # of the regular classes
        self._population = fitted.linking.population
        if patterns:
            self._population = Population.of_sample(self.parameterisation, patterns, self.draw.x, self._order)

    def by_score(self, items: Sequence[int]) -> pd.DataFrame:
        """Indexed by each possible sum: the columns of `fit.score` but for `class`, and the sum's `share`."""
        score, joint = self.joint(items)
        values, has = self.outputs
        sums, share = np.array([joint @ (has * values**power) for power in range(3)]), joint.sum(axis=1)
        by_spec = joint @ (self.spec[:, None] == np.arange(len(self.parameterisation.specs)))
        classes = class_probabilities(self.fitted.linking, by_spec / share[:, None])
        columns = score_columns(self.parameterisation, sums, classes)
        return pd.DataFrame(columns, pd.Index(score, name="score")).drop(columns="class").assign(share=share)

    def joint(self, items: Sequence[int]) -> tuple[Ints, Floats]:
        """The possible sums, and P[sum, point]. A skipped item counts as its lowest answer."""
        parameterisation, items = self.parameterisation, list(items)
        every = parameterisation.by_item(parameterisation.category_scores(self.draw.params))
        stride = np.gcd.reduce(np.concatenate([every[j] for j in items]))
        rules = [
            ([items.index(j) for j in gated if j in items], [items.index(j) for j in stems])
            for gated, stems in parameterisation.schema.coding.skip_rules
            if set(stems) <= set(items) and set(gated) & set(items)
        ]
        prob = [self._probabilities(j) for j in items]
        joint = sum_distribution([every[j] // stride for j in items], prob, rules) * self.prior
        possible = np.flatnonzero(joint.sum(axis=1))
        return stride * possible, joint[possible]

    def moments(self, items: Sequence[int]) -> tuple[Floats, Floats]:
        """The sum's mean[point] and variance[point]."""
        score, joint = self.joint(items)
        mean, square = score ** np.array([[1], [2]]) @ joint / self.prior
        return mean, square - mean**2

    @property
    def spec(self) -> Ints:
        return self._points[0]

    @property
    def prior(self) -> Floats:
        return self._points[1]

    @cached_property
    def outputs(self) -> tuple[Floats, Floats]:
        """values[point, output] of `Linking.outputs`, and whether the point has each."""
        maps, has = (own[self.spec] for own in self.fitted.linking.outputs(self.fitted.solution.params))
        return np.vecdot(maps[..., :-1], self._points[2][:, None]) + maps[..., -1], 1.0 * has

    def _probabilities(self, item: int) -> Floats:
        """[category, point]"""
        parameterisation, params = self.parameterisation, self.fitted.solution.params
        cells = parameterisation.first_cells[item] + np.arange(parameterisation.sizes[item])
        fixed = parameterisation.answer_slots[:, cells][self.spec].T
        owner = parameterisation.owners[self.spec]
        own = probabilities_of(parameterisation, params, item, owner, self._points[2])
        return np.where(fixed >= 0, params.flat[fixed], own)

    @cached_property
    def _points(self) -> tuple[Ints, Floats, Floats]:
        """spec[point], prior[point], and theta[point, latent variable] on the scale of estimation."""
        parameterisation, parts = self.parameterisation, []
        none = np.ones(1), np.zeros((1, len(parameterisation.latent.names)))
        for k, (owner, share) in enumerate(zip(parameterisation.owners, self._spec_shares(), strict=True)):
            weight, theta = self._spec_points(k) if owner >= 0 and parameterisation.n_factors else none
            kept = weight * share > 1e-40
            parts.append((np.full(kept.sum(), k), share * weight[kept] / weight.sum(), theta[kept]))
        spec, prior, theta = map(np.concatenate, zip(*parts, strict=True))
        return spec, prior, theta

    def _spec_points(self, spec: int) -> tuple[Floats, Floats]:
        """weight[point] and theta[point, latent variable], for a spec that has latent variables."""
        latent, c = self.parameterisation.latent, self._order.index(self.parameterisation.owners[spec])
        params = self.fitted.solution.params.of_classes(self._order)
        size, count = len(latent.names), len(latent.dimensions)
        mean, explained = self._population.means(params)[c], self._population.explained(params)[c]
        shape, root = params.shape[c], latent.root(params)[c]
        extent = max(8 - size, *np.abs(latent.density.reach(shape, 1e-9)))
        if size == 1:  # a mixture of the density, shifted by each value of the covariates' effect
            standardised, share = self._population.shifts[c, 0]
            shifts = standardised * np.sqrt(explained[0, 0]) / root[0, 0]
            z = Axis.spanning(_LONE_SPACING, shifts.min() - extent, shifts.max() + extent).nodes
            return latent.density.at(shape, z[:, None] - shifts) @ share, mean + z[:, None] * root[0]
        further = (1 if self._patterns else count) if explained.any() else 0  # axes, for the covariates
        if size + further == 2:
            nodes = product_nodes(tuple(Axis.spanning(h, -extent, extent) for h in _PAIR_SPACINGS))
        else:
            number = max(_SCATTERED >> (len(self.parameterisation.specs) - 1).bit_length() // 2, 4096)
            nodes = scattered_nodes(size + further, number, (1.3 if latent.density.size else 1.1,))
        weight = nodes.weight * latent.density.at(shape, nodes.z[0])
        if further and self._patterns:
            order, quantile = np.argsort(nodes.z[size], kind="stable"), np.empty(len(nodes))
            quantile[order] = (weight[order].cumsum() - weight[order] / 2) / weight.sum()
            terms = self._profile_terms(self._patterns, spec, params.trait_slope[c], quantile.clip(max=1))
            mean = params.mean[c] + terms @ params.trait_slope[c].T
        elif further:  # a saved model holds only the covariance of the effects, so they count as normal
            values, vectors = np.linalg.eigh(explained)
            mean = mean + nodes.z[size:].T @ (vectors * np.sqrt(np.maximum(values, 0))).T
        theta = nodes.z[:size].T.copy()
        theta[:, :count] = mean + theta[:, :count] @ root.T
        return weight, theta

    def _profile_terms(self, patterns: Patterns, spec: int, slopes: Floats, uniform: Floats) -> Floats:
        """[point, term]: the covariates of the spec's members, at these quantiles of their total effect."""
        terms = patterns.profiles.of(self.parameterisation.model, "trait_on")
        order = np.argsort(terms @ slopes.sum(axis=0), kind="stable")
        below = np.cumsum(expected_members(self.parameterisation, patterns, self.draw.x)[order, spec])
        return np.asarray(terms[order[np.searchsorted(below, uniform * below[-1])]])

    def _spec_shares(self) -> Floats:
        """[spec]. Without patterns, a reported class's specs divide its share as at the covariates' means."""
        parameterisation, linking, patterns = self.parameterisation, self.fitted.linking, self._patterns
        if patterns:
            members = expected_members(parameterisation, patterns, self.draw.x)
            return np.asarray(members.sum(axis=0) / patterns.profile_weight.sum())
        membership = Membership(parameterisation, average_profiles(parameterisation))
        at_means = membership.at(self.draw.x).sum(axis=0)
        of_class = self._population.share.reshape(-1, parameterisation.n_classes) + 1e-300  # [group, class]
        of_class = (of_class / of_class.sum(axis=0) * self.fitted.regular_shares).ravel()
        owners = parameterisation.owners
        own = of_class[np.argsort(self._order)][owners]
        own = np.where(owners < 0, 1, own * at_means / np.bincount(owners + 1, at_means + 1e-300)[owners + 1])
        wanted = np.array([self.fitted.shares[number] for number in linking.numbers])
        member = parameterisation.to_reported
        return np.asarray(own * (member @ (wanted / (own @ member + 1e-300))))
