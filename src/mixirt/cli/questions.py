"""What can be asked of a fit once it is made: checks, prevalence, three-step analysis and item tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import mixirt as mx
from mixirt.cli.options import Texts, names, number, numbers_by_name, option
from mixirt.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd

_after = partial(option, "After the fit")
_CHECKS = ("sum_scores", "items", "pairs", "persons", "reliability", "score_table")
CHANGE_FILES = ("change.csv", "reliable_change.csv", "change_persons.csv")
_THREE_STEP_TABLES = ("effects", "means", "tests")


@dataclass(frozen=True)
class Answer:
    text: str
    tables: dict[str, "pd.DataFrame"]  # by the name of its file and of its key in JSON
    printed: Sequence[Any]  # for the report and the workbook
    statistics: dict[str, Any] = field(default_factory=dict)  # for JSON alone
    persons: dict[str, "pd.DataFrame"] = field(default_factory=dict)  # for files alone


Question = Callable[["mx.Fit"], Answer]


@dataclass(frozen=True)
class Questions:
    check: Annotated[bool, _after(None, "Print the checks of fit, and write their tables.", "--check")] = (
        False
    )
    above: Annotated[Texts, _after("THETAS", "The prevalence above these severities.")] = None
    above_score: Annotated[Texts, _after("SUMS", "The same, above these expected sum scores.")] = None
    factor: Annotated[str | None, _after("NAME", "One factor's prevalence, not the composite's.")] = None
    by: Annotated[Texts, _after("COLUMNS", "Groups, for the prevalence: one column or two.")] = None
    standardize: Annotated[Texts, _after("COLUMN,LEVEL=N", "Standardise it to these levels' shares.")] = None
    predictors: Annotated[Texts, _after("COLUMNS", "Of the fitted classes, by three steps.")] = None
    outcomes: Annotated[Texts, _after("COLUMNS", "Their means by class, by three steps.")] = None
    three_step: Annotated[str | None, _after("METHOD", "ml or bch, which do not allow for the trait.")] = None
    allow_for_trait: Annotated[bool, _after(None, "BCH that allows for the trait.", "--allow-for-trait")] = (
        False
    )

    def files(self, data: "mx.Responses") -> list[str]:
        """Those that the answers will fill. A misstated question is refused here, before the long work."""
        self._refuse_misstated(data)
        tables = []
        if self.check:
            tables += [f"check_{part}" for part in _CHECKS]
        if self._severities():
            tables.append("prevalence")
        if self.predictors or self.outcomes:
            tables += [f"three_step_{part}" for part in _THREE_STEP_TABLES]
        return [f"{table}.csv" for table in tables]

    def asked(self) -> list[Question]:
        questions: list[tuple[Question, object]] = [
            (_checks, self.check),
            (self._prevalence, self._severities()),
            (self._three_step, self.predictors or self.outcomes),
        ]
        return [question for question, is_asked in questions if is_asked]

    def _refuse_misstated(self, data: "mx.Responses") -> None:
        from mixirt.data import complete_rows, covariate_columns

        if self.above and self.above_score:
            raise ModelError("Give --above or --above-score, not both.")
        of_prevalence = {"--by": self.by, "--factor": self.factor, "--standardize": self.standardize}
        for flag, value in of_prevalence.items():
            if value and not self._severities():
                raise ModelError(f"{flag} is for the prevalence, so it needs --above or --above-score.")
        if len(names(self.by)) > 2:
            raise ModelError("--by takes one column or two.")
        if (self.three_step or self.allow_for_trait) and not (self.predictors or self.outcomes):
            flag = "--three-step" if self.three_step else "--allow-for-trait"
            raise ModelError(f"{flag} needs --predictors or --outcomes.")
        if self.three_step:
            from mixirt.arguments import one_of

            one_of("--three-step", self.three_step, ["bch"] if self.allow_for_trait else ["ml", "bch"])
        complete_rows(data, [data.table.find(name, "by") for name in names(self.by)])
        complete_rows(data, [data.table.find(name, "standardize") for name in self._standard() or ()])
        for role, listed in (("predictors", self.predictors), ("outcomes", self.outcomes)):
            complete_rows(data, covariate_columns(data, names(listed), role))

    def _severities(self) -> list[float]:
        flag = "--above" if self.above else "--above-score"
        return [number(flag, text) for text in names(self.above or self.above_score)]

    def _standard(self) -> Any:
        if not (words := names(self.standardize)):
            return None
        if "=" in words[0]:
            raise ModelError("--standardize begins with the column, as in age_group,18-39=0.4,40+=0.6.")
        return {words[0]: numbers_by_name("--standardize", words[1:]) or None}

    def _prevalence(self, fit: "mx.Fit") -> Answer:
        from mixirt.report.paper import as_text, of_results

        on, standard = "theta" if self.above else "score", self._standard()
        table = fit.prevalence(
            self._severities(), names(self.by), on=on, factor=self.factor, standardize=standard
        )
        return Answer(as_text(next(of_results(table))), {"prevalence": table}, [table])

    def _three_step(self, fit: "mx.Fit") -> Answer:
        found = fit.three_step(
            names(self.predictors),
            names(self.outcomes),
            method=self.three_step,
            allow_for_trait=self.allow_for_trait or None,
        )
        tables = {f"three_step_{part}": getattr(found, part) for part in _THREE_STEP_TABLES}
        statistics = {"three_step_problems": found.problems}
        return Answer(f"Three-step analysis\n\n{found}", tables, [found], statistics)


def item_tests(anchors: list[str], fit: "mx.Fit") -> Answer:
    from mixirt.report.text import aligned

    table = fit.dif(anchors)
    return Answer(f"Whether each item differs between the groups\n{aligned(table)}", {"dif": table}, [table])


def change_asked(fit: "mx.Fit", occasions: Sequence[str] = ()) -> list[Question]:
    """Change goes without asking wherever it has a meaning."""
    from mixirt.inference.change import has_common_scale

    def change(fit: "mx.Fit") -> Answer:
        found = fit.change(**dict(zip(("before", "after"), occasions, strict=False)))
        tables = {"change": found.population, "reliable_change": found.reliable}
        return Answer(str(found), tables, [found], persons={"change_persons": found.persons})

    return [change] if occasions or has_common_scale(fit.record.parameterisation) else []


def _checks(fit: "mx.Fit") -> Answer:
    import pandas as pd

    from mixirt.report.paper import printed

    check = fit.check()
    tables = {f"check_{part}": getattr(check, part) for part in _CHECKS}
    fields = ("overall", "sum_score_test", "all_zero", "person_misfit", "notes")
    statistics = {name: getattr(check, name) for name in fields}
    overall = pd.DataFrame([check.overall]).drop(columns=["scale", "plain_df"])
    shown = printed("overall_fit", overall.rename(columns={"name": "test", "p": "p_value"}))
    return Answer(str(check), tables, [shown], {"check": statistics})
