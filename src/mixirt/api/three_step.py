"""`ThreeStep`: how fitted classes go with predictors and outcomes."""

import pandas as pd

from mixirt.inference.three_step import Related
from mixirt.report import paper, tables, text


class ThreeStep(Related):
    """What `Fit.three_step` returns. Print it for a summary. Classes are numbered as in `Fit.classes`.

    Attributes:
        effects: the predictors' log odds, laid out as in a fit with `class_on` and `zero_on`.
        means: each outcome's mean in each class, or the share of each of its levels.
        tests: for each variable, tests that it is unrelated to the classes, and to the factors within them.
        assignment: the share of each true class that is assigned to each class.
        problems, notices: doubtful estimates, and the people who were left out.
    """

    @property
    def odds_ratios(self) -> pd.DataFrame:
        """The predictors' `effects` as odds ratios, with 95% intervals."""
        labelled = self.effects.rename(columns={"on": "item", "term": "parameter"})
        return tables.odds_ratios(labelled.assign(table="effects", factor=""))

    def printed(self) -> list[paper.Table]:
        """The tables as the report and the workbook show them."""
        parts = {"effects": self.effects, "odds": self.odds_ratios, "means": self.means, "tests": self.tests}
        notes = {"tests": " ".join([*self.problems, *self.notices])}
        return [
            paper.printed(f"three_step_{name}", table, note=notes.get(name, ""))
            for name, table in parts.items()
            if len(table)
        ]

    def __repr__(self) -> str:
        tests = self.tests.drop(
            columns=["denominator_df"] * bool((self.tests["denominator_df"] > 1e12).all())
        )
        means = self.means.drop(columns=["level"] * (not self.means["level"].any()))
        sections = {
            "Log odds of a special class against the rest, and of others against class 1": self.effects,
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
