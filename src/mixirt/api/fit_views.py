"""How a `Fit` is shown."""

from functools import cached_property
from typing import TYPE_CHECKING

from mixirt.api.plotted import Plotted
from mixirt.api.session import one_blas_thread
from mixirt.estimation.fitted import Fitted
from mixirt.report.portrait import Portrait

if TYPE_CHECKING:
    from mixirt.report.page.blocks import Page


class FitViews(Plotted):
    record: Fitted

    @cached_property
    def _portrait(self) -> Portrait:
        return Portrait(self.record, "This model")

    def _page(self, command: str | None) -> "Page":
        from mixirt.report.page.pages import fit_page

        return fit_page(self.record, self._beside(), command)

    def _repr_html_(self) -> str:
        from mixirt.report.page.notebook import result_html

        with one_blas_thread():
            return result_html(self.record)
