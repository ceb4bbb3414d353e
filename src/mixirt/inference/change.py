"""Change between two occasions: in the population, and in each person.

A person's change is the posterior mean of θ₂ − θ₁. That is drawn towards the population's mean change, so it
cannot test whether the person changed. The test takes the posterior under a neutral prior instead, in which
the occasions are independent and alike. With δ = (θ₂ − θ₁) / (√2·sd) standard normal in that prior, and of
posterior mean m and variance v, the answers alone have precision 1/v − 1, and

    z = m / √(v · (1 − v))

is their estimate of δ over its standard error, as in Jacobson and Truax's (1991) reliable change index.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixirt.arrays import Floats
from mixirt.errors import ModelError, listing, suggestion
from mixirt.inference.wald import joint_test
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Parameters
from mixirt.model.latent_structure import TRAIT
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking
from mixirt.results.problems import LONE_LEVEL
from mixirt.results.scores import Rows, Scorer

CRITICAL = float(ndtri(0.975))
_LINKS = {"sd_of_change": "log", "stability": "tanh", "into_zero": "logit", "out_of_zero": "logit"}


def has_common_scale(parameterisation: Parameterisation) -> bool:
    """Whether shared or fixed items put every later occasion on the scale of the first."""
    first = parameterisation.latent.first_occasion
    later = [ties for d, ties in enumerate(parameterisation.identifications) if d != first[d]]
    return bool(later) and all(ties.free_reference_mean and ties.free_reference_sd for ties in later)


@dataclass(frozen=True)
class OccasionPair:
    fitted: Fitted
    before: str
    after: str

    @classmethod
    def of(cls, fitted: Fitted, before: object, after: object) -> "OccasionPair":
        """By default the first occasion and the last."""
        if not (names := list(fitted.model.occasions)):
            raise ModelError("change needs a model of the same items over time. Give the model `occasions`.")
        if not has_common_scale(fitted.parameterisation):
            raise ModelError(
                "Change has no meaning unless the occasions are on one scale. In `shared`, keep the "
                "discrimination and the thresholds of some items of each factor equal."
            )
        pair = names[0] if before is None else str(before), names[-1] if after is None else str(after)
        for name in pair:
            if name not in names:
                raise ModelError(f"The model has no occasion {name!r}. {suggestion(name, names)}")
        if pair[0] == pair[1]:
            raise ModelError(f"Change is between two different occasions, out of {listing(names, 12)}.")
        return cls(fitted, *pair)

    @property
    def positions(self) -> dict[str, tuple[int, int]]:
        """By factor, its places in θ at the two occasions."""
        model = self.fitted.model
        names = list(model.factors if not isinstance(model.factors, int) and model.factors else [TRAIT])
        first, second = (list(model.occasions).index(name) * len(names) for name in (self.before, self.after))
        return {name: (first + d, second + d) for d, name in enumerate(names)}

    def population(self) -> pd.DataFrame:
        fitted = self.fitted
        rows = list(self._estimates(fitted.linking, fitted.solution.x, fitted.reported))
        found = fitted.delta.of(lambda *at: np.array([row[-1] for row in self._estimates(*at)]))
        table = pd.DataFrame(rows, columns=["group", "class", "factor", "parameter", "estimate"])
        links = table["parameter"].map(_LINKS).fillna("identity").to_numpy(str)
        # What the fit's problems spoil in the occasions' own moments, they spoil here.
        spoiled = fitted.estimates[fitted.estimates["se"].isna()]
        sources = {"stability": "correlation", "sd_of_change": "correlation", "mean_change": "mean"}
        sources |= dict.fromkeys(("into_zero", "out_of_zero"), "zero_share")
        sources["difference_in_change"] = "mean"
        source, se = table["parameter"].map(sources), found.se.copy()
        groups = dict(enumerate(fitted.parameterisation.groups, 1)) if fitted.model.classes == 1 else {}
        for number, parameter in zip(spoiled["class"], spoiled["parameter"], strict=True):
            is_own = table["group"].isna() | (table["group"] == groups.get(number)) | (number not in groups)
            is_own |= (table["parameter"] == "difference_in_change") & (number == 1)
            se[(source == parameter) & is_own] = np.nan
        se[:] = np.nan if any(problem.kind == LONE_LEVEL for problem in fitted.problems) else se
        lower, upper = fitted.delta.interval(found.estimate, se, links)
        df = fitted.covariance.degrees_of_freedom
        p_values = [
            joint_test(np.array([value]), np.array([[error**2]]), df).p_value
            for value, error in zip(found.estimate, np.where(links == "identity", se, np.nan), strict=True)
        ]
        table = table.assign(se=se, lower=lower, upper=upper, p_value=p_values).astype({"class": "Int64"})
        if not fitted.model.groups:
            del table["group"]
        if fitted.model.classes == 1:
            del table["class"]
        return table

    def _estimates(self, linking: Linking, x: Floats, reported: Parameters) -> Iterator[tuple[object, ...]]:
        """Each row's group, class, factor, parameter and estimate."""
        fitted, groups = self.fitted, self.fitted.parameterisation.groups
        means, covariances = linking.population.means(reported), linking.covariances(reported)
        count, terms = fitted.model.classes, fitted.parameterisation.terms("trait_on")
        for factor, (d, e) in self.positions.items():
            change = means[:, e] - means[:, d]  # [class within group]
            for c, covariance in enumerate(covariances):
                first, second, both = covariance[d, d], covariance[e, e], covariance[d, e]
                values = {"mean_change": change[c]}
                if c >= count:
                    values["difference_in_change"] = change[c] - change[c % count]
                values["sd_of_change"] = np.sqrt(max(first + second - 2 * both, 0))
                values["stability"] = both / np.sqrt(first * second)
                slopes = (reported.trait_slope[c, e] - reported.trait_slope[c, d]) / terms.spread
                for term, slope in zip(terms.names, slopes, strict=True):
                    values[f"effect of {term}"] = slope
                group = groups[c // count] if groups else None
                yield from ((group, c % count + 1, factor, name, value) for name, value in values.items())
            rows = fitted.labels["table"] == "zero_patterns"
            if rows.sum() > 2 and (fitted.has_sample or not fitted.labels["is_average"][rows].any()):
                states = [2 * int(pattern[d]) + int(pattern[e]) for pattern in fitted.labels["item"][rows]]
                shares = fitted.estimate_table.values(linking, x, reported)[rows]
                neither, entered, left, always = np.bincount(states, shares) + 1e-300
                yield None, None, factor, "into_zero", entered / (neither + entered)
                yield None, None, factor, "out_of_zero", left / (left + always)

    @np.errstate(all="ignore")
    def persons(self, rows: Rows) -> dict[str, dict[str, Floats]]:
        """By factor and name, a column over the patterns. `z` is NaN without answers at both occasions."""
        solution, own = self.fitted.solution, self.fitted.parameterisation
        first, second = (np.array(side) + 1 for side in zip(*self.positions.values(), strict=True))
        maps, has = self.fitted.linking.outputs(solution.params)
        likelihood = Scorer(self.fitted.linking, solution.x, rows).likelihood()
        by_spec, sums = likelihood.posterior_moments(
            solution.x, maps[:, second] - maps[:, first], has[:, first] & has[:, second]
        )
        mean, square = sums[1:] / sums[0]  # [pattern, factor]
        z, found = self._z(rows), {}
        for k, (factor, (d, e)) in enumerate(self.positions.items()):
            answered = [
                (rows.patterns.codes[:, [f in i.factors for i in own.items]] >= 0).any(axis=1) for f in (d, e)
            ]
            found[factor] = {
                "change": mean[:, k],
                "se": np.sqrt(np.maximum(square[:, k] - mean[:, k] ** 2, 0)),
                "z": np.where(answered[0] & answered[1], z[:, k], np.nan),
            }
            has_before, has_after = own.has_variable[:, d], own.has_variable[:, e]  # [spec]
            if (has_before != has_after).any():
                found[factor]["p_into_zero"] = by_spec @ (has_before & ~has_after)
                found[factor]["p_out_of_zero"] = by_spec @ (has_after & ~has_before)
        return found

    def _z(self, rows: Rows) -> Floats:
        """[pattern, factor]. Special classes are left out, so a zero state counts as a low trait."""
        model, fitted = self.fitted.model, self.fitted.solution.params
        plain = model.replace(trait="normal", own_shapes=False, **dict.fromkeys(model.special, False))
        own = Parameterisation(plain, self.fitted.parameterisation.schema)
        params = own.neutral()
        for name in params.blocks.keys() - {"angle", "shape", "direction"}:
            params[name][:] = fitted[name]
        for name in ("mean", "sd", "trait_slope"):
            params[name][:, : own.n_factors] = fitted[name][:, own.latent.first_occasion]
        x = own.pack(params)
        sd = own.unpack(x).sd[own.owners]
        maps = np.zeros((len(own.specs), len(self.positions), len(own.latent.names) + 1))
        for k, (d, e) in enumerate(self.positions.values()):
            maps[:, k, d], maps[:, k, e] = -(0.5**0.5) / sd[:, d], 0.5**0.5 / sd[:, e]
        likelihood = Scorer(Linking.plain(own), x, rows).likelihood()
        _, (_, mean, square) = likelihood.posterior_moments(x, maps, np.ones(maps.shape[:2], bool))
        variance = square - mean**2
        z: Floats = mean / np.sqrt(variance * np.maximum(1 - variance, 0.05))
        return z
