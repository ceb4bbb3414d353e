"""What a `Fit` and a `Posterior` both offer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from mixirt.api.plotted import Plotted
from mixirt.api.session import DEFAULT_SEED, checked_seed, one_blas_thread, warn
from mixirt.bayes.draws import Draws
from mixirt.data import Responses
from mixirt.errors import DataNotice, FitWarning, MixirtError
from mixirt.model import Model
from mixirt.model.spec import Names, whole_number
from mixirt.report import tables
from mixirt.results.fitted import Fitted
from mixirt.results.problems import Problem
from mixirt.results.scores import Rows, Scorer

if TYPE_CHECKING:
    from mixirt.inference.plausible_values import Columns

Kind = TypeVar("Kind", bound=Fitted | Draws)


class Result(Plotted, Generic[Kind]):
    _WARNINGS: ClassVar[Mapping[str, type[FitWarning]]]  # by kind of problem

    def __init__(self, record: Kind) -> None:
        self.record = record
        self._warned: set[str] = set()

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return self.record.model

    @property
    def n(self) -> int:
        """The number of people, leaving out those with no answer or with a missing covariate."""
        return self.record.n

    @property
    def n_params(self) -> int:
        """The number of free parameters."""
        return self.record.n_params

    @property
    def zero_share(self) -> float:
        """The share of people in the zero class, or 0 if the model has none."""
        return self.record.special_share("zero")

    @property
    def ceiling_share(self) -> float:
        """The share of people in the ceiling class, or 0 if the model has none."""
        return self.record.special_share("ceiling")

    @property
    def careless_share(self) -> float:
        """The share of people in the careless class, or 0 if the model has none."""
        return self.record.special_share("careless")

    @property
    def speeded_share(self) -> float:
        """The share of people in all the speeded classes, or 0 if the model has none."""
        return self.record.special_share("speeded")

    @property
    def entropy(self) -> float:
        """How clearly people fall into the classes, zero and ceiling included: 0 to 1; NaN with one class."""
        with one_blas_thread():
            return self.record.classification.entropy

    @property
    def problems(self) -> list[Problem]:
        """Sentences, each with a `kind`. In a fit, the estimates that they touch have no standard error."""
        with one_blas_thread():
            return self.warn_of(self.record.problems)

    @property
    def notices(self) -> list[str]:
        """What was set aside, left out or recoded."""
        return list(self.record.notices)

    @property
    def items(self) -> pd.DataFrame:
        """A row for each class, item and parameter, with its error and 95% interval.

        `factor` names the latent variable of a discrimination.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).items)
            ['class', 'item', 'parameter', 'estimate', 'se', 'lower', 'upper', 'factor']
        """
        table = tables.items(self._estimates)
        table.attrs = tables.items_context(self.record.estimates, self.record.parameterisation)
        return table

    @property
    def classes(self) -> pd.DataFrame:
        """A row for each class, with its share and a lone trait's mean and SD. Class 0 is the zero class.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", zero_inflated=True), mx.example()).classes)
            ['class', 'share', 'se', 'lower', 'upper', 'mean', 'sd']
        """
        return tables.classes(self._estimates, self.record.parameterisation)

    @property
    def trait(self) -> pd.DataFrame:
        """Each class's trait: its mean and SD, the density's own parameters, skewness and kurtosis.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).trait)
            ['class', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.trait(self._estimates)

    @property
    def factors(self) -> pd.DataFrame:
        """Each class's mean, SD and any zero share, for each factor or occasion.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).factors)
            ['class', 'factor', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.factors(self._estimates, self.record.parameterisation)

    @property
    def standardised_loadings(self) -> pd.DataFrame:
        """`class, item, factor, loading`: λ = a·sd / √(1.702² + a'Σa), as in a factor analysis.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).standardised_loadings)
            ['class', 'item', 'factor', 'loading']
        """
        return tables.standardised_loadings(self._estimates, self.record.parameterisation)

    @property
    def correlations(self) -> pd.DataFrame:
        """A row for each class and pair of correlated latent variables.

        Example:
            >>> import mixirt as mx
            >>> two = mx.Model("graded", factors={"body": "interest:appetite", "mind": "guilt:despair"})
            >>> list(mx.fit(two, mx.example()).correlations)
            ['class', 'factor_1', 'factor_2', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.correlations(self._estimates)

    @property
    def zero_patterns(self) -> pd.DataFrame:
        """The share of each pattern of zero states. A factor's column is true where it is in its own.

        Example:
            >>> import mixirt as mx
            >>> model = mx.Model("2pl", factors={"a": "q1:q5", "b": "q6:q10"}, zero_inflated="each")
            >>> data = mx.Responses(mx.example("classes").frame.head(500), "q1:q10")
            >>> list(mx.fit(model, data, starts=1).zero_patterns)
            ['a', 'b', 'share', 'se', 'lower', 'upper']
        """
        return tables.zero_patterns(self._estimates, self.record.parameterisation)

    @property
    def zero_odds_ratios(self) -> pd.DataFrame:
        """With `zero_inflated='each'`, how each pair of factors' zero states go together.

        Example:
            >>> import mixirt as mx
            >>> model = mx.Model("2pl", factors={"a": "q1:q5", "b": "q6:q10"}, zero_inflated="each")
            >>> data = mx.Responses(mx.example("classes").frame.head(500), "q1:q10")
            >>> list(mx.fit(model, data, starts=1).zero_odds_ratios)
            ['factor_1', 'factor_2', 'odds_ratio', 'se', 'lower', 'upper']
        """
        return tables.zero_odds_ratios(self._estimates)

    @property
    def guessing(self) -> pd.DataFrame:
        """What the careless and speeded classes have besides their shares, such as the chance of a guess.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("rasch", careless=True), mx.example("classes"), starts=1).guessing)
            ['class', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.guessing(self._estimates)

    @property
    def effects(self) -> pd.DataFrame:
        """Slopes on the trait, and log odds against class 1 or against not being in the zero class.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", trait_on="age"), mx.example()).effects)
            ['on', 'class', 'term', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.effects(self._estimates)

    @property
    def odds_ratios(self) -> pd.DataFrame:
        """The `effects` on class membership and on the zero class, as odds ratios.

        Example:
            >>> import mixirt as mx
            >>> model = mx.Model("graded", zero_inflated=True, zero_on="female")
            >>> list(mx.fit(model, mx.example()).odds_ratios)
            ['on', 'class', 'term', 'odds_ratio', 'lower', 'upper']
        """
        return tables.odds_ratios(self._estimates)

    @property
    def groups(self) -> pd.DataFrame:
        """Each known group's trait mean and SD, and its share in the zero and ceiling classes.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", groups="female"), mx.example()).groups)
            ['group', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.groups(self._estimates, self.record.parameterisation)

    @property
    def classification(self) -> pd.DataFrame:
        """A row per most likely class: its number of people, and their mean probability of each class.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", zero_inflated=True), mx.example()).classification)
            ['class', 'n', 'p_zero', 'p_class_1']
        """
        with one_blas_thread():
            return tables.classification(self.record.classification, self.record.parameterisation)

    def density(self, theta: Any = None) -> pd.DataFrame:
        """Each class's trait density, of area 1, with a pointwise 95% band.

        Args:
            theta: the values to give it at; by default evenly spaced ones.

        Returns:
            A row for each class and value.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).density([-1, 0, 1]))
            ['class', 'theta', 'density', 'lower', 'upper']
        """
        with one_blas_thread():
            return self.record.density(None if theta is None else np.array(theta, float).ravel())

    def plausible_values(
        self,
        data: Any = None,
        draws: int = 5,
        seed: int = DEFAULT_SEED,
        *,
        condition_on: "Columns" = None,
        items: Names | None = None,
    ) -> pd.DataFrame:
        """Draws of each person's class and latent variables, for analyses elsewhere.

        A notice and `attrs["conditioned_on"]` say which columns the draws are conditioned on. From a
        `Posterior`, each k has its own draw of the parameters.

        Args:
            data: the rows to draw for; by default the fitted data.
            draws: how many sets of values.
            seed: for the random numbers.
            condition_on: columns, or 'none'. By default every usable column beside the items.
            items: draw from the answers to these alone.

        Returns:
            For each draw k, `theta_k` and `class_k`; with several latent variables, `theta_NAME_k` for each
            too. A factor is NaN in a class or a zero state that has no value on it.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).plausible_values(draws=2, condition_on="female"))[-5:]
            ['theta_1', 'theta_2', 'class_1', 'class_2', 'answered']
        """
        from mixirt.inference.plausible_values import PlausibleValues

        count, seed = whole_number("draws", draws, 1, 100_000), checked_seed(seed)
        rows = self._rows(data, self._view.chosen(items))
        values = PlausibleValues(
            rows, condition_on, self.record.sample.data if self.record.has_sample else None
        )
        with one_blas_thread():
            scorers = self._scorers(rows, count, seed)
            table = values.table(scorers, count // len(scorers), seed)
        for notice in values.notices:
            warn(notice, DataNotice)
        return table

    def _scorers(self, rows: Rows, count: int, seed: int) -> list[Scorer]:
        """One for the estimate, or one for each of `count` draws of the parameters."""
        raise NotImplementedError

    def warn_of(self, problems: list[Problem]) -> list[Problem]:
        """Raise each problem's typed warning, once."""
        for problem in problems:
            if problem not in self._warned:
                self._warned.add(problem)
                warn(problem, self._WARNINGS[problem.kind])
        return list(problems)

    @property
    def _estimates(self) -> pd.DataFrame:
        with one_blas_thread():
            self.warn_of(self.record.problems)
            return self.record.estimates

    def _read(self, data: Any, items: list[str] | None) -> tuple[Responses, list[str] | None]:
        """New rows, and the items to score them on if not all."""
        return self.record.parameterisation.schema.read(data, items), items

    def _rows(self, data: Any, items: list[str] | None = None) -> Rows:
        record, schema = self.record, self.record.parameterisation.schema
        if data is None and not record.has_sample:
            raise MixirtError(f"A saved {record.noun} holds no answers. Give score the data to score.")
        rows = Rows.read(schema, *self._read(record.sample.data if data is None else data, items))
        if lacking := np.count_nonzero(~rows.complete):
            warn(f"{lacking:,} rows lack a covariate, and get no score.", DataNotice)
        return rows

    def _repr_html_(self) -> str:
        from mixirt.report.page.notebook import result_html

        with one_blas_thread():
            return result_html(self.record)
