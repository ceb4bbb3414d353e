"""Differential item functioning between known groups, by likelihood ratios (Thissen, Steinberg and Wainer).

    G² = 2 · (log L with the item free in each group that answered it - log L with the item alike)

Anchor items are alike in both fits. The degrees of freedom are the item's parameters times one less than
the number of those groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mixirt.analysis.lrt import LEVEL, LikelihoodRatio, asymptotic
from mixirt.arrays import Floats, Ints
from mixirt.checks.significance import holm
from mixirt.errors import ModelError, listing
from mixirt.estimation.effort import Effort
from mixirt.estimation.multistart import Search
from mixirt.model.items import LOCATION, SLOPE, TRAIT_KINDS
from mixirt.model.selectors import required
from mixirt.results.fitted import Fitted

Anchors = frozenset[str]


@dataclass
class ItemTests:
    """An anchor is alike in all groups, and every other item is free in each."""

    fitted: Fitted
    search: Search
    notices: list[str] = field(default_factory=list)
    _fits: dict[Anchors, Fitted] = field(default_factory=dict)

    def __post_init__(self) -> None:
        parameterisation = self.fitted.parameterisation
        if parameterisation.model.occasions:
            raise ModelError(
                "With occasions, an item's columns are tested together. Use invariance for that."
            )
        if not parameterisation.groups:
            raise ModelError("dif compares known groups. Fit a model with groups='COLUMN' first.")
        if not parameterisation.classes.are_groups:
            raise ModelError(
                "With latent classes, the groups have the same items within each class, so no item can be "
                "freed by group. For dif, fit the model with classes=1."
            )
        if not parameterisation.n_factors:
            raise ModelError("dif compares people at the same level of a trait, but trait='none' has none.")
        self.items = [item.name for item in parameterisation.items]
        patterns = self.fitted.sample.patterns
        answered = pd.DataFrame(patterns.codes >= 0, columns=self.items)
        self.seen = answered.groupby(patterns.profiles.group[patterns.profile]).any()  # [group, item]
        self.common = frozenset(self.seen.columns[self.seen.sum() > 1])
        free = [item.name for item in parameterisation.items if {SLOPE, *item.step_names} - set(item.fixed)]
        self.testable = [item for item in free if item in self.common]
        if not self.testable:
            raise ModelError("Every item is fixed or was answered in one group only, so none can be tested.")

    def table(self, selectors: Sequence[str]) -> pd.DataFrame:
        anchors = self._given(selectors) or self._purified()
        rows = [self._row(item, anchors) for item in self.items]
        table = pd.DataFrame(rows).reindex(columns=_COLUMNS)
        if untested := table["item"][table["p_value"].isna()].tolist():
            self.notices.append(
                f"There is no test of {listing(untested)}: an item must be free, be answered in two groups, "
                "leave anchors that link those groups, and give fits that converge."
            )
        return table.assign(p_holm=holm(table["p_value"].to_numpy(float))).astype({"df": "Int64"})

    def _given(self, selectors: Sequence[str]) -> Anchors:
        """Those named, or else those that the model shares if it does not share them all."""
        if selectors:
            return frozenset(
                item for selector in selectors for item in required(selector, self.items, "anchors")
            )
        specs = self.fitted.parameterisation.items
        shared = frozenset(item.name for item in specs if {SLOPE, LOCATION} <= item.shared)
        return shared if len(shared) < len(specs) else frozenset()

    def _purified(self) -> Anchors:
        """Free the items that differ most, one at a time: as anchors they would make sound items look bad."""
        anchors, fewest = self.common, (len(self.common) + 1) // 2
        while True:
            before, candidates = anchors, [item for item in self.testable if item in anchors]
            for item in sorted(candidates, key=lambda item: -self._excess(item, before)):
                test = self._test(item, anchors)
                if test is None or test.p_value > LEVEL / len(anchors.intersection(self.testable)):  # Holm
                    if anchors == before:
                        continue
                    break  # the ranking is stale
                if len(anchors) == fewest:
                    self.notices.append(
                        "Most of the items seem to differ, so the groups' common scale is in doubt. "
                        "The half that differ least serve as anchors; name others in `anchors`."
                    )
                    return anchors
                anchors -= {item}
            if anchors == before:
                return anchors

    def _excess(self, item: str, anchors: Anchors) -> float:
        """The likelihood ratio in SDs of its null distribution. It needs no information matrix."""
        if not (pair := self._pair(item, anchors)):
            return -np.inf
        df = pair[1].n_params - pair[0].n_params
        return float((2 * (pair[1].loglik - pair[0].loglik) - df) / np.sqrt(2 * df))

    def _test(self, item: str, anchors: Anchors) -> LikelihoodRatio | None:
        return asymptotic(*pair) if (pair := self._pair(item, anchors)) else None

    def _pair(self, item: str, anchors: Anchors) -> tuple[Fitted, Fitted] | None:
        """The fits with the item alike and with it free."""
        if item not in self.testable or not self._is_linked(item, anchors - {item}):
            return None
        base = self._fit(anchors, self.fitted)
        alike, free = self._fit(anchors | {item}, base), self._fit(anchors - {item}, base)
        return (alike, free) if alike.solution.converged and free.solution.converged else None

    def _is_linked(self, item: str, anchors: Anchors) -> bool:
        """Whether, on each of its factors, a chain of common anchors links the groups that answered it."""
        parameterisation = self.fitted.parameterisation
        for factor in parameterisation.items[self.items.index(item)].factors:
            own = [spec.name for spec in parameterisation.items_on(factor) if spec.name in anchors]
            links = self.seen[own].to_numpy(int)
            if len(set(connected_components(links @ links.T, directed=False)[1][self.seen[item]])) > 1:
                return False
        return True

    def _fit(self, anchors: Anchors, near: Fitted) -> Fitted:
        if anchors not in self._fits:
            kept = [entry for entry in self.fitted.model.shared if entry in TRAIT_KINDS]
            # Guessing rests on its prior, which a copy for each group would count again.
            kept += sorted(
                {extra.name for item in self.fitted.parameterisation.items for extra in item.family.extras}
            )
            tied = [item for item in self.items if item in anchors]
            parameterisation = self.search.parameterisation(self.fitted.model.replace(shared=kept + tied))
            start = [("the nearest fit", near.solution.params)]
            solution = self.search.maximise(parameterisation, [], Effort.exactly(1), start)
            self._fits[anchors] = Fitted(solution, self.fitted.sample, self.fitted.seed)
        return self._fits[anchors]

    def _row(self, item: str, anchors: Anchors) -> dict[str, Any]:
        row = {"item": item, "anchor": item in anchors}
        if not (pair := self._pair(item, anchors)):
            return row
        test, groups = asymptotic(*pair), np.flatnonzero(self.seen[item])
        gaps = _score_gaps(pair[1], self.items.index(item), groups)
        farthest = int(np.abs(gaps[1:]).argmax()) + 1
        row |= {name: getattr(test, name) for name in ("statistic", "df", "scaling", "p_value")}
        return row | {
            "group": self.fitted.parameterisation.groups[groups[farthest]],
            "score_difference": gaps[farthest],
        }


_COLUMNS = ["item", "anchor", "statistic", "df", "scaling", "p_value", "p_holm", "group", "score_difference"]


def _score_gaps(free: Fitted, position: int, groups: Ints) -> Floats:
    """For each of `groups`: its mean score on the item, less what the first one's curves would give it."""
    parameterisation, x, params = free.parameterisation, free.solution.x, free.solution.params.copy()
    for name, block in parameterisation.blocks.items():
        if block.by_class and "item" in block.axes:
            params[name][:, position] = params[name][groups[0], position]
    support = free.likelihood.on_support_points(x)
    own, as_first = support.e_step(x), support.e_step(parameterisation.pack(params))
    cells = parameterisation.first_cells[position] + np.arange(parameterisation.sizes[position])
    owner = parameterisation.owners[own.spec_of_point]  # [point]
    gap = parameterisation.category_scores(params)[cells] @ (own.tables.prob - as_first.tables.prob)[cells]
    counts = own.counts[cells, : len(owner)].sum(axis=0) * (owner == groups[:, None])  # [group, point]
    gaps: Floats = counts @ gap[: len(owner)] / counts.sum(axis=1)
    return gaps
