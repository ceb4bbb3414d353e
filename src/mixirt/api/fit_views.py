"""How a `Fit` is checked and shown."""

from mixirt.estimation.fitted import Fitted


class FitViews:
    record: Fitted
