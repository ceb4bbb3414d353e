"""`analyze`: the main job."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixirt.analysis.candidate_models import CandidateModels
from mixirt.analysis.conclusion import conclude
from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.model_selection import ModelSelection
from mixirt.analysis.one_trait import Families
from mixirt.analysis.verdict import Findings, Verdict
from mixirt.api.fit import Fit
from mixirt.api.plotted import Plotted
from mixirt.api.session import (
    DEFAULT_SEED,
    as_responses,
    bootstrap_draws,
    one_blas_thread,
    refuse_unknown,
    searching,
)
from mixirt.arguments import Names, whole_number
from mixirt.errors import ModelError, suggestion
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.model.spec import MAX_CLASSES
from mixirt.report import figures, text
from mixirt.report.explanations import normal_counterpart
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixirt.report.page.blocks import Page


class Analysis(Plotted):
    """What `mx.analyze` returns. Print it for the verdict and the comparison.

    The figures are those of the chosen model. Their `against` also takes the names in `table`, or 'papers'
    for the three models of Wall et al. (2015).

    Attributes:
        fits: The `Fit` of every model that was tried, by its name in `table`.

    Examples:
        >>> import mixirt as mx
        >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
        >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
        >>> analysis.table.query("best")["model"].item() in analysis.fits
        True
    """

    def __init__(self, record: Findings) -> None:
        self.record = record
        self.fits = {name: Fit(fitted) for name, fitted in record.fits.items()}

    @property
    def verdict(self) -> Verdict:
        """The `Verdict`: the `finding`, what the chosen model has, and the `text` that explains them.

        It has `classes` and `factors`, which are counts, and the flags `zero_inflated`, `non_normal`,
        `style`, `careless` and `speeded`.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> analysis.verdict.finding, analysis.verdict.classes
            ('one population', 1)
        """
        return self.record.verdict

    @property
    def table(self) -> pd.DataFrame:
        """A table with a row for each model that was tried, lowest BIC first.

        `model` is its name, and `classes`, `trait` and `zero_share` describe it. Then come `n`, `n_params`,
        `loglik`, `aic`, `bic`, `sabic`, the distance `delta_bic` from the lowest BIC, `converged`, the kinds
        of any `problems`, and `best`, which marks the chosen model. A survey design adds `effective_params`,
        `design_aic` and `design_bic`.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> float(analysis.table["delta_bic"][0])
            0.0
        """
        table = self.record.table
        return table.assign(best=table["model"] == self.record.best)

    @property
    def best(self) -> Fit:
        """The `Fit` of the best model that is not degenerate and agrees with the finding.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> analysis.best.model.classes
            1
        """
        return self.fits[self.record.best]

    @property
    def differences(self) -> pd.DataFrame | None:
        """A table of how each item differs between latent classes, or None if the chosen model has one class.

        For each later `class` and each `item`, the `parameter` is its location, the spacing of its
        thresholds, or its discrimination. The difference from class 1, on the common scale, is in `estimate`,
        `se`, `lower` and `upper`. `differs` marks those that stand at an error rate of 5% for the whole
        table.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> analysis.differences is None  # these answers are from one population
            True
        """
        return None if self.record.differences is None else self.record.differences.copy()

    @property
    def usual_classes(self) -> int:
        """The number of classes that BIC picks among models with a normal trait and no zero class.

        That is what a conventional analysis would report. It is counted past 2 only for one population.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> analysis.usual_classes
            1
        """
        return self.record.usual_classes

    @property
    def dependent_items(self) -> tuple[tuple[str, ...], ...]:
        """The sets of items that were found to depend on each other, and have a specific factor in `best`.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> analysis.dependent_items
            ()
        """
        return self.record.dependent_items

    @property
    def bootstrap(self) -> tuple[LikelihoodRatio, ...]:
        """The bootstrap tests of two classes against one, three against two and so on.

        Each is a test like that of `mx.lrt`. There are none unless `analyze` was given `bootstrap`.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> [test.p_value for test in analysis.bootstrap]
            []
        """
        return self.record.bootstrap

    def plot_comparison(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the BIC of the best model of each kind, as its distance from the lowest.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [-1, -0.5, 0, 0.5, 1]}, 300)
            >>> analysis = mx.analyze(data, family="rasch", max_classes=1)
            >>> analysis.plot_comparison().get_xlabel()
            'BIC above the lowest'
        """
        return figures.comparison.comparison(self.record, ax)

    def plot_kinds_or_degrees(self, ax: "Axes | None" = None) -> "Axes":
        """How people are spread along the difference between two classes.

        Kinds show as two humps, and degrees as one. The classes are those found, or else those that came
        closest.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> analysis = mx.analyze(mx.example("classes"), family="rasch", max_classes=2)
            >>> analysis.plot_kinds_or_degrees().get_ylabel()
            'Percent of their people'
        """
        if self.record.contest is None:
            raise ModelError("No model with latent classes improved BIC, so there is no difference to show.")
        with one_blas_thread():
            return figures.comparison.kinds_or_degrees(self.record.contest, ax)

    @cached_property
    def _view(self) -> ResultView:
        return ResultView(self.record.fits[self.record.best], "Chosen model")

    def _normal_model(self) -> Fitted | None:
        return normal_counterpart(self.record)

    def _beside(self, against: Any = None) -> list[ResultView]:
        is_papers = isinstance(against, str) and against == "papers"
        return super()._beside(self.record.papers if is_papers else against)

    def _other(self, other: object) -> ResultView:
        if not isinstance(other, str):
            return super()._other(other)
        if other not in self.record.fits:
            raise ModelError(
                f"The analysis tried no model {other!r}. {suggestion(other, ['papers', *self.record.fits])}"
            )
        return ResultView(self.record.fits[other], other)

    def _page(self, command: str | None) -> "Page":
        from mixirt.report.page.pages import analysis_page

        return analysis_page(self.record, self._beside(), command)

    def _repr_html_(self) -> str:
        from mixirt.report.page.notebook import analysis_html

        with one_blas_thread():
            return analysis_html(self.record)

    def __str__(self) -> str:
        notes = text.problems_and_notices(self.best.record.problems, self.best.record.notices)
        table = text.comparison(self.record.table, self.record.best)
        return "\n\n".join([*map(text.paragraph, self.verdict.paragraphs), table, *notes])

    def __repr__(self) -> str:
        return f"<Analysis of {len(self.fits)} models: {self.verdict.finding}; best: {self.record.best}>"


def analyze(
    data: Any,
    *,
    family: str | Mapping[str, str] | None = None,
    factors: int | Mapping[str, Names] | None = None,
    specific: Mapping[str, Names] | None = None,
    max_classes: int = 6,
    trait_on: Names = (),
    class_on: Names = (),
    zero_on: Names = (),
    bootstrap: bool | int = False,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
    **unknown: object,
) -> Analysis:
    """Are there latent classes, or do people only differ in degree? Fit the candidates and compare them.

    Args:
        data: `Responses`, or a table of answers.
        family: Try this family alone. By default those that suit the codes are compared.
        factors: Your own scales, as in `Model`. They are kept if they fit better than one trait. If they do
            not, or by default, the analysis looks for such structure itself.
        specific: Your own testlets, as in `Model`. They are kept if together they improve the fit.
        max_classes: Stop at this many classes, even if more would fit better.
        trait_on: Covariates of the trait. All covariates are added once the structure has been chosen.
        class_on: Covariates of class membership, which are used if there are latent classes.
        zero_on: Covariates of the zero class, which are used if there is one.
        bootstrap: Add bootstrap tests for the number of classes; a number caps their draws.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        An `Analysis`, with the `verdict`, the `best` fit and the `table` of every model tried.

    Examples:
        >>> import mixirt as mx
        >>> verdict = mx.analyze(mx.example("classes"), max_classes=3).verdict
        >>> verdict.finding, verdict.classes
        ('latent classes', 2)
    """
    refuse_unknown(analyze, unknown)
    most, draws = whole_number("max_classes", max_classes, 1, MAX_CLASSES), bootstrap_draws(bootstrap)
    if most == 1 and (class_on or draws):
        raise ModelError("class_on and bootstrap are about classes, so they need max_classes of 2 or more.")
    template = Model(
        family or "graded",
        factors=factors,
        specific=specific,
        classes=2,
        zero_inflated=True,
        trait_on=trait_on,
        class_on=class_on,
        zero_on=zero_on,
    )
    sample = EstimationData.prepare(as_responses(data), template)
    given = Model(template.family, factors=factors, specific=specific)
    with searching(sample, seed, workers) as search:
        plain = sample
        if sample.schema.covariate_columns:
            plain = EstimationData.prepare(sample.data, given, sample.rows)
        candidates = CandidateModels(plain, search.on(plain), given)
        if factors or specific:
            candidates.search.parameterisation(given)  # which refuses a structure that is not identified
        selection = ModelSelection(candidates, Families.suited_to(plain, family and template.family), most)
        if plain is not sample:
            selection.add_covariates(sample, template)
        analysis = Analysis(conclude(selection, template, draws))
    analysis.best._warn_of(analysis.best.record.problems)
    return analysis
