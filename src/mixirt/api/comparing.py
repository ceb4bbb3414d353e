"""Comparing models of the user's own choosing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from mixirt.analysis import lrt as ratios
from mixirt.analysis.candidate_models import CandidateModels, Criterion, comparison, is_sound, named
from mixirt.analysis.dimensionality import DOMINANT_SHARE, Screen, screen
from mixirt.analysis.lo_mendell_rubin import lo_mendell_rubin
from mixirt.analysis.one_trait import usual_family
from mixirt.api.fit import Fit
from mixirt.api.session import (
    DEFAULT_SEED,
    as_model,
    as_responses,
    bootstrap_draws,
    checked_starts,
    one_blas_thread,
    searching,
)
from mixirt.arguments import one_of
from mixirt.data import Responses, complete_rows
from mixirt.errors import ModelError, listing
from mixirt.estimation.effort import Effort
from mixirt.likelihood.estimation_data import EstimationData, coding_needs, covariates_of
from mixirt.model import Model
from mixirt.model.densities import Ramsay
from mixirt.model.items import SLOPE
from mixirt.report import text
from mixirt.results.fitted import Fitted


def compare(
    models: Iterable[Model | str] | Mapping[str, Model | str],
    data: Any,
    *,
    starts: int | None = None,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
) -> pd.DataFrame:
    """Fit several models to the rows that all of them can use, and rank them by BIC.

    Args:
        models: A list of models or family names. A mapping gives them names of your own.
        data: `Responses`, or a table of answers.
        starts: How many starts to run for each model. By default they go on until further gains are unlikely.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A table like `Analysis.table`, with the best model first.

    Examples:
        >>> import mixirt as mx
        >>> models = {"plain": "graded", "zero": mx.Model("graded", zero_inflated=True)}
        >>> mx.compare(models, mx.example())["model"].tolist()
        ['zero', 'plain']
    """
    models = [models] if isinstance(models, Model | str) else models
    listed = [as_model(model) for model in (models.values() if isinstance(models, Mapping) else models)]
    fits = fitted_together(listed, as_responses(data), starts, seed, workers)
    if isinstance(models, Mapping):
        by_name = {str(name): fits[model] for name, model in zip(models, listed, strict=True)}
        return ranked(by_name, in_words=False)
    return ranked(named(fits.values()))


def ranked(fits: Mapping[str, Fitted], in_words: bool = True) -> pd.DataFrame:
    """The table of `compare`. With `in_words`, a report spells out each model in place of its name."""
    from mixirt.report.paper import model_words

    with one_blas_thread():
        table = comparison(fits, Criterion.from_fit(min(fits.values(), key=lambda fitted: fitted.n_params)))
    if in_words:
        table.attrs["titles"] = {name: model_words(fitted.parameterisation) for name, fitted in fits.items()}
    return table


def fitted_together(
    listed: list[Model], responses: Responses, starts: int | None, seed: int, workers: int | None
) -> dict[Model, Fitted]:
    """On the rows that all can use, and with none ending below one that it contains."""
    if not listed:
        raise ModelError("compare needs at least one model.")
    starts = checked_starts(starts)
    within = complete_rows(responses, {column for model in listed for column in covariates_of(model)})
    keys = {model: _data_needs(responses, model) for model in listed}
    samples = {key: EstimationData.prepare(responses, model, within) for model, key in keys.items()}
    fitted_items = [set(sample.schema.coding.items) for sample in samples.values()]
    if uneven := set.union(*fitted_items) - set.intersection(*fitted_items):
        raise ModelError(
            f"Only some of the models can use {listing(sorted(uneven))}, so their likelihoods cannot be "
            "compared. Leave those items out."
        )
    with searching(samples[keys[listed[0]]], seed, workers) as first:
        searches = {key: first.on(sample) for key, sample in samples.items()}
        # A bad model is refused before any is fitted, and none is first fitted as another's parent.
        for model in sorted(keys, key=lambda model: len(searches[keys[model]].parameterisation(model))):
            searches[keys[model]].fit(model, starts)
        fits = {model: Fitted(searches[key].fit(model), samples[key], seed) for model, key in keys.items()}
        for inner, outer in permutations(sorted(fits, key=lambda model: fits[model].n_params), 2):
            if ratios.is_below(fits[inner], fits[outer]) and ratios.is_nested(fits[inner], fits[outer]):
                fits[outer] = ratios.not_below(fits[inner], fits[outer], searches[keys[outer]])
    return fits


def _data_needs(data: Responses, model: Model) -> tuple[object, ...]:
    """Models that agree in these can share an `EstimationData`."""
    exploratory = model.factors if isinstance(model.factors, int) else 0
    return tuple(model.covariates.items()), model.groups, coding_needs(data, model), exploratory


def lrt(
    null: Fit,
    alternative: Fit,
    *,
    method: str = "auto",
    bootstrap: bool | int | None = None,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
) -> ratios.LikelihoodRatio:
    """Test a fit against a larger one that contains it, both of the same people.

    Args:
        null: The `Fit` of the smaller model.
        alternative: The `Fit` of the larger model.
        method: 'auto' uses the chi-square distribution where it holds, and the bootstrap elsewhere (added
            classes, components, guessing, specific or exploratory factors, a style). 'lmr' is the
            Lo-Mendell-Rubin test of K classes against K - 1, which is quick but often finds a class too many.
        bootstrap: True or false overrules the choice of 'auto'. A number caps the draws.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A test with `statistic`, `df`, `p_value` and `method`. That of 'lmr' also has `adjusted_statistic`
        and `adjusted_p_value`.

    Examples:
        >>> import mixirt as mx
        >>> data = mx.example()
        >>> mx.lrt(mx.fit("pcm", data), mx.fit("gpcm", data)).method
        'chi-square'
    """
    is_lmr = one_of("method", method, ("auto", "lmr")) == "lmr"
    if is_lmr and bootstrap:
        raise ModelError("method='lmr' draws no data sets. Leave out either it or bootstrap.")
    if not (isinstance(null, Fit) and isinstance(alternative, Fit)):
        raise ModelError("lrt takes two results of mx.fit: the smaller model's, then the larger one's.")
    inner, outer = sorted((null.record, alternative.record), key=lambda fitted: fitted.n_params)
    _refuse_different_data(inner, outer)
    with searching(replace(outer.sample, notices=()), seed, workers) as search:
        if priors := ratios.added_priors(inner, outer):
            raise ModelError(
                f"The prior on {listing(priors)} keeps [{outer.model.name}] away from [{inner.model.name}], "
                "so their likelihood ratio is no test. Fit both with priors='none'."
            )
        if not ratios.is_nested(inner, outer):
            raise ModelError(
                f"[{inner.model.description}] is not nested in [{outer.model.description}], so their "
                "likelihood ratio is no test. Compare them by BIC with mx.compare."
            )
        outer = ratios.not_below(inner, outer, search)
        if is_lmr:
            return lo_mendell_rubin(inner, outer)
        # A prior holds back the parameters that it is put on, so their ratio falls short of a chi-square.
        held_back = ratios.count_under_priors(inner) != ratios.count_under_priors(outer)
        irregular = held_back or ratios.on_boundary(inner, outer) is None
        draws = bootstrap_draws(irregular if bootstrap is None else bootstrap)
        if held_back and not draws:
            raise ModelError("The added parameters have a prior, so no chi-square holds. Use bootstrap=True.")
        return ratios.bootstrap(inner, outer, draws, search) if draws else ratios.asymptotic(inner, outer)


def _refuse_different_data(inner: Fitted, outer: Fitted) -> None:
    keeps_unused = {coding_needs(fitted.sample.data, fitted.model)[0] for fitted in (inner, outer)}
    inner_sizes, outer_sizes = (
        dict(zip(schema.coding.items, schema.sizes, strict=True))
        for schema in (inner.sample.schema, outer.sample.schema)
    )
    unlike = [item for item, size in inner_sizes.items() if size != outer_sizes.get(item, size)]
    if len(keeps_unused) > 1 and unlike:
        raise ModelError(
            f"Only one of the models keeps the categories of {listing(unlike)} that nobody chose, so they "
            "are not nested. Merge those categories, or compare the models by BIC with mx.compare."
        )
    if not inner.sample.same_people(outer.sample):
        raise ModelError(
            f"The two fits are not of the same people, items and design ({inner.n:,} and {outer.n:,} "
            "people). If a covariate is missing for some, leave those rows out of both."
        )


@dataclass(frozen=True, repr=False)
class RamsaySearch:
    """What `mx.ramsay_search` returns. Print it for the comparison of the curves.

    Attributes:
        table: A row for each curve, lowest BIC first. It has the criteria of `Analysis.table`, and the
            curve's `trait`, `order`, `breaks`, `skewness` and excess `kurtosis`.
        fits: The `Fit` of each curve, by its `trait`, as in 'ramsay:2,3'.
        best: The `Fit` with the lowest BIC among those that are not degenerate.

    Examples:
        >>> import mixirt as mx
        >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
        >>> search = mx.ramsay_search(data, "rasch")
        >>> search.best is search.fits[search.best.model.trait]
        True
    """

    table: pd.DataFrame
    fits: dict[str, Fit]
    best: Fit

    def __repr__(self) -> str:
        columns = ["order", "breaks", "n_params", "loglik", "aic", "bic", "skewness", "kurtosis", "problems"]
        table = self.table[columns + ["design_bic"] * self.best.record.has_design]
        best = (
            f"Best by BIC: {self.best.model.trait}. Order 2 with 2 breaks is the normal. "
            "Kurtosis is excess kurtosis."
        )
        return f"{text.aligned(table, digits=2)}\n\n{text.paragraph(best)}"


def ramsay_search(
    data: Any, model: Model | str | None = None, *, seed: int = DEFAULT_SEED, workers: int | None = None
) -> RamsaySearch:
    """Fit the 25 Ramsay curves of orders 2-6 and 2-6 breaks, as the trait of `model`.

    Args:
        data: `Responses`, or a table of answers.
        model: By default the 2PL or graded model, as suits the codes.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A search with `table` (a row per curve), `fits` and `best`.

    Examples:
        >>> import mixirt as mx
        >>> len(mx.ramsay_search(mx.example("classes"), "rasch").table)
        25
    """
    sample, model = _prepared(data, model)
    with searching(sample, seed, workers) as search:
        candidates = CandidateModels(sample, search)
        normal = candidates.begin(model.replace(trait="normal"))
        curves = [Ramsay(order, breaks) for order, breaks in product(range(2, 7), repeat=2)]
        fits: dict[Ramsay, Fitted] = {}
        for curve in sorted(curves, key=lambda curve: curve.size):
            inside = [
                fit for inner, fit in fits.items() if curve.embed(inner, np.zeros(inner.size)) is not None
            ]
            parent = max([normal, *inside], key=lambda fitted: fitted.loglik)
            if fitted := candidates.fit(model.replace(trait=curve), [parent, normal], Effort(2, 2, 6)):
                fits[curve] = fitted
        by_name = {str(curve): fitted for curve, fitted in fits.items()}
        table = comparison(by_name, candidates.criterion).drop(columns=["model", "classes"])
        shapes = [
            (str(curve), curve.order, curve.breaks, *curve.skewness_kurtosis(fitted.reported.shape[0]))
            for curve, fitted in fits.items()
        ]
        table = table.merge(
            pd.DataFrame(shapes, columns=["trait", "order", "breaks", "skewness", "kurtosis"])
        )
        best = candidates.best([fitted for fitted in fits.values() if is_sound(fitted)] or fits.values())
    wrapped = {name: Fit(fitted) for name, fitted in by_name.items()}
    return RamsaySearch(table, wrapped, wrapped[best.model.trait])


class Dimensionality(Screen):
    """What `mx.dimensionality` returns. Print it for a summary.

    Attributes:
        correlations: The items' tetrachoric or polychoric correlations.
        eigenvalues: Those of `correlations`, largest first.
        statistic: The likelihood ratio of two factors against one.
        df: Its degrees of freedom.
        p_value: Its p-value.
        loadings: Each item's standardised loading on `one_factor`, and on the rotated `factor_1` and
            `factor_2`.
        factor_correlation: The correlation of those two factors.
        factors: The number of factors that the search of `analyze` finds.

    Examples:
        >>> import mixirt as mx
        >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
        >>> screen = mx.dimensionality(data)
        >>> len(screen.eigenvalues), screen.factors
        (5, 1)
    """

    def __repr__(self) -> str:
        dominant = "reaches" if self.first_share >= DOMINANT_SHARE else "falls short of"
        eigenvalues = ", ".join(f"{value:.2f}" for value in self.eigenvalues[:5])
        lenient = " all the same, as it is lenient" * (self.unidimensional and self.factors > 1)
        words = (
            f"BIC finds {self.factors} factor{'s' * (self.factors > 1)}. The items "
            f"{'pass' if self.unidimensional else 'fail'} Sen et al.'s screen for one dimension{lenient}. "
            f"Two factors against one: likelihood ratio {self.statistic:.2f} on {self.df} degrees of "
            f"freedom, p = {self.p_value:.2g}. The first eigenvalues are {eigenvalues}; the first holds "
            f"{self.first_share:.1%} of the variance, which {dominant} the 20% rule. The rotated factors "
            f"correlate {self.factor_correlation:.2f}."
        )
        return f"{text.paragraph(words)}\n\n{text.aligned(self.loadings, digits=2)}"


def dimensionality(
    data: Any, model: Model | str | None = None, *, seed: int = DEFAULT_SEED, workers: int | None = None
) -> Dimensionality:
    """Polychoric eigenvalues with the 20% rule, and one factor against two, with rotated loadings.

    Args:
        data: `Responses`, or a table of answers.
        model: The model with one factor; by default the 2PL or graded model, as suits the codes.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A screen with `unidimensional`, `eigenvalues`, `first_share`, `correlations`, the test's `statistic`,
        `df` and `p_value`, and the `loadings` and `factor_correlation`.

    Examples:
        >>> import mixirt as mx
        >>> mx.dimensionality(mx.example()).unidimensional
        True
    """
    sample, model = _prepared(data, model)
    has_one_factor = not (model.has_named_factors or model.specific or model.trait == "none")
    if model.classes > 1 or model.groups or not has_one_factor:
        raise ModelError("The screen starts from a model with one class and one factor.")
    sample = EstimationData.prepare(sample.data, model.replace(factors=2))  # which chooses the marker items
    with searching(sample, seed, workers) as search:
        if any(SLOPE in item.fixed for item in search.parameterisation(model).items):
            raise ModelError(
                "The screen needs free discriminations, or a second factor would stand in for them."
            )
        return Dimensionality(**vars(screen(CandidateModels(sample, search), model)))


def _prepared(data: Any, model: Model | str | None) -> tuple[EstimationData, Model]:
    """Without a model, the usual family for the codes."""
    sample = EstimationData.prepare(as_responses(data), as_model(model or "graded"))
    return sample, as_model(model) if model else Model(usual_family(sample.schema))
