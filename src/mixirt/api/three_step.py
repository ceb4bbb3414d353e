"""`ThreeStep`: how fitted classes go with predictors and outcomes."""

import pandas as pd

from mixirt.inference.three_step import Related
from mixirt.report import tables, text


class ThreeStep(Related):
    """Print it for a summary. Class 0 is the zero class."""

    @property
    def odds_ratios(self) -> pd.DataFrame:
        labelled = self.effects.rename(columns={"on": "item", "term": "parameter"})
        return tables.odds_ratios(labelled.assign(table="effects"))

    def __repr__(self) -> str:
        tests = self.tests.drop(
            columns=["denominator_df"] * bool((self.tests["denominator_df"] > 1e12).all())
        )
        means = self.means.drop(columns=["level"] * (not self.means["level"].any()))
        sections = {
            "Log odds of the zero class against the rest, and of others against class 1": self.effects,
            "Odds ratios": self.odds_ratios,
            "Outcomes by class": means,
            "Wald tests of no relation to the classes, and to the trait within them": tests,
        }
        notes = [*text.bullets("Problems", self.problems), *text.bullets("Notices", self.notices)]
        shown = [f"{title}\n{_aligned(table)}" for title, table in sections.items() if len(table)]
        return "\n\n".join([*notes, *shown])


def _aligned(table: pd.DataFrame) -> str:
    p_values = table.filter(like="p_value").map(lambda p: f"{p:.2g}", na_action="ignore")
    return text.aligned(table.assign(**{name: p_values[name] for name in p_values.columns}))
