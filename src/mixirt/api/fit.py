"""`Fit`: a model fitted by maximum likelihood."""

from dataclasses import asdict
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixirt.api.fit_inference import FitInference
from mixirt.api.fit_scoring import FitScoring
from mixirt.api.session import DEFAULT_SEED, one_blas_thread
from mixirt.arguments import Names, one_of
from mixirt.checks.result import Checks
from mixirt.data import Responses
from mixirt.data.outputs import write_file
from mixirt.report import check_text, text
from mixirt.report.result_view import ResultView
from mixirt.results import serialization
from mixirt.results.problems import WARNINGS
from mixirt.results.scores import METHODS, Rows, Scorer
from mixirt.scoring.t_scores import with_t_scores

if TYPE_CHECKING:
    from mixirt.report.page.blocks import Page


class Check(Checks):
    """How well a fitted model accounts for its answers, from `fit.check()`. Print it for a summary.

    The tests are in `overall`, `sum_score_test`, `all_zero`, `items`, `s_x2`, `pairs` and `persons`.
    Precision is in `reliability` and `score_table`. Each part is computed when it is first asked for.
    A number that cannot be given is NaN, and `notes` says why.

    Examples:
        >>> import mixirt as mx
        >>> check = mx.fit("graded", mx.example()).check()
        >>> check.summary().splitlines()[0]
        'Checks of: graded'
    """

    def summary(self) -> str:
        """Give the text that printing shows.

        Returns:
            The findings in words, and then tables of the items, the worst pairs and the reliability.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.check().summary().splitlines()[1]
            '2,000 people, 9 items'
        """
        return check_text.summary(self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Check of {self.fitted.model.name}: print it for a summary>"


class Fit(FitInference, FitScoring):
    """A model fitted by maximum likelihood, as `mx.fit` returns it. Print it for a summary.

    Standard errors are computed when a table is first asked for.

    Examples:
        >>> import mixirt as mx
        >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
        >>> fit.model.name, fit.n, fit.n_params, fit.converged
        ('graded, zero class', 2000, 37, True)
    """

    _WARNINGS = WARNINGS

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood at the estimates, without any prior or penalty.

        Any sampling weights are scaled to sum to `n`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
            >>> fit.loglik > mx.fit("graded", mx.example()).loglik
            True
        """
        return self.record.loglik

    @property
    def effective_params(self) -> float:
        """The effective number of parameters: trace(H⁻¹V) under a survey design, and otherwise `n_params`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example(weight="weight", strata="stratum", psu="psu"))
            >>> fit.n_params < round(fit.effective_params)  # unequal weights cost precision
            True
        """
        return self.record.effective_params

    @property
    def aic(self) -> float:
        """Akaike's information criterion, −2 · loglik + 2 · n_params. Lower is better.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> round(fit.aic + 2 * fit.loglik), fit.n_params
            (72, 36)
        """
        return self.record.criteria["aic"]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, −2 · loglik + log(n) · n_params. Lower is better.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
            >>> fit.bic < mx.fit("graded", mx.example()).bic
            True
        """
        return self.record.criteria["bic"]

    @property
    def sabic(self) -> float:
        """The sample-size adjusted BIC, which has (n + 2) / 24 in place of n. Lower is better.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.aic < fit.sabic < fit.bic
            True
        """
        return self.record.criteria["sabic"]

    @property
    def design_aic(self) -> float:
        """The AIC for a survey design, which counts `effective_params` (Lumley & Scott, 2015).

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example(weight="weight", strata="stratum", psu="psu"))
            >>> round(fit.design_aic + 2 * fit.loglik - 2 * fit.effective_params)
            0
        """
        return self.record.design_aic

    @property
    def converged(self) -> bool:
        """Whether the optimiser reached a maximum, and the integration is fine enough there.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.converged
            True
        """
        return self.record.solution.converged

    @property
    def starts(self) -> pd.DataFrame:
        """A table with a row for each start of the search. Only the most promising are run to convergence.

        The columns are the start's `origin`, the `loglik` that it reached, its `iterations`, and whether it
        `converged`.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).starts)
            ['origin', 'loglik', 'iterations', 'converged']
        """
        table = pd.DataFrame([asdict(outcome) for outcome in self.record.solution.starts])
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="start"))

    def score(self, data: Any = None, method: str = "eap", *, items: Names | None = None) -> pd.DataFrame:
        """A row for every row of `data`, which may be a bare table; by default the fitted data.

        `theta` is the trait given that the person is in neither the zero nor the ceiling class. 'eap'
        averages over the classes; 'map' and 'wle' take the most likely one. `t_score` is `theta` on a scale
        with mean 50 and SD 10 in the calibration population, and NaN for someone without answers.

        Args:
            data: The rows, or one person's answers as a mapping from items.
            method: 'eap', 'map' or 'wle'.
            items: Score on these alone, such as a short form's. The data need hold no others.

        Returns:
            The id, `theta`, `se`, `t_score`, `class`, each class's probability and the number `answered`.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.score({"mood": 2, "sleep": 0}, items=["mood", "sleep"])["answered"].tolist()
            [2]
        """
        scorer = self._scorers(self._rows(data, self._view.chosen(items)))[0]
        table = scorer.scores(one_of("method", method, METHODS))
        return with_t_scores(table, self._view.draws, self.record.regular_shares)

    def check(self) -> Check:
        """Overall fit, sum scores, item fit, local dependence, person fit, reliability and a score table.

        Returns:
            A `Check`. It needs the answers, so a loaded fit is refused.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).check()
            <Check of graded: print it for a summary>
        """
        return self._check

    def simulate(self, n: int | None = None, seed: int = DEFAULT_SEED, covariates: Any = None) -> Responses:
        """New people, with `.truth`. Covariates are drawn from the fitted rows unless a table gives them.

        Args:
            n: The number of people; by default as many as were fitted, or as `covariates` has rows.
            seed: The seed of the random numbers. The same seed gives the same result.
            covariates: A table with a row per person.

        Returns:
            `Responses` on the same items.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).simulate(100).truth)
            ['theta', 'class']
        """
        return self._simulated(self.record.solution.params, self.record.linking, n, seed, covariates)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """As JSON, whole or not at all. The file holds no person's answers.

        It replaces a model that mixirt saved earlier, and any other file only with `force`.

        Args:
            path: The file to write, which `mx.load` opens.
            force: Overwrite a file that mixirt did not save.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.save("model.json")
            >>> mx.load("model.json").loglik == fit.loglik
            True
        """
        with one_blas_thread():
            write_file(path, serialization.dumps(self.record), force)

    def summary(self) -> str:
        """Give the text that printing shows.

        Returns:
            The criteria, any problems and notices, and the tables of estimates.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.summary().splitlines()[:2]
            ['Model: graded', '2,000 people, 9 items, 36 parameters']
        """
        with one_blas_thread():
            return text.summary(self.record)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        kinds = "".join(f", {problem.kind}" for problem in self.record.evident_problems)
        return f"<Fit {self.model.name}: loglik {self.loglik:.2f}, BIC {self.bic:.1f}{kinds}>"

    def _scorers(self, rows: Rows, count: int = 1, seed: int = DEFAULT_SEED) -> list[Scorer]:
        solution = self.record.solution
        return [Scorer(self.record.linking, solution.x, rows, solution.quadrature.spacing)]

    @cached_property
    def _check(self) -> Check:
        return Check(self.record, one_blas_thread)

    @cached_property
    def _view(self) -> ResultView:
        return ResultView(self.record, "This model")

    def _page(self, command: str | None) -> "Page":
        from mixirt.report.page.pages import fit_page

        return fit_page(self.record, self._beside(), command)
