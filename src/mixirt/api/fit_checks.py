"""How a `Fit` is checked against its data."""

from functools import cached_property

from mixirt.api.session import one_blas_thread
from mixirt.checks.result import Checks
from mixirt.estimation.fitted import Fitted
from mixirt.report import check_text


class Check(Checks):
    """Print it for a summary. Each part is computed when it is first asked for."""

    def summary(self) -> str:
        return check_text.summary(self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Check of {self.fitted.model.name}: print it for a summary>"


class FitChecks:
    record: Fitted

    def check(self) -> Check:
        """Overall fit, sum scores, item fit, local dependence, person fit, reliability and a score table."""
        return self._check

    @cached_property
    def _check(self) -> Check:
        return Check(self.record, one_blas_thread)
