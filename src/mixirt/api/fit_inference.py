"""What a `Fit` can be asked about its population: prevalence, tests, and relations to other variables."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixirt.api.result import Result
from mixirt.api.session import give_notices, one_blas_thread, refuse_unknown, searching, warn
from mixirt.arguments import Names, one_of
from mixirt.errors import FitWarning, ModelError, listing
from mixirt.inference import wald
from mixirt.results.fitted import Fitted

if TYPE_CHECKING:
    from mixirt.api.change import Change
    from mixirt.api.three_step import ThreeStep


class FitInference(Result[Fitted]):
    def prevalence(
        self,
        above: float | Iterable[float],
        by: Names | None = None,
        *,
        on: str = "theta",
        factor: str | None = None,
        standardize: str | Mapping[str, Mapping[Any, float]] | None = None,
        **unknown: object,
    ) -> pd.DataFrame:
        """The share of the population above a severity, with design-based errors.

        A zero class or zero state is below every severity, and the ceiling class above. Careless people have
        none, so the share is among everyone else.

        Args:
            above: One severity or several.
            by: A column of groups, which need not be in the model. With two columns, the first's groups are
                compared within each level of the second.
            on: 'theta', the scale of `items` and `score`; or 'score', the expected sum of the items, each
                counted from 0.
            factor: One of several factors. By default their composite, or the sum of all the items.
            standardize: A column with the standard population's share or count at each of its levels, as in
                {'age_group': {'18-39': 0.4, '40+': 0.6}}. A column's name alone takes this population's.

        Returns:
            `group`, `n`, `above`, `estimate`, `se`, `lower` and `upper`, for everyone and then each group.
            With `by`, also each group's `difference` from the first with its interval, and in the overall
            row the p-values `p_difference` and `p_trend`. A second column's levels are in `within`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.prevalence(10, by="female", on="score")["group"].tolist()
            ['overall', '0', '1']
        """
        from mixirt.inference import prevalence
        from mixirt.inference.breakdown import Breakdown
        from mixirt.inference.severity import Severity

        refuse_unknown(self.prevalence, unknown)
        severity = Severity.checked(
            self.record.parameterisation, self.record.solution.quadrature, above, on, factor
        )
        with one_blas_thread():
            breakdown = Breakdown.of(self.record.sample, by, standardize)
            table, notices = prevalence.of_fit(self._with_answers(), severity, breakdown)
        give_notices(notices)
        caption = f"Prevalence above {'a severity' if on == 'theta' else 'an expected sum score'}"
        if factor:
            caption += f" of {factor}"
        if by:
            caption += f", by {listing(_names('by', by))}"
        if standardize:
            caption += f", standardised by {listing(_names('standardize', standardize))}"
        table.attrs["caption"] = caption
        return table

    def wald(
        self,
        what: Names | pd.DataFrame,
        *,
        on: str | None = None,
        equal: bool = False,
        value: Any = 0.0,
        contrast: Any = None,
        **unknown: object,
    ) -> wald.Wald:
        """Test that some estimates are all 0, with the design's covariance if there is one.

        Args:
            what: Covariates or terms by name, or rows of a table such as `items` or `correlations`.
            on: For names, only their effects on 'trait', 'class', 'zero', or one factor or zero state.
            equal: Test instead that the estimates equal each other.
            value: In place of 0; one number, or one for each restriction.
            contrast: A weight for each estimate, in one row or several. Each row's weighted sum is tested.

        Returns:
            A result with `statistic`, `df`, `denominator_df` and `p_value`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", trait_on=["age", "female"]), mx.example())
            >>> fit.wald(["age", "female"]).df
            2
        """
        refuse_unknown(self.wald, unknown)
        with one_blas_thread():
            record = self._with_answers()
            if not isinstance(what, pd.DataFrame):
                rows = wald.effects_of(record, _names("what", what), on)
            elif on is None:
                rows = wald.rows_of(record, what)
            else:
                raise ModelError("on goes with covariates' names. With a table, select the rows yourself.")
            if equal and (contrast is not None or len(rows) < 2):
                raise ModelError("equal=True needs two or more estimates, and no contrast.")
            if contrast is None:
                each = np.eye(len(rows))
                contrast = np.diff(each, axis=0) if equal else each
            return wald.wald(record, rows, contrast, value)

    def three_step(
        self,
        predictors: Names = (),
        outcomes: Names = (),
        *,
        method: str | None = None,
        allow_for_trait: bool | None = None,
        **unknown: object,
    ) -> "ThreeStep":
        """Relate the fitted classes, the special ones among them, to other columns without changing them.

        Args:
            predictors: Of class membership, all in one regression.
            outcomes: Each one's mean in each class, or the share of each of its levels.
            method: A textbook method, 'ml' or 'bch', which takes the columns to be unrelated to the trait
                within classes. The default allows for such a relation: predictors by the two-step estimator
                with a regression of the trait, and outcomes by an extension of BCH.
            allow_for_trait: True uses that extension for predictors too. False, with no method, uses ML for
                predictors and BCH for outcomes.

        Returns:
            A `ThreeStep`, with the tables `effects`, `odds_ratios`, `means`, `tests` and `assignment`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
            >>> fit.three_step(predictors="female").odds_ratios["term"].tolist()
            ['female']
        """
        from mixirt.api.three_step import ThreeStep
        from mixirt.inference.three_step import METHODS, ThirdStep

        refuse_unknown(self.three_step, unknown)
        predictors, outcomes = _names("predictors", predictors), _names("outcomes", outcomes)
        if not predictors + outcomes:
            raise ModelError("three_step needs some columns: give predictors, outcomes or both.")
        method = None if method is None else one_of("method", method, METHODS)
        with one_blas_thread():
            related = ThirdStep(self._with_answers(), method, allow_for_trait).run(predictors, outcomes)
        for problem in related.problems:
            warn(problem, FitWarning)
        give_notices(related.notices)
        return ThreeStep(**vars(related))

    def dif(self, anchors: Names = (), **unknown: object) -> pd.DataFrame:
        """A likelihood-ratio test per item of whether it works differently between the known groups.

        Args:
            anchors: The items taken to work alike. By default those in the model's `shared`; if it names
                none, they are searched for.

        Returns:
            A table with a row for each `item`. It says whether the item was an `anchor`, and gives the test's
            `statistic`, `df`, design effect `scaling`, `p_value`, and `p_holm`, which allows for the number
            of items. `score_difference` is how much more the named `group` scores on it at equal levels of
            the trait.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", groups="female"), mx.example())
            >>> list(fit.dif(anchors="interest:focus"))
            ['item', 'anchor', 'statistic', 'df', 'scaling', 'p_value', 'p_holm', 'group', 'score_difference']
        """
        from mixirt.analysis.dif import ItemTests

        refuse_unknown(self.dif, unknown)
        with searching(replace(self.record.sample, notices=()), self.record.seed, 1) as search:
            tests = ItemTests(self._with_answers(), search)
            table = tests.table(_names("anchors", anchors))
        give_notices(tests.notices)
        return table

    def change(
        self, data: Any = None, *, before: str | None = None, after: str | None = None, **unknown: object
    ) -> "Change":
        """Change between two of the model's occasions, in the population and in each person.

        Args:
            data: The people whose own change is wanted; by default the fitted ones.
            before: The name of the earlier occasion. By default it is the first.
            after: The name of the later occasion. By default it is the last.

        Returns:
            A `Change`, with the tables `population`, `persons` and `reliable`.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("rasch", occasions={"before": "item1:item4", "after": "item5:item8"})
            >>> data = mx.simulate(model, {"difficulty": [-1, 0, 1, 0] * 2, "correlations": 0.5}, n=300)
            >>> mx.fit(model, data).change().population["parameter"].tolist()
            ['mean_change', 'sd_of_change', 'stability']
        """
        from mixirt.api.change import change_between
        from mixirt.inference.change import OccasionPair

        refuse_unknown(self.change, unknown)
        pair = OccasionPair.of(self.record, before, after)
        with one_blas_thread():
            self._warn_of(self.record.problems)
            has_people = self.record.has_sample or data is not None
            return change_between(pair, self._rows(data) if has_people else None)

    def _with_answers(self) -> Fitted:
        """The record, after any warnings. A loaded fit is refused, as it holds no answers."""
        _ = self.record.sample
        self._warn_of(self.record.problems)
        return self.record


def _names(option: str, names: object) -> list[str]:
    if names is None or isinstance(names, str):
        return [names] if names else []
    if not isinstance(names, Iterable) or isinstance(names, pd.Series | pd.DataFrame | np.ndarray):
        raise ModelError(f"{option} takes a name or a list of names, not {type(names).__name__}.")
    return list(dict.fromkeys(map(str, names)))
