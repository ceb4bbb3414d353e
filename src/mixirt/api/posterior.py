"""`Posterior`: a model's draws."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixirt.api.fit_inference import noticed
from mixirt.api.result import Result
from mixirt.api.session import DEFAULT_SEED, checked_seed, one_blas_thread
from mixirt.api.simulated import simulated
from mixirt.bayes import export, saving, scores
from mixirt.bayes.draws import Draws
from mixirt.bayes.predictive import Predictive, predictive_check
from mixirt.bayes.problems import WARNINGS, unsettled
from mixirt.data import Responses
from mixirt.data.outputs import write_file
from mixirt.errors import ModelError
from mixirt.model.spec import Names, one_of, whole_number
from mixirt.report import posterior_text
from mixirt.report.result_view import ResultView
from mixirt.results.scores import METHODS, Rows, Scorer
from mixirt.scoring.t_scores import with_t_scores
from mixirt.streams import random_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixirt.report.page.blocks import Page


class PredictiveCheck(Predictive):
    def __repr__(self) -> str:
        return posterior_text.predictive(self)


class Posterior(Result[Draws]):
    """Print it for a summary.

    In its tables `estimate` is the posterior mean, `se` the posterior SD, and `lower` and `upper` the central
    95% interval. Labels are aligned before anything is summarised.

    Example:
        >>> import mixirt as mx
        >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
        >>> posterior
        <Posterior rasch: 2 × 20 draws, fixed length>
        >>> posterior.priors["sd"]
        'lognormal:0,0.75'
        >>> len(posterior.draws), len(posterior.of_chains([2]).draws)
        (40, 20)
        >>> list(posterior.score(draws=5))[:3]
        ['id', 'theta', 'se']
        >>> list(posterior.check(replicates=20).sum_scores)
        ['score', 'observed', 'expected', 'lower', 'upper', 'p']
        >>> posterior.simulate(100).n
        100
    """

    _WARNINGS = WARNINGS

    @property
    def priors(self) -> dict[str, str]:
        """The prior in force for each kind of parameter that the model has."""
        return {kind: str(prior) for kind, prior in self.record.parameterisation.prior.by_kind.items()}

    @property
    def converged(self) -> bool:
        """Whether R-hat, the effective sample sizes, the divergences and the integration are all good."""
        return not unsettled(self.record.problems)

    @property
    def stopped(self) -> str:
        """'diagnostics good', 'cap', 'separate modes', 'divergences', 'coarse grid' or 'fixed length'."""
        return self.record.run.stopped

    @property
    def diagnostics(self) -> dict[str, float]:
        """The worst over every reported number, the log-likelihood and the conditional deviance."""
        return self.record.diagnostics

    @property
    def chains(self) -> pd.DataFrame:
        """A row per chain. Those that sit in the same mode have the same `mode`."""
        return self.record.chains.copy()

    @property
    def draws(self) -> pd.DataFrame:
        """A row per chain and draw, and a column per reported number."""
        record = self.record
        index = pd.MultiIndex.from_product([range(1, size + 1) for size in record.trace.loglik.shape])
        table = pd.DataFrame(record.watched.reshape(len(index), -1), index, record.watched_names, copy=True)
        return table.rename_axis(["chain", "draw"])

    @property
    def criteria(self) -> dict[str, float]:
        """Marginal `waic`, `loo` and `dic`, on the deviance scale, and all of `conditional_criteria`."""
        with one_blas_thread():
            self.warn_of(self.record.problems)
            return dict(self.record.criteria)

    @property
    def conditional_criteria(self) -> dict[str, float]:
        """Sen, Cohen and Kim's AIC and BIC, from the deviance given each person's trait and class.

        They are for reproducing BUGS results. To choose a model, use `loo`.
        """
        return dict(self.record.conditional)

    def of_chains(self, chains: Iterable[int]) -> "Posterior":
        """The posterior by some chains alone, such as those of one mode.

        Args:
            chains: their numbers, from 1, as in the table `chains`.

        Returns:
            A `Posterior`.
        """
        count = len(self.record.trace.x)
        if not isinstance(chains, Iterable) or not (chains := list(chains)):
            raise ModelError("of_chains takes a list of chain numbers, such as [1, 3].")
        which = {whole_number("A chain's number", number, 1, count) - 1 for number in chains}
        return Posterior(self.record.of_chains(sorted(which)))

    def score(
        self, data: Any = None, method: str = "eap", draws: int | None = None, *, items: Names | None = None
    ) -> pd.DataFrame:
        """The table of `Fit.score`, averaged over draws of the parameters. `class` is the posterior mode.

        Args:
            data: the rows to score; by default the sampled data.
            method: only 'eap'.
            draws: 400 by default, or 100 with more than two latent variables.
            items: score on these alone.
        """
        if one_of("method", method, METHODS) != "eap":
            raise ModelError(
                f"method cannot be {method!r} for a posterior, whose scores are means. Use 'eap'."
            )
        count = self.record.affordable(400) if draws is None else whole_number("draws", draws, 1, 10**6)
        with one_blas_thread():
            table = scores.scores(self.record, self._rows(data, self._view.chosen(items)), count)
            return with_t_scores(table, self._view.draws, self.record.shares)

    def check(self, replicates: int = 400, seed: int = DEFAULT_SEED) -> PredictiveCheck:
        """Posterior predictive checks of the sum scores and of every pair of items.

        Args:
            replicates: the number of data sets simulated, each from its own draw.
            seed: for the random numbers.

        Returns:
            The tables `sum_scores` and `pairs`, with a p-value for each: `sum_score_p` and `pairs_p`.
        """
        rng = np.random.default_rng(checked_seed(seed))
        with one_blas_thread():
            found = predictive_check(self.record, whole_number("replicates", replicates, 20, 10**6), rng)
        return PredictiveCheck(**vars(found))

    def prevalence(
        self,
        above: float | Iterable[float],
        by: str | None = None,
        *,
        on: str = "theta",
        factor: str | None = None,
        draws: int = 400,
    ) -> pd.DataFrame:
        """As `Fit.prevalence`, over `draws` of the parameters."""
        from mixirt.inference import prevalence
        from mixirt.inference.severity import Severity

        record, count = self.record, whole_number("draws", draws, 20, 10**6)
        severity = Severity.checked(record.parameterisation, record.quadrature, above, on, factor)
        with one_blas_thread():
            self.warn_of(record.problems)
            return noticed(*prevalence.of_draws(record.sample, record.draws(count), severity, by))

    def simulate(self, n: int | None = None, seed: int = DEFAULT_SEED, covariates: Any = None) -> Responses:
        """As `Fit.simulate`, from one draw of the parameters, which the seed picks.

        Args:
            n: the number of people; by default as many as were fitted, or as `covariates` has rows.
            seed: for the random numbers.
            covariates: a table with a row per person.
        """
        record = self.record
        linking, x = record.draw(
            int(random_stream(checked_seed(seed), record.xs[0]).integers(len(record.xs)))
        )
        if covariates is None:
            n, covariates = record.n if n is None else n, record.sample if record.has_sample else None
        return simulated(
            record.parameterisation, record.parameterisation.unpack(x), n, seed, covariates, linking
        )

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """The aligned draws. With `log_likelihood`, also each person's marginal one at every draw."""
        return export.to_arviz(self.record, log_likelihood)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """As JSON, whole or not at all. The file holds no person's answers.

        It replaces a model that mixirt saved earlier, and any other file only with `force`.

        Args:
            path: the file to write, which `mx.load` opens.
            force: overwrite a file that mixirt did not save.
        """
        with one_blas_thread():
            write_file(path, saving.dumps(self.record), force)

    def summary(self) -> str:
        """The text that printing shows: the run, the criteria, any problems and the estimates."""
        with one_blas_thread():
            return posterior_text.summary(self.record)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        chains, draws = self.record.trace.loglik.shape
        return f"<Posterior {self.model.name}: {chains} × {draws:,} draws, {self.stopped}>"

    def plot_trace(self, name: str = "loglik", ax: "Axes | None" = None) -> "Axes":
        """Each chain's draws of one column of `draws`.

        Args:
            name: the column.
            ax: the axes to draw on; by default a new figure.
        """
        from mixirt.report.figures.traces import trace

        return trace(self.record, name, ax)

    def _scorers(self, rows: Rows, count: int, seed: int) -> list[Scorer]:
        record, total = self.record, len(self.record.xs)
        chosen = random_stream(seed, record.xs[0]).choice(total, count, replace=count > total)
        return [scores.scorer(record, k, rows) for k in chosen]

    @cached_property
    def _view(self) -> ResultView:
        return ResultView(self.record, "Posterior mean")

    @cached_property
    def _default_check(self) -> Predictive:
        return self.check()

    def _sum_scores(self) -> list[tuple[ResultView, pd.DataFrame]]:
        return [(self._view, self._default_check.sum_scores)]

    def _page(self, command: str | None) -> "Page":
        from mixirt.report.page.pages import posterior_page

        check = self._default_check if self.record.has_sample else None
        return posterior_page(self.record, self._beside(), check, command)
