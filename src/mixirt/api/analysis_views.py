"""How an `Analysis` is shown. Its figures are those of the chosen model."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from mixirt.analysis.verdict import Findings
from mixirt.api.plotted import Plotted
from mixirt.api.session import one_blas_thread
from mixirt.errors import ModelError, suggestion
from mixirt.report.explanations import normal_counterpart
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixirt.report.page.blocks import Page


class AnalysisViews(Plotted):
    """`against` also takes names from `table`, or 'papers' for the three models of Wall et al. (2015)."""

    record: Findings

    def plot_comparison(self, ax: "Axes | None" = None) -> "Axes":
        """The BIC of the best model of each kind."""
        from mixirt.report.figures.comparison import comparison

        return comparison(self.record, ax)

    @cached_property
    def _view(self) -> ResultView:
        return ResultView(self.record.fits[self.record.best], "Chosen model")

    def _normal_model(self) -> Fitted | None:
        return normal_counterpart(self.record)

    def _beside(self, against: Any = None) -> list[ResultView]:
        return super()._beside(
            self.record.papers if isinstance(against, str) and against == "papers" else against
        )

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
