"""What the sum of any set of items says about a person, and about the sum of another set.

    E[θ | sum] = Σ θ · P(sum | point) · P(point) / Σ P(sum | point) · P(point)

A score is that posterior mean, over the support points (Thissen, Pommerich, Billeaud & Williams, 1995).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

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
        has_raw_score = lowest and not self.ranked_answers(items)
        first = ["theta", "se", "t_score", *(["raw_score"] if has_raw_score else []), "share"]
        classes = [name for name in table if str(name).startswith("p_")]
        shown = [name for name in table if name not in first + classes]
        shown += [name for name in classes if len(self.parameterisation.specs) > 1 and table[name].any()]
        return table.assign(raw_score=every + lowest)[first + shown].reset_index()

    def ranked_answers(self, items: Sequence[int]) -> dict[str, dict[str, int]]:
        """The points for each answer, of the items whose points do not follow their codes."""
        parameterisation, ranked = self.parameterisation, {}
        schema = parameterisation.schema
        points = parameterisation.by_item(parameterisation.category_scores(self.draw.params))
        for j in items:
            item, own = parameterisation.items[j], points[j].tolist()
            if tuple(own) != item.scores:
                words, codes = schema.recipe.order.get(item.name), schema.coding.categories[j]
                ranked[item.name] = {
                    str(words[c] if words else c): k for c, k in zip(codes, own, strict=True)
                }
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
