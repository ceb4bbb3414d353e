"""What the sum of any set of items says about a person, and about the sum of another set.

    E[θ | sum] = Σ θ · P(sum | point) · P(point) / Σ P(sum | point) · P(point)

A score is that posterior mean, over the support points (Thissen, Pommerich, Billeaud & Williams, 1995).
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.errors import ModelError, listing
from mixirt.results.population_points import PopulationPoints
from mixirt.scoring.t_scores import with_t_scores


class ScoreTables(PopulationPoints):
    """Items are given by position."""

    def table(self, items: Sequence[int]) -> pd.DataFrame:
        """A sum that needs a category that nobody chose gets the nearest other sum's values, and share 0."""
        table, coding = self.by_score(items), self.parameterisation.schema.coding
        offered = np.array([(min(own), max(own)) for own in coding.offered.values()])
        lowest, highest = offered[list(items)].sum(axis=0)
        every = pd.RangeIndex(0, highest - lowest + 1, max(np.gcd.reduce(table.index), 1), name="score")
        share = table["share"].reindex(every, fill_value=0.0)
        table = table.reindex(every, method="nearest").assign(share=share)
        table = with_t_scores(table, [self.draw], self.fitted.regular_shares)
        has_raw_score = lowest and not self._ranked_answers(items)
        first = ["theta", "se", "t_score", *(["raw_score"] if has_raw_score else []), "share"]
        classes = [name for name in table if str(name).startswith("p_")]
        shown = [name for name in table if name not in first + classes]
        shown += [name for name in classes if len(self.parameterisation.specs) > 1 and table[name].any()]
        return table.assign(raw_score=every + lowest)[first + shown].reset_index()

    def notices(self, items: Sequence[int]) -> Iterator[str]:
        """Where the sum of these items is not what a reader would take it for."""
        if ranked := self._ranked_answers(items):
            yield f"The sum gives these points to the nominal items' answers. {'; '.join(ranked)}."
        if opposed := self._opposed(items):
            yield (
                f"The slopes of {listing(opposed)} are negative, so in this sum they cancel the other items. "
                "An item worded the other way round belongs in `reverse`."
            )
        coding = self.parameterisation.schema.coding
        without_stems = {
            j for gated, stems in coding.skip_rules if not set(stems) <= set(items) for j in gated
        }
        if names := [coding.items[j] for j in items if j in without_stems]:
            yield f"This sum lacks a stem of {listing(names)}, so it is as if everyone were asked them."

    def rises_with(self, items: Sequence[int], values: Floats, counted: Floats | float = 1.0) -> bool:
        """Whether the items' sum correlates positively with values[point], over the points `counted`."""
        return bool(np.cov(self.moments(items)[0], values, aweights=self.prior * counted)[0, 1] >= 0)

    def _opposed(self, items: Sequence[int]) -> list[str]:
        """Those whose slope on a factor is negative, while others' is positive."""
        slopes, specs = self.draw.params.slope[0], self.parameterisation.items
        ordered = [j for j in items if specs[j].family.has_thresholds and len(specs[j].factors) == 1]
        rising = {specs[j].factors for j in ordered if slopes[j, specs[j].factors[0]] > 0}
        return [
            specs[j].name
            for j in ordered
            if specs[j].factors in rising and slopes[j, specs[j].factors[0]] < 0
        ]

    def _ranked_answers(self, items: Sequence[int]) -> list[str]:
        """The points for each answer, as in 'q1: A = 1, B = 0', where they do not follow the codes."""
        parameterisation, schema, ranked = self.parameterisation, self.parameterisation.schema, []
        points = parameterisation.by_item(parameterisation.category_scores(self.draw.params))
        for j in items:
            item, own = parameterisation.items[j], points[j].tolist()
            if tuple(own) != item.scores:
                answers = (schema.recipe.answer(item.name, code) for code in schema.coding.categories[j])
                ranked.append(f"{item.name}: {', '.join(map('{} = {}'.format, answers, own))}")
        return ranked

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
        (score, joint), (mean, variance) = self.joint(source), self.moments(target)
        percentile = share.cumsum() - share / 2
        if not self.rises_with(source, mean):  # as from distress to well-being
            percentile = 1 - percentile
        equivalent = np.interp(percentile, *edges).clip(0, other["score"].max())
        expected, square = (joint @ own / joint.sum(axis=1) for own in (mean, variance + mean**2))
        found = {
            "equivalent": equivalent,
            "expected": np.interp(table["score"], score, expected),
            "expected_sd": np.interp(table["score"], score, np.sqrt(np.maximum(square - expected**2, 0))),
        }
        if "raw_score" in other:
            found |= {f"raw_{k}": found[k] + other["raw_score"].iloc[0] for k in ("equivalent", "expected")}
        return table.filter(regex="^(?!p_|share)").assign(**found)
