"""How a `Posterior` is shown."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from mixirt.api.plotted import Plotted
from mixirt.api.session import one_blas_thread
from mixirt.bayes.predictive import Predictive
from mixirt.bayes.sampled import Sampled
from mixirt.report.portrait import Portrait

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixirt.report.page.blocks import Page


class PosteriorViews(Plotted):
    record: Sampled

    @abstractmethod
    def check(self) -> Predictive: ...

    def plot_trace(self, name: str = "loglik", ax: "Axes | None" = None) -> "Axes":
        """Each chain's draws of one column of `draws`."""
        from mixirt.report.figures.traces import trace

        return trace(self.record, name, ax)

    @cached_property
    def _portrait(self) -> Portrait:
        return Portrait(self.record, "Posterior mean")

    @cached_property
    def _default_check(self) -> Predictive:
        return self.check()

    def _sum_scores(self) -> list[tuple[Portrait, pd.DataFrame]]:
        return [(self._portrait, self._default_check.sum_scores)]

    def _page(self, command: str | None) -> "Page":
        from mixirt.report.page.pages import posterior_page

        check = self._default_check if self.record.has_sample else None
        return posterior_page(self.record, self._beside(), check, command)

    def _repr_html_(self) -> str:
        from mixirt.report.page.notebook import result_html

        with one_blas_thread():
            return result_html(self.record)
