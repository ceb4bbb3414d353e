"""Every number that a fit reports, as one labelled vector. The public tables are views of it."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.data import Terms
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.model import Parameters
from mixirt.model.families import Family
from mixirt.results.linking import Linking, special_numbers
from mixirt.results.population import average_profiles

LABELS = ["table", "class", "item", "parameter", "factor"]


class Label(NamedTuple):
    table: str
    number: int  # the class
    item: str  # or what an effect is on, the second of two factors, a group, or a pattern of zero states
    parameter: str
    factor: str = ""
    link: str = "identity"  # the scale on which its interval is symmetric
    is_average: bool = False  # over the sample's covariates and groups, so not a function of x alone
    unit: float = 1.0  # the size of a natural change in it


# A run of values with their labels, which are made only when they are asked for.
Part = tuple[Floats, Iterable[Label]]


class EstimateTable:
    """Without `patterns`, values that are averages over a sample are wrong, and must come from elsewhere."""

    def __init__(self, parameterisation: Parameterisation, patterns: Patterns | None) -> None:
        self.parameterisation = parameterisation
        profiles = patterns.profiles if patterns else average_profiles(parameterisation)
        weight = patterns.profile_weight if patterns else np.ones(len(profiles))
        self._membership = Membership.of(parameterisation, profiles)
        # [everyone and then each group, profile]
        self._weights = np.vstack(
            [weight, *(weight * (profiles.group == g) for g in range(len(parameterisation.groups)))]
        )
        self._weights /= self._weights.sum(axis=1, keepdims=True)
        self._n = weight.sum()
        self._kept: tuple[bytes | None, Floats] = None, np.empty(0)
        self._numbers = range(1, parameterisation.n_classes + 1)
        has_terms = (parameterisation.slots[choice.block].shape[1] > 1 for choice in parameterisation.choices)
        self._varies = any(has_terms) or bool(parameterisation.groups)  # whether shares differ among people

    def values(self, linking: Linking, x: Floats, reported: Parameters) -> Floats:
        return np.concatenate([values for values, _ in self._parts(linking, x, reported)])

    def labels(self, linking: Linking, x: Floats) -> pd.DataFrame:
        parts = self._parts(linking, x, linking.report(self.parameterisation.unpack(x)))
        rows = [label for _, labels in parts for label in labels]
        return pd.DataFrame(rows, columns=[*LABELS, "link", "is_average", "unit"])

    def shares(self, linking: Linking, x: Floats) -> dict[int, float]:
        """By class number."""
        shares = self._weights[0] @ self._membership.at(x) @ self.parameterisation.to_reported
        return dict(sorted(zip(linking.numbers.tolist(), shares.tolist(), strict=True)))

    def influence(self, x: Floats) -> tuple[Ints, Floats]:
        """The places of the average probabilities that differ among people, and influence[profile, place]."""
        places, columns = [np.empty(0, int)], [np.empty((len(self._weights[0]), 0))]
        values = self._probabilities(x)
        for row, weight in enumerate(self._weights if self._varies else ()):
            apart = (values - weight @ values) * (weight / self._weights[0] / self._n)[:, None]
            apart = apart[:, : self.parameterisation.to_reported.shape[1] if row else None]
            varies = np.flatnonzero(np.abs(apart).max(axis=0) * self._n > 1e-9)
            places.append(row * values.shape[1] + varies)
            columns.append(apart[:, varies])
        return np.concatenate(places), np.hstack(columns)

    def _averages(self, x: Floats) -> Floats:
        """[everyone and then each group, probability]. The last are kept, as most of x does not move them."""
        key = self.parameterisation.constraints.slots(x)[self._membership.slots].tobytes()
        if (kept := self._kept)[0] != key:
            kept = self._kept = key, self._weights @ self._probabilities(x)
        return kept[1].copy()

    def _probabilities(self, x: Floats) -> Floats:
        """[profile, reported class and then outcome of a choice]"""
        by_spec, by_outcome = self._membership.forward(self.parameterisation.constraints.slots(x))
        return np.hstack([by_spec @ self.parameterisation.to_reported, by_outcome])

    @np.errstate(all="ignore")
    def _parts(self, linking: Linking, x: Floats, reported: Parameters) -> list[Part]:
        parameterisation = self.parameterisation
        numbers, averages = linking.numbers, self._averages(x)
        if linking.share_errors:
            averages.flat[linking.share_errors[0]] += linking.share_errors[1]
        order = np.argsort(numbers)
        shares = averages[:, order]
        labels = (Label("classes", int(k), "", "share", "", "logit", self._varies) for k in numbers[order])
        parts = [
            self._items(reported),
            (shares[0], labels),
            *self._latent(linking, reported),
            *self._effects(reported),
        ]
        if parameterisation.groups:
            by_group = dict(zip(numbers[order].tolist(), shares[1:].T, strict=True))
            parts += self._groups(linking, reported, by_group)
        for special, number in zip(parameterisation.specials, special_numbers(parameterisation), strict=True):
            for e in special.estimates(reported, self._membership.by_choice(averages[0, len(numbers) :])):
                label = Label(e.table, number, e.item, e.parameter, e.factor, e.link, self._varies)
                parts.append((np.array([e.value]), [label]))
        return parts

    def _items(self, reported: Parameters) -> Part:
        places, labels = self._item_rows
        return self._item_quantities(reported)[0].ravel()[places], labels

    def _item_quantities(self, reported: Parameters) -> tuple[Floats, dict[tuple[Family | None, str], int]]:
        """[class, item, column], and the first column of each family's each quantity."""
        shape, has_step = reported.slope.shape[:2], self.parameterisation.has_step
        arrays: dict[tuple[Family | None, str], Floats] = {
            (family, name): values
            for family in self._families
            for name, values in family.quantities(reported, has_step).items()
        }
        if reported.specific_slope.size:
            arrays[None, "specific"] = np.broadcast_to(
                reported.specific_slope, (*shape, reported.specific_slope.shape[1])
            )
        starts = np.cumsum([0, *(values.shape[2] for values in arrays.values())]).tolist()
        return np.concatenate(list(arrays.values()), axis=2), dict(zip(arrays, starts, strict=False))

    @cached_property
    def _families(self) -> list[Family]:
        return list(dict.fromkeys(item.family for item in self.parameterisation.items))

    @cached_property
    def _item_rows(self) -> tuple[Ints, list[Label]]:
        """Each row's place among the quantities. An item has no rows in a group that never saw it."""
        parameterisation, latent = self.parameterisation, self.parameterisation.latent
        quantities, first = self._item_quantities(parameterisation.neutral())
        rows = []
        for j, item in enumerate(parameterisation.items):
            own = []
            for row in item.family.reported(item):
                factor = "" if row.dimension is None else latent.factors[row.dimension]
                own.append((first[item.family, row.quantity] + row.position, row.name, factor, row.link))
            after = sum(bool(factor) for _, _, factor, _ in own)
            own[after:after] = [
                (first[None, "specific"] + k, "discrimination", name, "identity")
                for k, (name, loadings) in enumerate(latent.specific.items())
                if item.name in loadings
            ]
            rows += [(j, item, *entry) for entry in own]
        places, labels, (_, n_items, width) = [], [], quantities.shape
        for c, (j, item, column, name, factor, link) in product(range(parameterisation.n_classes), rows):
            if c not in item.unasked or (item.alike("discrimination") and item.alike("difficulty")):
                places.append((c * n_items + j) * width + column)
                labels.append(Label("items", c + 1, item.name, name, factor, link))
        return np.array(places), labels

    def _latent(self, linking: Linking, reported: Parameters) -> Iterator[Part]:
        """Means, SDs and correlations are the population's. The shape is the residual's."""
        parameterisation = self.parameterisation
        latent, density = parameterisation.latent, parameterisation.density
        if not (count := parameterisation.n_factors):
            return
        means, covariances = pooled_moments(linking, reported)
        has_residual, terms = linking.population.covariance.any(), parameterisation.terms("trait_on")
        at_zero = reported.mean - reported.trait_slope @ np.divide(terms.center, terms.spread)
        intercepts, residual_variances = _pooled(linking, at_zero), _pooled(linking, reported.sd**2)
        for c, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            sd, rows = np.sqrt(np.diag(covariance)), []
            for d, name in enumerate(latent.dimensions):
                table, factor = ("trait", "") if count == 1 and d == 0 else ("factors", name)
                rows += [(mean[d], table, "", "mean", factor), (sd[d], table, "", "sd", factor)]
                if has_residual and d < count:
                    rows.append((intercepts[c, d], table, "", "intercept", factor))
                    rows.append((np.sqrt(residual_variances[c, d]), table, "", "residual_sd", factor))
            skewness, kurtosis = density.skewness_kurtosis(reported.shape[c])
            shape = density.parameters(reported.shape[c]) | {
                "skewness": skewness * np.sign(reported.sd[c, 0]),
                "kurtosis": kurtosis,
            }
            rows += [
                (value, "trait", "", name, "") for name, value in shape.items() if count == 1 or density.size
            ]
            for (d, first), (e, second) in combinations(enumerate(latent.dimensions), 2):
                rows.append((covariance[d, e] / sd[d] / sd[e], "correlations", second, "correlation", first))
            yield np.array([row[0] for row in rows]), _labelled(c + 1, rows)

    def _effects(self, reported: Parameters) -> Iterator[Part]:
        parameterisation = self.parameterisation

        def part(
            on: str, number: int, values: Floats, terms: Terms, more: list[str], factor: str = ""
        ) -> Part:
            """Coefficients of centred and scaled terms, after any intercept, restated in the user's units."""
            first = len(values) - len(terms.names) - len(more)
            units = np.concatenate([np.ones(first), np.divide(1, terms.spread), np.ones(len(more))])
            values = values * units
            values[:first] -= values[first : first + len(terms.names)] @ terms.center
            names = zip([*["Intercept"] * first, *terms.names, *more], units, strict=True)
            return values, (Label("effects", number, on, name, factor, unit=unit) for name, unit in names)

        if (terms := parameterisation.terms("trait_on")).names:
            for number, (d, factor) in product(self._numbers, enumerate(parameterisation.latent.factors)):
                yield part(factor, number, reported.trait_slope[number - 1, d], terms, [], factor)
        terms, count = parameterisation.terms("class_on"), parameterisation.model.classes
        for c in range(1, count) if terms.names or parameterisation.groups else ():
            logits: Floats = reported.class_logit[c::count] - reported.class_logit[::count]  # [group, term]
            values = np.append(logits[0], logits[1:, 0] - logits[0, 0])
            yield part("class", c + 1, values, terms, parameterisation.group_terms)
        for special, number in zip(parameterisation.specials, special_numbers(parameterisation), strict=True):
            logits, terms = reported[special.choices[0].block], parameterisation.terms(special.covariates)
            for on, outcome in special.effects() if logits.shape[1] > 1 else ():
                yield part(on, number, logits[outcome], terms, parameterisation.group_terms)

    def _groups(self, linking: Linking, reported: Parameters, shares: dict[int, Floats]) -> Iterator[Part]:
        """Each class's share of each known group; and with latent classes, its means and SDs there."""
        parameterisation, latent = self.parameterisation, self.parameterisation.latent
        are_classes, specials = parameterisation.classes.are_groups, special_numbers(parameterisation)
        means, sds = linking.population.means(reported), linking.population.sds(reported)
        for g, group in enumerate(parameterisation.groups):
            for special, number in zip(parameterisation.specials, specials, strict=True):
                where = (g + 1, "") if are_classes else (number, group)
                label = Label("groups", *where, f"{special.name}_share", "", "logit", True)
                yield shares[number][g, None], [label]
            for number in () if are_classes else self._numbers:
                yield shares[number][g, None], [Label("groups", number, group, "share", "", "logit", True)]
                c = g * parameterisation.n_classes + number - 1
                rows = [
                    (values[c, d], "groups", group, name, factor * (len(latent.dimensions) > 1))
                    for d, factor in enumerate(latent.dimensions)
                    for name, values in (("mean", means), ("sd", sds))
                ]
                yield np.array([row[0] for row in rows]), _labelled(number, rows)


def _labelled(number: int, rows: list[tuple[float, str, str, str, str]]) -> Iterator[Label]:
    """From rows of a value, and its table, item, parameter and factor."""
    links = {"share": "logit", "sd": "log", "residual": "log", "correlation": "tanh"}
    for _, table, item, name, factor in rows:
        yield Label(table, number, item, name, factor, links.get(name.split("_")[0], "identity"))


def pooled_moments(linking: Linking, reported: Parameters) -> tuple[Floats, Floats]:
    """Each reported class's means[class, dimension] and covariance, pooled over any known groups."""
    means = linking.population.means(reported)
    pooled = _pooled(linking, means)
    apart = means - pooled[linking.parameterisation.classes.reported]
    return pooled, _pooled(linking, linking.covariances(reported) + apart[..., None] * apart[:, None])


def _pooled(linking: Linking, values: Floats) -> Floats:
    """[reported class, ...]: the mean of values[regular class, ...] over any known groups."""
    if len(values) == (count := len(linking.order)):
        return values
    weight = linking.population.share.reshape(-1, count) + 1e-300  # [group, class]
    by_group = values.reshape(*weight.shape, *values.shape[1:])
    return np.asarray(np.einsum("gc,gc...->c...", weight / weight.sum(axis=0), by_group))


def density_at(linking: Linking, params: Parameters, theta: Floats, reported: Parameters) -> Floats:
    """[class, factor, theta], each of area 1, in the population. `params` are as estimated.

    A factor is a multiple of the non-normal variable, plus a normal one, plus the effect of the covariates.
    """
    parameterisation, population = linking.parameterisation, linking.population
    count = parameterisation.n_classes
    means, explained = population.means(reported), population.explained(reported)
    first = reported.sd if len(parameterisation.latent.dimensions) == 1 else _first_column(linking, params)
    heights = np.zeros((count, parameterisation.n_factors, len(theta)))
    for c, d in np.ndindex(len(means), parameterisation.n_factors):
        standardised, share = population.shifts[c, d]
        shifts = means[c, d] + np.sqrt(explained[c, d, d]) * standardised
        apart = theta[:, None] - shifts
        normal_sd = np.sqrt(np.maximum(reported.sd[c, d] ** 2 - first[c, d] ** 2, 0))
        if normal_sd < 0.05 * abs(first[c, d]):
            height = parameterisation.density.at(reported.shape[c], apart / first[c, d])
            height = height @ share / abs(first[c, d])
        else:
            nodes = np.linspace(-7, 7, 281)
            weight = parameterisation.density.masses(reported.shape[c], nodes)[0]
            z = (apart[..., None] - first[c, d] * nodes) / normal_sd
            height = np.exp(-0.5 * z**2) / (normal_sd * np.sqrt(2 * np.pi)) @ weight @ share
        size = population.share + 1e-300
        heights[c % count, d] += height * size[c] / size[c % count :: count].sum()
    return heights


def _first_column(linking: Linking, params: Parameters) -> Floats:
    """[class, dimension], in reported order: each dimension's slope on the non-normal variable."""
    root = linking.parameterisation.latent.root(params)
    first = (linking.maps(params)[:, : root.shape[1], : root.shape[1]] @ root)[..., 0]
    return first[linking.parameterisation.classes.ordered(linking.order)]


def usual_range(linking: Linking, reported: Parameters) -> Floats:
    """Points that span six SDs around every class's mean, and any tail that reaches farther."""
    density, count = linking.parameterisation.density, linking.parameterisation.n_factors
    extent = np.array([[max(6, *np.abs(density.reach(shape, 1e-5)))] for shape in reported.shape])
    mean = linking.population.means(reported)[:, :count]
    half = linking.population.sds(reported)[:, :count] * extent
    return np.linspace((mean - half).min(), (mean + half).max(), 481)


def integration_points(linking: Linking, reported: Parameters) -> tuple[Floats, Floats]:
    """The usual range, with closer points for any class that would fall between them; and their widths."""
    points, count = usual_range(linking, reported), linking.parameterisation.n_factors
    mean, sd = (own(reported)[:, :count] for own in (linking.population.means, linking.population.sds))
    is_narrow = sd < 3 * (points[1] - points[0])
    points = np.union1d(points, mean[is_narrow] + sd[is_narrow] * np.linspace(-8, 8, 81)[:, None])
    return points, np.gradient(points)


def density_table(parameterisation: Parameterisation, theta: Floats, **columns: Floats) -> pd.DataFrame:
    """From columns laid out as `density_at`, flattened. `factor` is a column only if there are several."""
    axes = {
        "class": range(1, parameterisation.n_classes + 1),
        "factor": parameterisation.latent.factors,
        "theta": theta,
    }
    table = pd.DataFrame(product(*axes.values()), columns=list(axes)).assign(**columns)
    return table if parameterisation.n_factors > 1 else table.drop(columns="factor")
