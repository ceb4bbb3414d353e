"""`Posterior`: a model's draws."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixirt.api.result import Result
from mixirt.api.session import DEFAULT_SEED, checked_seed, give_notices, one_blas_thread
from mixirt.arguments import Names, one_of, whole_number
from mixirt.bayes import export, saving, scores
from mixirt.bayes.draws import Draws
from mixirt.bayes.predictive import Predictive, predictive_check
from mixirt.bayes.problems import WARNINGS, unsettled
from mixirt.data import Responses
from mixirt.data.outputs import write_file
from mixirt.errors import ModelError
from mixirt.report import figures, posterior_text
from mixirt.report.result_view import ResultView
from mixirt.results.scores import METHODS, Rows, Scorer
from mixirt.scoring.t_scores import with_t_scores
from mixirt.streams import random_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixirt.report.page.blocks import Page


class PredictiveCheck(Predictive):
    """What `Posterior.check` returns. Print it for a summary.

    Both tables give the `observed` value, the mean `expected` of the simulated data sets, their 95% range
    from `lower` to `upper`, and the share `p` of them that lie above the observed value.

    Attributes:
        sum_scores: A table of the number of people with each sum `score`.
        pairs: A table of the correlation of `item_1` with `item_2`, with the worst reproduced pair first.
        sum_score_p: The posterior predictive p-value of all the sum scores. A value near 0 means misfit.
        pairs_p: The same for the worst pair.

    Examples:
        >>> import mixirt as mx
        >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
        >>> list(posterior.check(replicates=20).pairs)
        ['item_1', 'item_2', 'observed', 'expected', 'lower', 'upper', 'p']
    """

    def __repr__(self) -> str:
        return posterior_text.predictive(self)


class Posterior(Result[Draws]):
    """The draws from a model's posterior, as `mx.sample` returns them. Print it for a summary.

    In its tables `estimate` is the posterior mean, `se` the posterior SD, and `lower` and `upper` the central
    95% interval. Labels are aligned before anything is summarised. The examples take far fewer draws than
    real work needs.

    Examples:
        >>> import mixirt as mx
        >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
        >>> posterior
        <Posterior rasch: 2 × 20 draws, fixed length>
    """

    _WARNINGS = WARNINGS

    @property
    def priors(self) -> dict[str, str]:
        """The prior in force for each kind of parameter that the model has, written as `Model` takes it.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.priors["sd"]
            'lognormal:0,0.75'
        """
        return {kind: str(prior) for kind, prior in self.record.parameterisation.prior.by_kind.items()}

    @property
    def converged(self) -> bool:
        """Whether R-hat, the effective sample sizes, the divergences and the integration are all good.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.converged  # 40 draws are too few
            False
        """
        return not unsettled(self.record.problems)

    @property
    def stopped(self) -> str:
        """The reason why sampling stopped.

        It is 'diagnostics good', 'cap', 'separate modes', 'divergences', 'coarse grid' or 'fixed length'.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.stopped
            'fixed length'
        """
        return self.record.run.stopped

    @property
    def diagnostics(self) -> dict[str, float]:
        """The largest `r_hat`, the smallest `ess` and `ess_tail`, and the number of `divergences`.

        They cover every reported number, the log-likelihood and the conditional deviance.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> list(posterior.diagnostics)
            ['r_hat', 'ess', 'ess_tail', 'divergences']
        """
        return self.record.diagnostics

    @property
    def chains(self) -> pd.DataFrame:
        """A table with a row for each `chain`. Those that sit in the same mode have the same `mode`.

        `start_mass` is roughly the probability of the mode in which the chain began. `loglik` and
        `conditional_deviance` are its means, and `divergences`, `step_size` and `steps_per_draw` describe its
        sampler.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.chains["chain"].tolist()
            [1, 2]
        """
        return self.record.chains.copy()

    @property
    def draws(self) -> pd.DataFrame:
        """A table with a row for each chain and draw, and a column for each reported number.

        The columns have names such as 'class 2: q7: difficulty', and end with 'loglik' and 'conditional
        deviance'.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.draws["class 1: q7: difficulty"].shape
            (40,)
        """
        record = self.record
        index = pd.MultiIndex.from_product([range(1, size + 1) for size in record.trace.loglik.shape])
        table = pd.DataFrame(record.watched.reshape(len(index), -1), index, record.watched_names, copy=True)
        return table.rename_axis(["chain", "draw"])

    @property
    def criteria(self) -> dict[str, float]:
        """The information criteria by name, on the deviance scale, where lower is better.

        `waic`, `loo` and `dic` use the marginal likelihood, and `p_waic`, `p_loo` and `p_dic` are their
        effective numbers of parameters. There are also `waic_se`, `loo_se`, `mean_deviance`, the number of
        people `loo_unreliable` whose Pareto k exceeds 0.7, and all of `conditional_criteria`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.criteria["loo"] > posterior.criteria["mean_deviance"]
            True
        """
        with one_blas_thread():
            self._warn_of(self.record.problems)
            return dict(self.record.criteria)

    @property
    def conditional_criteria(self) -> dict[str, float]:
        """Sen, Cohen and Kim's AIC and BIC, from the deviance given each person's trait and class.

        They are for reproducing BUGS results. To choose a model, use `loo`. The keys are
        `conditional_deviance`, its Monte Carlo error `conditional_deviance_mcse`, `conditional_params`,
        `conditional_aic` and `conditional_bic`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.conditional_criteria["conditional_params"]
            21
        """
        return dict(self.record.conditional)

    def of_chains(self, chains: Iterable[int]) -> "Posterior":
        """The posterior by some chains alone, such as those of one mode.

        Args:
            chains: Their numbers, from 1, as in the table `chains`.

        Returns:
            A `Posterior`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> len(posterior.of_chains([2]).draws)
            20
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
            data: The rows to score. By default they are the sampled data.
            method: Only 'eap' is possible, as the scores are posterior means.
            draws: How many draws to average over. The default is 400, or 100 with more than two latent
                variables.
            items: The items to score on. By default all are used.

        Returns:
            A table with the id, `theta`, `se`, `class`, each class's probability, the number `answered` and
            `t_score`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> list(posterior.score(draws=5))[:3]
            ['id', 'theta', 'se']
        """
        if one_of("method", method, METHODS) != "eap":
            raise ModelError(
                f"method cannot be {method!r} for a posterior, whose scores are means. Use 'eap'."
            )
        count = self.record.affordable(400) if draws is None else whole_number("draws", draws, 1, 10**6)
        with one_blas_thread():
            table = scores.scores(self.record, self._rows(data, self._view.chosen(items)), count)
            return with_t_scores(table, self._view.draws, self.record.regular_shares)

    def check(self, replicates: int = 400, seed: int = DEFAULT_SEED) -> PredictiveCheck:
        """Posterior predictive checks of the sum scores and of every pair of items.

        Args:
            replicates: The number of data sets simulated, each from its own draw.
            seed: The seed of the random numbers. The same seed gives the same result.

        Returns:
            The tables `sum_scores` and `pairs`, with a p-value for each: `sum_score_p` and `pairs_p`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> list(posterior.check(replicates=20).sum_scores)
            ['score', 'observed', 'expected', 'lower', 'upper', 'p']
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
        """Estimate the share of the population above a severity, as `Fit.prevalence` does.

        Args:
            above: One severity or several.
            by: A column of groups, which need not be in the model.
            on: The scale of the severities: 'theta', or 'score' for the expected sum of the items.
            factor: The name of one of several factors. By default their composite is used.
            draws: How many draws of the parameters to use.

        Returns:
            A table with `group`, `n`, `above`, `estimate`, `se`, `lower` and `upper`, for everyone and then
            each group. With `by`, it adds each group's `difference` from the first, and that difference's
            interval.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.prevalence(0, draws=20)["estimate"].round(1).tolist()
            [0.5]
        """
        from mixirt.inference import prevalence
        from mixirt.inference.severity import Severity

        record, count = self.record, whole_number("draws", draws, 20, 10**6)
        severity = Severity.checked(record.parameterisation, record.quadrature, above, on, factor)
        with one_blas_thread():
            self._warn_of(record.problems)
            table, notices = prevalence.of_draws(record.sample, record.draws(count), severity, by)
        give_notices(notices)
        return table

    def simulate(self, n: int | None = None, seed: int = DEFAULT_SEED, covariates: Any = None) -> Responses:
        """As `Fit.simulate`, from one draw of the parameters, which the seed picks.

        Args:
            n: The number of people; by default as many as were fitted, or as `covariates` has rows.
            seed: The seed of the random numbers. The same seed gives the same result.
            covariates: A table with a row per person.

        Returns:
            `Responses` on the same items, with each person's trait and class in `.truth`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.simulate(100).n
            100
        """
        record = self.record
        rng = random_stream(checked_seed(seed), record.xs[0])
        linking, x = record.draw(int(rng.integers(len(record.xs))))
        return self._simulated(record.parameterisation.unpack(x), linking, n, seed, covariates)

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """Hand the aligned draws to ArviZ, which must be installed.

        Args:
            log_likelihood: Whether to add each person's marginal log-likelihood at every draw.

        Returns:
            ArviZ's own object, with the groups `posterior` and `sample_stats`.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.to_arviz().posterior["difficulty"].shape
            (2, 20, 20)
        """
        return export.to_arviz(self.record, log_likelihood)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """As JSON, whole or not at all. The file holds no person's answers.

        It replaces a model that mixirt saved earlier, and any other file only with `force`.

        Args:
            path: The file to write, which `mx.load` opens.
            force: Overwrite a file that mixirt did not save.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.save("posterior.json")
            >>> mx.load("posterior.json")
            <Posterior rasch: 2 × 20 draws, fixed length>
        """
        with one_blas_thread():
            write_file(path, saving.dumps(self.record), force)

    def summary(self) -> str:
        """Give the text that printing shows.

        Returns:
            An account of the run, the criteria, any problems and the tables of estimates.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.summary().splitlines()[0]
            'Model: rasch'
        """
        with one_blas_thread():
            return posterior_text.summary(self.record)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        chains, draws = self.record.trace.loglik.shape
        return f"<Posterior {self.model.name}: {chains} × {draws:,} draws, {self.stopped}>"

    def plot_trace(self, name: str = "loglik", ax: "Axes | None" = None) -> "Axes":
        """Draw each chain's values of one column of `draws`.

        Args:
            name: The name of the column.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> posterior = mx.sample("rasch", mx.example("classes"), chains=2, warmup=20, draws=20)
            >>> posterior.plot_trace("loglik").get_xlabel()
            'Draws of loglik'
        """
        return figures.traces.trace(self.record, name, ax)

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
