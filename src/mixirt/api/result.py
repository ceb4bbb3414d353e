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
        return self.record.model

    @property
    def n(self) -> int:
        return self.record.n

    @property
    def n_params(self) -> int:
        return self.record.n_params

    @property
    def zero_share(self) -> float:
        return self.record.special_share("zero")

    @property
    def ceiling_share(self) -> float:
        return self.record.special_share("ceiling")

    @property
    def careless_share(self) -> float:
        return self.record.special_share("careless")

    @property
    def speeded_share(self) -> float:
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
        table = tables.items(self._estimates)
        table.attrs["model"] = self.model.name  # tells `calibrated` whether the items alone are enough
        return table

    @property
    def classes(self) -> pd.DataFrame:
        return tables.classes(self._estimates, self.record.parameterisation)

    @property
    def trait(self) -> pd.DataFrame:
        return tables.trait(self._estimates)

    @property
    def factors(self) -> pd.DataFrame:
        return tables.factors(self._estimates, self.record.parameterisation)

    @property
    def standardised_loadings(self) -> pd.DataFrame:
        """`class, item, factor, loading`: λ = a·sd / √(1.702² + a'Σa), as in a factor analysis of the answers.

        Example:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).standardised_loadings)
            ['class', 'item', 'factor', 'loading']
        """
        return tables.standardised_loadings(self._estimates, self.record.parameterisation)

    @property
    def correlations(self) -> pd.DataFrame:
        return tables.correlations(self._estimates)

    @property
    def zero_patterns(self) -> pd.DataFrame:
        return tables.zero_patterns(self._estimates, self.record.parameterisation)

    @property
    def zero_odds_ratios(self) -> pd.DataFrame:
        return tables.zero_odds_ratios(self._estimates)

    @property
    def guessing(self) -> pd.DataFrame:
        return tables.guessing(self._estimates)

    @property
    def effects(self) -> pd.DataFrame:
        """Slopes on the trait, and log odds against class 1 or against not being in the zero class."""
        return tables.effects(self._estimates)

    @property
    def odds_ratios(self) -> pd.DataFrame:
        return tables.odds_ratios(self._estimates)

    @property
    def groups(self) -> pd.DataFrame:
        """Each known group's trait mean and SD, and its share in the zero and ceiling classes."""
        return tables.groups(self._estimates, self.record.parameterisation)

    @property
    def classification(self) -> pd.DataFrame:
        """A row per most likely class: its number of people, and their mean probability of each class."""
        with one_blas_thread():
            return tables.classification(self.record.classification, self.record.parameterisation)

    def density(self, theta: Any = None) -> pd.DataFrame:
        """Each class's trait density, of area 1, with a pointwise 95% band."""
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
