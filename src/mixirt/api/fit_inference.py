"""What a `Fit` can be asked about its population: prevalence, tests, and relations to other variables."""

from mixirt.estimation.fitted import Fitted


class FitInference:
    record: Fitted
