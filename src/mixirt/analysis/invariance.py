"""Measurement invariance over known groups or occasions (Meredith, 1993).

The configural model shares no item parameter, the metric model the discriminations, and the scalar model the
thresholds too. Each is tested against the one before it. Where a test rejects, items are freed one at a time
(Byrne, Shavelson & Muthén, 1989): score tests rank them, and a likelihood ratio confirms each.
"""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from mixirt.analysis import lrt
from mixirt.checks.comparative_fit import comparative_fit, selective_items
from mixirt.checks.significance import column_basis, project_out
from mixirt.errors import ModelError, listing
from mixirt.estimation.covariance import jacobian
from mixirt.estimation.effort import Effort
from mixirt.estimation.multistart import Search
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import integrator
from mixirt.model import Model
from mixirt.model.items import NOTHING, SLOPE, TRAIT_KINDS
from mixirt.model.occasions import columns_by_occasion
from mixirt.results.fitted import Fitted

_TEST = ("statistic", "df", "scaling", "p_value")
_CANDIDATES = 2  # that must fail in a row before the search ends; the score tests only approximate the ratios


def refuse_meaningless(model: Model) -> None:
    if not (model.groups or model.occasions):
        raise ModelError(
            "invariance compares known groups or occasions. Give the model `groups` or `occasions`."
        )
    if model.classes > 1:
        raise ModelError(
            "With latent classes, groups and occasions have the same items within each class, so none can be "
            "freed. Use classes=1, with a trait such as trait='mixture:2' if the population is mixed."
        )
    if model.trait == "none":
        raise ModelError(
            "invariance compares people at the same level of a trait, but trait='none' has none."
        )
    if isinstance(model.factors, int):
        raise ModelError(
            "Exploratory factors have the same loadings in every group. For invariance, name each factor's "
            "items in `factors`."
        )


@dataclass
class InvarianceTests:
    """After `run`, `fits` has the three models and any partial one, and `best` names the one that stands."""

    model: Model
    sample: EstimationData
    search: Search
    fits: dict[str, Fitted] = field(default_factory=dict)
    freed: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    best: str = "scalar"

    def run(self) -> pd.DataFrame:
        """A row for each of `fits`."""
        model = self.model
        own = self.search.parameterisation(model.replace(shared=None))
        # Guessing rests on its prior, which a copy for each group would count again.
        self._kept = sorted({extra.name for item in own.items for extra in item.family.extras})
        self._kept += [entry for entry in model.shared if entry in TRAIT_KINDS]
        by_occasion = model.shares_over_occasions
        self._columns = {  # by item
            item.name: own.latent.repeats.get(item.name, (item.name,))
            for item in own.items
            if not item.first and (item.repeated if by_occasion else len(own.groups) - len(item.unasked) > 1)
        }
        if not self._columns:
            raise ModelError(f"No item was answered in two {'occasions' if by_occasion else 'groups'}.")
        if model.groups and model.occasions:
            self.notes.append(
                "The groups are compared, and the items are taken to be alike over the occasions."
            )

        traits = [entry for entry in model.shared if entry in TRAIT_KINDS]
        scalar = Fitted(self.search.fit(model.replace(shared=traits or None)), self.sample, self.search.seed)
        metric = self._fit([SLOPE], scalar)
        self.fits = {"configural": self._fit([NOTHING], metric), "metric": metric, "scalar": scalar}
        against = {"metric": "configural", "scalar": "metric"}
        tests = {name: self._test(self.fits[name], self.fits[larger]) for name, larger in against.items()}
        if not tests["metric"]:
            self.notes.append("The discriminations are fixed, so the metric model is the configural one.")
        if failed := [name for name, test in tests.items() if test and test["p_value"] < lrt.LEVEL]:
            against["partial"] = against[failed[0]]
            if (partial := self._partial(against["partial"])) is not scalar:
                self.fits["partial"], self.best = partial, "partial"
                tests["partial"] = self._test(partial, self.fits[against["partial"]])

        rows = [
            {"model": name, "n_params": fitted.n_params, "loglik": fitted.loglik}
            | {criterion: fitted.criteria[criterion] for criterion in ("aic", "bic")}
            | {"against": against.get(name)}
            | dict.fromkeys(_TEST, np.nan)
            | tests.get(name, {})
            for name, fitted in self.fits.items()
        ]
        table = pd.DataFrame(rows).astype({"df": "Int64"}).join(self._indices())
        for index in ("cfi", "rmsea"):
            table[f"delta_{index}"] = table[index] - table["against"].map(table.set_index("model")[index])
        kinds = (dict.fromkeys(problem.kind for problem in f.evident_problems) for f in self.fits.values())
        return table.assign(problems=[*map(", ".join, kinds)])

    def _indices(self) -> pd.DataFrame:
        """Expected margins do not allow for selective dropout, so after that they are of those who stayed."""
        fits, sample, search = list(self.fits.values()), self.sample, self.search
        own = fits[0].parameterisation
        answered = [
            (sample.codes[:, np.isin(own.latent.items, columns)] >= 0).any(axis=1)
            for columns in columns_by_occasion(
                self.model, [*own.latent.items, *own.schema.coding.set_aside]
            ).values()
        ]
        omit, stayed = selective_items(fits[0]), np.all(answered, axis=0)
        if omit.any() and stayed.any() and not stayed.all():
            search = search.on(sample := sample.among(stayed))
            starts = ((f.parameterisation, [("everyone's fit", f.solution.params)]) for f in fits)
            fits = [
                Fitted(search.maximise(p, [], Effort.exactly(1), start), sample, search.seed)
                for p, start in starts
            ]
            omit = selective_items(fits[0])
            self.notes.append(
                f"Dropout goes with the trait, so the fit indices are of the {sample.n:,} people who "
                "answered at every occasion. The likelihood ratios and the estimates use everyone."
            )
        if omit.any():
            self.notes.append(
                f"The fit indices leave out {listing(compress(own.latent.items, omit))}, because people who "
                "did not answer them differ in trait from those who did."
            )
        independent = Model(self.model.family, trait="none", groups=self.model.groups, shared=NOTHING)
        table, notes = comparative_fit(fits, Fitted(search.fit(independent), sample, search.seed), omit)
        self.notes += notes
        return table

    def _fit(self, shared: list[str], inner: Fitted) -> Fitted:
        """From a fit that the model contains."""
        own = self.search.parameterisation(self.model.replace(shared=[*self._kept, *shared]))
        start = [(inner.model.name, own.unpack(lrt.embedding(inner.parameterisation, own)(inner.solution.x)))]
        return Fitted(self.search.maximise(own, [], Effort.exactly(1), start), self.sample, inner.seed)

    @staticmethod
    def _test(inner: Fitted, outer: Fitted) -> dict[str, float]:
        if inner.n_params >= outer.n_params:
            return {}
        test = lrt.asymptotic(inner, outer)
        return {name: getattr(test, name) for name in _TEST}

    def _partial(self, larger: str) -> Fitted:
        """Free items from the scalar model towards a `larger` one, with Holm's level over the items."""
        current, anchors = self.fits["scalar"], list(self._columns)
        if any(item.family.common_steps for item in current.parameterisation.items):
            self.notes.append(
                "A rating scale's steps are common to its items, so the partial model cannot free them. If "
                "it is still rejected, the steps may differ: do not compare its means, and use 'graded' or "
                "'gpcm'."
            )
        slopes, parameters = ([SLOPE], "thresholds") if larger == "metric" else ([], "all")
        while True:
            for item in self._ranked(current, self.fits[larger], anchors)[:_CANDIDATES]:
                rest = [anchor for anchor in anchors if anchor != item]
                if not self.search.allows(self.model.replace(shared=[*self._kept, *slopes, *rest])):
                    continue
                test = self._test(current, freer := self._fit([*slopes, *rest], current))
                if test and test["p_value"] < lrt.LEVEL / len(anchors):
                    break
            else:
                return current
            if 2 * len(rest) < len(self._columns):
                self.notes.append(
                    "More than half of the items differ, so the common scale is in doubt. The half that "
                    "differ least were left as anchors."
                )
                return current
            self.freed.append({"item": item, "parameters": parameters} | test)
            current, anchors = freer, rest

    def _ranked(self, current: Fitted, larger: Fitted, anchors: list[str]) -> list[str]:
        """By each item's score statistic, in SDs of its null distribution. A factor keeps two anchors."""
        own, patterns = larger.parameterisation, self.sample.patterns
        embedding, root = lrt.embedding(current.parameterisation, own), np.sqrt(patterns.weight)
        x = embedding(current.solution.x)
        scores = root[:, None] * integrator(own, patterns, x).pattern_scores(x)  # [pattern, parameter]
        scores = project_out(column_basis(scores @ jacobian(embedding, current.solution.x)), scores)
        owners, excess = [parameter.item or "" for parameter in own.constraints.parameters], {}
        factors = {item.name: item.factors for item in own.items if item.name in anchors}
        for item in anchors:
            axes, sizes, _ = np.linalg.svd(scores[:, np.isin(owners, self._columns[item])], False)
            df = np.count_nonzero(sizes > 1e-4 * sizes.max(initial=0))
            if df and all(sum(d in each for each in factors.values()) > 2 for d in factors[item]):
                excess[item] = (((root @ axes[:, :df]) ** 2).sum() - df) / np.sqrt(2 * df)
        return sorted(excess, key=lambda item: -excess[item])
