"""What can be asked of a fit once it is made: checks, prevalence, three-step analysis and item tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import mixirt as mx
from mixirt.cli.options import Texts, names, number, option
from mixirt.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd

_after = partial(option, "After the fit")
_CHECKS = ("sum_scores", "items", "pairs", "persons", "reliability", "score_table")
_RELATIONS = ("effects", "means", "tests")


class Answer(NamedTuple):
    text: str
    tables: dict[str, "pd.DataFrame"]  # by the name of its file and of its key in JSON
    figures: dict[str, Any]  # for JSON alone


@dataclass(frozen=True)
class Questions:
    check: Annotated[bool, _after(None, "Print the checks of fit, and write their tables.", "--check")] = (
        False
    )
    above: Annotated[Texts, _after("THETAS", "The prevalence above these severities.")] = None
    above_score: Annotated[Texts, _after("SUMS", "The same, above these expected sum scores.")] = None
    by: Annotated[str | None, _after("COLUMN", "Groups, for the prevalence.")] = None
    predictors: Annotated[Texts, _after("COLUMNS", "Of the fitted classes, by three steps.")] = None
    outcomes: Annotated[Texts, _after("COLUMNS", "Their means by class, by three steps.")] = None
    three_step: Annotated[str | None, _after("METHOD", "ml or bch, which do not allow for the trait.")] = None
    allow_for_trait: Annotated[bool, _after(None, "BCH that allows for the trait.", "--allow-for-trait")] = (
        False
    )

    def files(self, data: "mx.Responses") -> list[str]:
        """Those that the answers will fill. A misstated question is refused here, before the long work."""
        from mixirt.data import complete_rows, covariate_columns

        if self.above and self.above_score:
            raise ModelError("Give --above or --above-score, not both.")
        if self.by and not self._severities():
            raise ModelError("--by splits the prevalence, so it needs --above or --above-score.")
        if (self.three_step or self.allow_for_trait) and not (self.predictors or self.outcomes):
            flag = "--three-step" if self.three_step else "--allow-for-trait"
            raise ModelError(f"{flag} needs --predictors or --outcomes.")
        if self.three_step:
            from mixirt.model.spec import one_of

            one_of("--three-step", self.three_step, ["bch"] if self.allow_for_trait else ["ml", "bch"])
        if self.by:
            complete_rows(data, [data.table.find(self.by, "by")])
        for role, listed in (("predictors", self.predictors), ("outcomes", self.outcomes)):
            complete_rows(data, covariate_columns(data, names(listed), role))
        tables = [
            *[f"check_{part}" for part in _CHECKS] * self.check,
            *["prevalence"] * bool(self._severities()),
            *[f"three_step_{part}" for part in _RELATIONS] * bool(self.predictors or self.outcomes),
        ]
        return [f"{table}.csv" for table in tables]

    def asked(self) -> list[Callable[["mx.Fit"], Answer]]:
        return [
            *[_checks] * self.check,
            *[self._prevalence] * bool(self._severities()),
            *[self._three_step] * bool(self.predictors or self.outcomes),
        ]

    def _severities(self) -> list[float]:
        flag = "--above" if self.above else "--above-score"
        return [number(flag, text) for text in names(self.above or self.above_score)]

    def _prevalence(self, fit: "mx.Fit") -> Answer:
        from mixirt.report.text import aligned

        table = fit.prevalence(self._severities(), self.by, on="theta" if self.above else "score")
        title = f"Share of the population above {'a severity' if self.above else 'an expected sum score'}"
        return Answer(f"{title}\n{aligned(table)}", {"prevalence": table}, {})

    def _three_step(self, fit: "mx.Fit") -> Answer:
        found = fit.three_step(
            names(self.predictors),
            names(self.outcomes),
            method=self.three_step,
            allow_for_trait=self.allow_for_trait or None,
        )
        tables = {f"three_step_{part}": getattr(found, part) for part in _RELATIONS}
        return Answer(f"Three-step analysis\n\n{found}", tables, {"three_step_problems": found.problems})


def item_tests(anchors: list[str], fit: "mx.Fit") -> Answer:
    from mixirt.report.text import aligned

    table = fit.dif(anchors)
    return Answer(f"Whether each item differs between the groups\n{aligned(table)}", {"dif": table}, {})


def _checks(fit: "mx.Fit") -> Answer:
    check = fit.check()
    tables = {f"check_{part}": getattr(check, part) for part in _CHECKS}
    figures = {
        name: getattr(check, name) for name in ("overall", "sum_score_test", "all_zero", "person_misfit")
    }
    return Answer(str(check), tables, {"check": figures | {"notes": check.notes}})
