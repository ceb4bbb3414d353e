"""What the sum of any set of items says about a person, and about the sum of another set.

    P(sum, point) = prior[point] · P(sum | point)

The points stand for the calibration population. They come from the parameters alone, so a saved model serves.
A score is the posterior mean given the sum (Thissen, Pommerich, Billeaud & Williams, 1995).
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError, listing
from mixirt.likelihood.item_probabilities import probabilities_of
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.patterns import Covariates
from mixirt.likelihood.quadrature import Axis, product_nodes, scattered_nodes
from mixirt.results.fitted import Fitted
from mixirt.results.information import Draw
from mixirt.results.scores import class_probabilities, score_columns
from mixirt.results.sum_distribution import sum_distribution
from mixirt.scoring.t_scores import class_weights, with_t_scores

_SPACINGS = (), (0.02,), (0.1, 0.15)  # by the number of latent variables
_SCATTERED = 2**15  # points, for more latent variables than that


class ScoreTables:
    """Items are given by position."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.parameterisation = fitted, fitted.parameterisation
        self.draw = Draw(fitted.linking, fitted.solution.x)

    def table(self, items: Sequence[int]) -> pd.DataFrame:
        """A sum that needs a category that nobody chose gets the nearest other sum's values, and share 0."""
        parameterisation, coding = self.parameterisation, self.parameterisation.schema.coding
        score, joint = self.joint(items)
        values, has = self.outputs
        sums = np.array([joint @ (has * values**power) for power in range(3)])
        share = joint.sum(axis=1)
        by_spec = joint @ (self.spec[:, None] == np.arange(len(parameterisation.specs))) / share[:, None]
        classes = class_probabilities(self.fitted.linking, by_spec)
        table = pd.DataFrame(score_columns(parameterisation, sums, classes), score).drop(columns="class")
        offered = np.array([(min(own), max(own)) for own in map(coding.offered.get, coding.items) if own])
        lowest, highest = offered[list(items)].sum(axis=0)
        every = pd.RangeIndex(0, highest - lowest + 1, max(np.gcd.reduce(score), 1), name="score")
        table = with_t_scores(table.reindex(every, method="nearest"), [self.draw], self.fitted.shares)
        table = table.assign(share=pd.Series(share, score).reindex(every, fill_value=0.0))
        first = ["theta", "se", "t_score", *["raw_score"] * bool(lowest), "share"]
        shown = [name for name in table if name not in first and name not in classes]
        shown += [name for name in classes if len(parameterisation.specs) > 1 and classes[name].any()]
        return table.assign(raw_score=every + lowest)[first + shown].reset_index()

    def crosswalk(self, source: Sequence[int], target: Sequence[int]) -> pd.DataFrame:
        """`equivalent` is by equipercentile equating of the model's distributions (Kolen & Brennan, 2014)."""
        if both := [self.parameterisation.items[j].name for j in source if j in target]:
            raise ModelError(
                f"A crosswalk joins two instruments, but both hold {listing(both)}. To compare a short form "
                "with its full scale, read the T-scores in the score table of each."
            )
        table, other = self.table(source), self.table(target)
        share, step = table["share"].to_numpy(), other["score"].iloc[1]
        edges = np.append(0, other["share"].cumsum()), np.append(-0.5, other.index + 0.5) * step
        equivalent = np.interp(share.cumsum() - share / 2, *edges).clip(0, other["score"].max())
        (score, joint), (mean, variance) = self.joint(source), self.moments(target)
        expected, square = (joint @ own / joint.sum(axis=1) for own in (mean, variance + mean**2))
        found = {
            "equivalent": equivalent,
            "expected": np.interp(table["score"], score, expected),
            "expected_sd": np.interp(table["score"], score, np.sqrt(np.maximum(square - expected**2, 0))),
        }
        if "raw_score" in other:
            found |= {f"raw_{k}": found[k] + other["raw_score"].iloc[0] for k in ("equivalent", "expected")}
        return table.filter(regex="^(?!p_|share)").assign(**found)

    def joint(self, items: Sequence[int]) -> tuple[Ints, Floats]:
        """The possible sums, and P[sum, point]. A skipped item counts as its lowest answer."""
        parameterisation, items = self.parameterisation, list(items)
        every = np.split(parameterisation.category_scores(self.draw.params), parameterisation.first_cells[1:])
        stride = np.gcd.reduce(np.concatenate([every[j] for j in items]))
        rules = [
            ([items.index(j) for j in gated if j in items], [items.index(j) for j in stems])
            for gated, stems in parameterisation.schema.coding.skip_rules
            if set(stems) <= set(items) and set(gated) & set(items)
        ]
        prob = [self._probabilities(j)[np.argsort(every[j])] for j in items]
        joint = sum_distribution([np.sort(every[j]) // stride for j in items], prob, rules) * self.prior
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
        fixed, owner = (
            parameterisation.answer_slots[:, cells][self.spec].T,
            parameterisation.owners[self.spec],
        )
        own = probabilities_of(parameterisation, params, item, owner, self._points[2])
        return np.where(fixed >= 0, params.flat[fixed], own)

    @cached_property
    def _points(self) -> tuple[Ints, Floats, Floats]:
        """spec[point], prior[point], and theta[point, latent variable] on the scale of estimation."""
        parameterisation, shares, parts = self.parameterisation, self._spec_shares(), []
        none = np.ones(1), np.zeros((1, len(parameterisation.latent.names)))
        by_class = dict(self._class_points())
        for k, owner in enumerate(parameterisation.owners):
            weight, theta = by_class.get(owner, none)
            kept = weight * shares[k] > 1e-40
            parts.append((np.full(kept.sum(), k), shares[k] * weight[kept] / weight.sum(), theta[kept]))
        spec, prior, theta = map(np.concatenate, zip(*parts, strict=True))
        return spec, prior, theta

    def _class_points(self) -> Iterator[tuple[int, tuple[Floats, Floats]]]:
        """By regular class, weight[point] and theta. Beyond one variable, covariates count as normal."""
        parameterisation, linking = self.parameterisation, self.fitted.linking
        latent, population = parameterisation.latent, linking.population
        order = parameterisation.classes.ordered(linking.order)
        params, size = self.fitted.solution.params.of_classes(order), len(latent.names)
        means, explained, count = (
            population.means(params),
            population.explained(params),
            len(latent.dimensions),
        )
        total = size + count * bool(size > 1 and explained.any())
        for c, owner in enumerate(order * bool(size)):
            if total < len(_SPACINGS):
                reach = max(8 - total, *np.abs(latent.density.reach(params.shape[c], 1e-9)))
                nodes = product_nodes(tuple(Axis.spanning(h, -reach, reach) for h in _SPACINGS[total]))
            else:
                number = max(_SCATTERED >> (len(parameterisation.specs) - 1).bit_length() // 2, 4096)
                nodes = scattered_nodes(total, number, (1.3 if latent.density.size else 1.1,))
            weight, theta = (
                nodes.weight * latent.density.at(params.shape[c], nodes.z[0]),
                nodes.z[:size].T.copy(),
            )
            theta[:, :count] = means[c] + theta[:, :count] @ latent.root(params)[c].T
            if total > size:
                values, vectors = np.linalg.eigh(explained[c])
                theta[:, :count] += nodes.z[size:].T @ (vectors * np.sqrt(np.maximum(values, 0))).T
            elif size == 1:
                shift, share = population.shifts[c, 0]
                theta = (theta + shift * np.sqrt(explained[c, 0, 0])).reshape(-1, 1)
                weight = np.outer(weight, share).ravel()
            yield owner, (weight, theta)

    def _spec_shares(self) -> Floats:
        """[spec]. Each reported class has its share, which its specs divide as at the covariates' means."""
        parameterisation, linking, shares = self.parameterisation, self.fitted.linking, self.fitted.shares
        classes, count = parameterisation.classes, len(parameterisation.groups) or 1
        terms = {
            option: np.zeros((count, len(t.names))) for option, t in parameterisation.schema.terms.items()
        }
        at_means = (
            Membership(parameterisation, Covariates(terms, np.arange(count))).at(self.draw.x).sum(axis=0)
        )
        of_class = linking.population.share.reshape(-1, parameterisation.n_classes) + 1e-300
        of_class = (of_class / of_class.sum(axis=0) * class_weights(self.draw, shares)).ravel()
        owners = parameterisation.owners
        own = of_class[np.argsort(classes.ordered(linking.order))][owners]
        own = np.where(owners < 0, 1, own * at_means / np.bincount(owners + 1, at_means + 1e-300)[owners + 1])
        wanted = np.array([shares[number] for number in linking.numbers])
        member = parameterisation.to_reported
        return np.asarray(own * (member @ (wanted / (own @ member + 1e-300))))
