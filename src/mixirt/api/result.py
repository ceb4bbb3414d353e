"""What a `Fit` and a `Posterior` both offer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from mixirt.api.plotted import Plotted
from mixirt.api.session import DEFAULT_SEED, checked_seed, give_notices, one_blas_thread, warn
from mixirt.api.simulated import simulated
from mixirt.arguments import Names, whole_number
from mixirt.bayes.draws import Draws
from mixirt.data import Responses
from mixirt.errors import DataNotice, FitWarning, MixirtError
from mixirt.model import Model, Parameters
from mixirt.report import tables
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking
from mixirt.results.problems import Problem
from mixirt.results.scores import Rows, Scorer

if TYPE_CHECKING:
    from mixirt.inference.plausible_values import Columns

RecordType = TypeVar("RecordType", bound=Fitted | Draws)


class Result(Plotted, Generic[RecordType]):
    _WARNINGS: ClassVar[Mapping[str, type[FitWarning]]]  # by kind of problem

    def __init__(self, record: RecordType) -> None:
        self.record = record
        self._warned: set[str] = set()

    @property
    def model(self) -> Model:
        """The `Model` that was fitted.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.model
            Model('graded')
        """
        return self.record.model

    @property
    def n(self) -> int:
        """The number of people, leaving out those with no answer or with a missing covariate.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.n
            2000
        """
        return self.record.n

    @property
    def n_params(self) -> int:
        """The number of free parameters.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.n_params  # a discrimination and three thresholds for each of nine items
            36
        """
        return self.record.n_params

    @property
    def zero_share(self) -> float:
        """The share of people in the zero class, or 0 if the model has none. Its error is in `classes`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
            >>> round(fit.zero_share, 1)
            0.2
        """
        return self.record.special_share("zero")

    @property
    def ceiling_share(self) -> float:
        """The share of people in the ceiling class, or 0 if the model has none. Its error is in `classes`.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("rasch", ceiling_inflated=True)
            >>> data = mx.simulate(model, {"difficulty": [0, 1, 1, 2, 2], "ceiling_share": 0.2}, 1000)
            >>> round(mx.fit(model, data).ceiling_share, 1)
            0.2
        """
        return self.record.special_share("ceiling")

    @property
    def careless_share(self) -> float:
        """The share of people in the careless class, or 0 if the model has none. Its error is in `classes`.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("graded", careless=True)
            >>> params = {"thresholds": [[0, 1, 2]] * 8, "discrimination": 2.5, "careless_share": 0.2}
            >>> round(mx.fit(model, mx.simulate(model, params, 1000), starts=1).careless_share, 1)
            0.2
        """
        return self.record.special_share("careless")

    @property
    def speeded_share(self) -> float:
        """The share of people who guess from some item on, or 0 if the model has no speeded classes.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.speeded_share
            0.0
        """
        return self.record.special_share("speeded")

    @property
    def entropy(self) -> float:
        """How clearly people fall into the classes, from 0 to 1. It is NaN with one class.

        The special classes, such as the zero class, count among the classes.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
            >>> 0.5 < fit.entropy < 1
            True
        """
        with one_blas_thread():
            return self.record.classification.entropy

    @property
    def problems(self) -> list[Problem]:
        """What is wrong with the result, as a list of sentences that each have a `kind`.

        In a fit, the estimates that a problem touches have no standard error.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [0, 1, 2, 3, 4, 5]}, 300)
            >>> fit = mx.fit(mx.Model("rasch", ceiling_inflated=True), data)
            >>> [problem.kind for problem in fit.problems]
            ['share on its boundary']
        """
        with one_blas_thread():
            return self._warn_of(self.record.problems)

    @property
    def notices(self) -> list[str]:
        """What was set aside, left out or recoded in the data, as a list of sentences.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.notices[0]
            "Simulated data: this is mixirt's built-in example, and nobody in it is real."
        """
        return list(self.record.notices)

    @property
    def items(self) -> pd.DataFrame:
        """A table with a row for each `class`, `item` and `parameter`.

        It gives the `estimate`, its `se`, and the 95% interval from `lower` to `upper`. `factor` names the
        latent variable of a discrimination.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).items)
            ['class', 'item', 'parameter', 'estimate', 'se', 'lower', 'upper', 'factor']
        """
        table = tables.items(self._estimates)
        table.attrs = tables.items_context(self.record.estimates, self.record.parameterisation)
        return table

    @property
    def classes(self) -> pd.DataFrame:
        """A table with a row for each `class`. Class 0 is the zero class.

        It gives the class's `share` with its `se`, `lower` and `upper`, and the `mean` and `sd` of a lone
        trait. With careless or speeded classes it adds each one's `name`, and with known groups the `group`.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", zero_inflated=True), mx.example()).classes)
            ['class', 'share', 'se', 'lower', 'upper', 'mean', 'sd']
        """
        return tables.classes(self._estimates, self.record.parameterisation)

    @property
    def trait(self) -> pd.DataFrame:
        """A table of the trait's distribution, with a row for each `class` and `parameter`.

        The parameters are the mean and SD, the density's own parameters, skewness and excess kurtosis. Each
        row has its `estimate`, its `se`, and the 95% interval from `lower` to `upper`. The mean and SD are of
        the whole class. The shape is that among people with the same covariates and known group.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).trait)
            ['class', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.trait(self._estimates)

    @property
    def factors(self) -> pd.DataFrame:
        """A table with a row for each `class`, `factor` and `parameter`. An occasion counts as a factor.

        The parameters are the mean, the SD and any zero share. Each row has its `estimate`, its `se`, and the
        95% interval from `lower` to `upper`.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).factors)
            ['class', 'factor', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.factors(self._estimates, self.record.parameterisation)

    @property
    def standardised_loadings(self) -> pd.DataFrame:
        """A table with the `loading` of each `item` on each `factor`, in each `class`.

        These are the loadings of a factor analysis: λ = a·sd / √(1.702² + a'Σa), for discriminations a on
        latent variables with covariance Σ.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).standardised_loadings)
            ['class', 'item', 'factor', 'loading']
        """
        return tables.standardised_loadings(self._estimates, self.record.parameterisation)

    @property
    def correlations(self) -> pd.DataFrame:
        """A table with a row for each `class` and pair of correlated latent variables.

        The pair is in `factor_1` and `factor_2`. Each row has its `estimate`, its `se`, and the 95% interval
        from `lower` to `upper`.

        Examples:
            >>> import mixirt as mx
            >>> two = mx.Model("graded", factors={"body": "interest:appetite", "mind": "guilt:despair"})
            >>> list(mx.fit(two, mx.example()).correlations)
            ['class', 'factor_1', 'factor_2', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.correlations(self._estimates)

    @property
    def zero_patterns(self) -> pd.DataFrame:
        """A table with a row for each pattern of zero states.

        Each factor has a column that is true where it is in its zero state. Then come the pattern's `share`,
        `se`, `lower` and `upper`.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("2pl", factors={"a": "q1:q5", "b": "q6:q10"}, zero_inflated="each")
            >>> data = mx.Responses(mx.example("classes").frame.head(500), "q1:q10")
            >>> list(mx.fit(model, data, starts=1).zero_patterns)
            ['a', 'b', 'share', 'se', 'lower', 'upper']
        """
        return tables.zero_patterns(self._estimates, self.record.parameterisation)

    @property
    def zero_odds_ratios(self) -> pd.DataFrame:
        """A table of how the factors' zero states go together, for a model with `zero_inflated='each'`.

        For each pair, `factor_1` and `factor_2`, it gives the `odds_ratio` with its `se`, `lower` and
        `upper`.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("2pl", factors={"a": "q1:q5", "b": "q6:q10"}, zero_inflated="each")
            >>> data = mx.Responses(mx.example("classes").frame.head(500), "q1:q10")
            >>> list(mx.fit(model, data, starts=1).zero_odds_ratios)
            ['factor_1', 'factor_2', 'odds_ratio', 'se', 'lower', 'upper']
        """
        return tables.zero_odds_ratios(self._estimates)

    @property
    def guessing(self) -> pd.DataFrame:
        """A table of what the careless and speeded classes have besides their shares.

        For each `class`, the `parameter` is the chance of a right guess, or the mean or SD of the position at
        which guessing begins. Each row has its `estimate`, its `se`, and the 95% interval from `lower` to
        `upper`.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("rasch", careless=True), mx.example("classes"), starts=1).guessing)
            ['class', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.guessing(self._estimates)

    @property
    def effects(self) -> pd.DataFrame:
        """A table of the covariates' effects, with a row for each `term` in each `class`.

        `on` says what the effect is on. Those on a trait are slopes, and the others are log odds, against
        class 1 or against not being in the zero class. Each row has its `estimate`, its `se`, and the 95%
        interval from `lower` to `upper`.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", trait_on="age"), mx.example()).effects)
            ['on', 'class', 'term', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.effects(self._estimates)

    @property
    def odds_ratios(self) -> pd.DataFrame:
        """A table of the `effects` on class membership and on the zero class, as odds ratios.

        Its columns are `on`, `class`, `term`, `odds_ratio`, and the 95% interval from `lower` to `upper`.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("graded", zero_inflated=True, zero_on="female")
            >>> list(mx.fit(model, mx.example()).odds_ratios)
            ['on', 'class', 'term', 'odds_ratio', 'lower', 'upper']
        """
        return tables.odds_ratios(self._estimates)

    @property
    def groups(self) -> pd.DataFrame:
        """A table with a row for each known `group` and `parameter`.

        The parameters are the trait's mean and SD, and the share in each special class. Each row has its
        `estimate`, its `se`, and the 95% interval from `lower` to `upper`. Latent classes add a column
        `class`, and several factors a column `factor`.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", groups="female"), mx.example()).groups)
            ['group', 'parameter', 'estimate', 'se', 'lower', 'upper']
        """
        return tables.groups(self._estimates, self.record.parameterisation)

    @property
    def classification(self) -> pd.DataFrame:
        """A table with a row for each `class`, about the people for whom it is the most likely one.

        It gives their number `n`, and their mean probability of each class in `p_zero`, `p_class_1` and so
        on.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit(mx.Model("graded", zero_inflated=True), mx.example()).classification)
            ['class', 'n', 'p_zero', 'p_class_1']
        """
        with one_blas_thread():
            return tables.classification(self.record.classification, self.record.parameterisation)

    def density(self, theta: Any = None) -> pd.DataFrame:
        """Each class's trait density, of area 1, with a pointwise 95% band.

        Args:
            theta: The values to give it at; by default evenly spaced ones.

        Returns:
            A table with the `density` of each `class` at each `theta`, and its band from `lower` to `upper`.
            Several factors add a column `factor`.

        Examples:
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
            data: The rows to draw for; by default the fitted data.
            draws: How many sets of values.
            seed: The seed of the random numbers. The same seed gives the same result.
            condition_on: Columns, or 'none'. By default every usable column beside the items.
            items: Draw from the answers to these alone.

        Returns:
            For each draw k, `theta_k` and `class_k`; with several latent variables, `theta_NAME_k` for each
            too. A factor is NaN in a class or a zero state that has no value on it.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).plausible_values(draws=2, condition_on="female"))[-5:]
            ['theta_1', 'theta_2', 'class_1', 'class_2', 'answered']
        """
        from mixirt.inference.plausible_values import PlausibleValues

        count, seed = whole_number("draws", draws, 1, 100_000), checked_seed(seed)
        rows = self._rows(data, self._view.chosen(items))
        fitted_data = self.record.sample.data if self.record.has_sample else None
        values = PlausibleValues(rows, condition_on, fitted_data)
        with one_blas_thread():
            scorers = self._scorers(rows, count, seed)
            table = values.table(scorers, count // len(scorers), seed)
        give_notices(values.notices)
        return table

    def _scorers(self, rows: Rows, count: int, seed: int) -> list[Scorer]:
        """One for the estimate, or one for each of `count` draws of the parameters."""
        raise NotImplementedError

    def _simulated(
        self, params: Parameters, linking: Linking, n: int | None, seed: int, covariates: Any
    ) -> Responses:
        """Without `covariates`, the people are like the fitted ones, and by default as many."""
        record = self.record
        if covariates is None:
            covariates = record.sample if record.has_sample else None
            if n is None and record.n:  # given parameters have no people
                n = record.n
        return simulated(record.parameterisation, params, n, seed, covariates, linking)

    def _warn_of(self, problems: list[Problem]) -> list[Problem]:
        """Raise each problem's typed warning, once."""
        for problem in problems:
            if problem not in self._warned:
                self._warned.add(problem)
                warn(problem, self._WARNINGS[problem.kind])
        return list(problems)

    @property
    def _estimates(self) -> pd.DataFrame:
        with one_blas_thread():
            self._warn_of(self.record.problems)
            return self.record.estimates

    def _read(self, data: Any, items: list[str] | None) -> tuple[Responses, list[str] | None]:
        """New rows, and the items to score them on if not all."""
        return self.record.parameterisation.schema.read(data, items), items

    def _rows(self, data: Any, items: list[str] | None = None) -> Rows:
        record = self.record
        if data is None and not record.has_sample:
            raise MixirtError(f"A saved {record.noun} holds no answers. Give score the data to score.")
        rows = Rows.read(
            record.parameterisation, *self._read(record.sample.data if data is None else data, items)
        )
        if lacking := np.count_nonzero(~rows.complete):
            warn(f"{lacking:,} rows lack a covariate, and get no score.", DataNotice)
        return rows

    def _repr_html_(self) -> str:
        from mixirt.report.page.notebook import result_html

        with one_blas_thread():
            return result_html(self.record)
