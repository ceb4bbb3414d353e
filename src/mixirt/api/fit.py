"""`Fit`: a model fitted by maximum likelihood."""

from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from mixirt.api.fit_checks import FitChecks
from mixirt.api.fit_inference import FitInference
from mixirt.api.fit_views import FitViews
from mixirt.api.session import DEFAULT_SEED, checked_seed, one_blas_thread, warn
from mixirt.api.simulated import simulated
from mixirt.api.tabled import Tabled
from mixirt.data import Responses, write_text
from mixirt.errors import DataNotice, MixirtError
from mixirt.estimation import saving
from mixirt.estimation.fitted import Fitted
from mixirt.estimation.problems import WARNINGS, Problem
from mixirt.estimation.readout import ZERO_CLASS
from mixirt.estimation.scores import METHODS, Rows, Scorer
from mixirt.likelihood.layout import Layout
from mixirt.model import Model
from mixirt.model.spec import one_of, whole_number
from mixirt.report import tables, text


class Fit(Tabled, FitChecks, FitInference, FitViews):
    """Print it for a summary. Standard errors are computed when a table is first asked for."""

    def __init__(self, record: Fitted) -> None:
        self.record = record
        self._warned: set[str] = set()

    @property
    def model(self) -> Model:
        return self.record.model

    @property
    def loglik(self) -> float:
        """Without any prior or penalty. Sampling weights are scaled to sum to `n`."""
        return self.record.loglik

    @property
    def n(self) -> int:
        return self.record.n

    @property
    def n_params(self) -> int:
        return self.record.n_params

    @property
    def effective_params(self) -> float:
        """trace(H⁻¹V) under a survey design, otherwise `n_params`."""
        return self.record.effective_params

    @property
    def aic(self) -> float:
        return self.record.criteria["aic"]

    @property
    def bic(self) -> float:
        return self.record.criteria["bic"]

    @property
    def sabic(self) -> float:
        return self.record.criteria["sabic"]

    @property
    def design_aic(self) -> float:
        """AIC with `effective_params` as the count."""
        return self.record.design_aic

    @property
    def entropy(self) -> float:
        """How clearly people fall into the classes, zero and ceiling included: 0 to 1; NaN with one class."""
        return self.record.classification.entropy

    @property
    def converged(self) -> bool:
        return self.record.solution.converged

    @property
    def zero_share(self) -> float:
        return self.record.shares.get(ZERO_CLASS, 0.0)

    @property
    def ceiling_share(self) -> float:
        return self.record.shares.get(self.record.layout.n_classes + 1, 0.0)

    @property
    def problems(self) -> list[Problem]:
        """Sentences, each with a `kind`. The estimates that they touch have no standard error."""
        with one_blas_thread():
            return self.warn_of(self.record.problems)

    @property
    def notices(self) -> list[str]:
        """What was set aside, left out or recoded."""
        return list(self.record.notices)

    @property
    def starts(self) -> pd.DataFrame:
        """A row per start. Only the most promising are run to convergence."""
        table = pd.DataFrame([asdict(outcome) for outcome in self.record.solution.starts])
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="start"))

    @property
    def classification(self) -> pd.DataFrame:
        """A row per most likely class: its number of people, and their mean probability of each class."""
        return tables.classification(self.record.classification, self.record.layout.n_classes)

    def density(self, theta: Any = None) -> pd.DataFrame:
        """Each class's trait density, of area 1, with a pointwise 95% band."""
        with one_blas_thread():
            return self.record.density(None if theta is None else np.array(theta, float).ravel())

    def score(self, data: Any = None, method: str = "eap") -> pd.DataFrame:
        """A row for every row of `data`, which may be a bare table; by default the fitted data.

        `theta` is the trait given that the person is in neither the zero nor the ceiling class. 'eap'
        averages over the classes; 'map' and 'wle' take the most likely one.
        """
        return self._scorer(data).scores(one_of("method", method, METHODS))

    def plausible_values(self, data: Any = None, draws: int = 5, seed: int = DEFAULT_SEED) -> pd.DataFrame:
        """`theta_k` and `class_k`, drawn together. A draw in the zero or ceiling class has no trait."""
        rng = np.random.default_rng(checked_seed(seed))
        return self._scorer(data).plausible_values(whole_number("draws", draws, 1, 100_000), rng)

    def simulate(self, n: int | None = None, seed: int = DEFAULT_SEED, covariates: Any = None) -> Responses:
        """New people, with `.truth`. Covariates are drawn from the fitted rows unless a table gives them."""
        record = self.record
        if covariates is None and record.has_sample:
            n = record.n if n is None else n
            covariates = record.sample
        elif covariates is None and n is None:
            n = record.n
        return simulated(record.layout, record.solution.params, n, seed, covariates, record.scale)

    def save(self, path: str | PathLike[str]) -> None:
        """As JSON, whole or not at all. The file holds no person's answers."""
        with one_blas_thread():
            write_text(path, saving.dumps(self.record))

    def summary(self) -> str:
        with one_blas_thread():
            return text.summary(self.record)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        kinds = "".join(f", {problem.kind}" for problem in self.record.evident_problems)
        return f"<Fit {self.model.name}: loglik {self.loglik:.2f}, BIC {self.bic:.1f}{kinds}>"

    def warn_of(self, problems: list[Problem]) -> list[Problem]:
        """Raise each problem's typed warning, once."""
        for problem in problems:
            if problem not in self._warned:
                self._warned.add(problem)
                warn(problem, WARNINGS[problem.kind])
        return list(problems)

    @property
    def _layout(self) -> Layout:
        return self.record.layout

    @property
    def _estimates(self) -> pd.DataFrame:
        with one_blas_thread():
            self.warn_of(self.record.problems)
            return self.record.estimates

    def _scorer(self, data: Any) -> Scorer:
        record = self.record
        if data is None and not record.has_sample:
            raise MixirtError("A saved model holds no answers. Give score the data to score.")
        rows = Rows.read(
            record.scale, record.sample.data if data is None else record.layout.schema.read(data)
        )
        if lacking := np.count_nonzero(~rows.complete):
            warn(f"{lacking:,} rows lack a covariate, and get no score.", DataNotice)
        return Scorer(record.scale, record.solution.x, rows, record.solution.grid.spacing)
