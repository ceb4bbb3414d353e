"""Every number that a fit reports, as one labelled vector."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.data import Terms
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.patterns import Patterns
from mixirt.model import Parameters
from mixirt.results.linking import Linking

ZERO_CLASS = 0
LABELS = ["table", "class", "item", "parameter", "link"]

# A run of values with the label of each. In the table of effects, `item` says what the effect is on.
Part = tuple[Floats, Iterator[tuple[str, int, str, str, str]]]


class EstimateTable:
    """Shares are averages over the sample's covariates, so the patterns are needed too."""

    def __init__(self, scale: Linking, patterns: Patterns) -> None:
        self.scale, self.parameterisation = scale, scale.parameterisation
        self._shares = Membership(self.parameterisation, patterns.profiles)
        self._profile_weight = patterns.profile_weight / patterns.weight.sum()
        self._classes = range(1, self.parameterisation.n_classes + 1)

    def values(self, x: Floats, reported: Parameters) -> Floats:
        return np.concatenate([values for values, _ in self._parts(x, reported)])

    @cached_property
    def labels(self) -> pd.DataFrame:
        x = np.zeros(len(self.parameterisation))
        parts = self._parts(x, self.parameterisation.unpack(x))
        return pd.DataFrame([label for _, labels in parts for label in labels], columns=LABELS)

    @property
    def units(self) -> Floats:
        """The size of a natural change in each value: for an effect, 1 per SD of its term."""
        schema, labels = self.parameterisation.schema, self.labels
        parts = schema.trait_terms, schema.class_terms, schema.zero_terms
        per_sd = {name: 1 / sd for terms in parts for name, sd in zip(terms.names, terms.spread, strict=True)}
        rows = zip(labels["table"], labels["parameter"], strict=True)
        return np.array([per_sd.get(name, 1.0) if table == "effects" else 1.0 for table, name in rows])

    def _parts(self, x: Floats, reported: Parameters) -> Iterator[Part]:
        yield self._items(reported)
        yield self.class_shares(x)
        for number in self._classes:
            yield self._trait(reported, number)
        yield from self._effects(reported)
        if self.parameterisation.groups and self.parameterisation.n_special:
            yield self._group_shares(x)

    @cached_property
    def _item_rows(self) -> tuple[list[int], list[int], list[tuple[str, str, str]]]:
        """Each row's item, its column in (slope, loading, locations, extras), and its label."""
        parameterisation, rows = self.parameterisation, []
        first_extra = 2 + parameterisation.has_step.shape[1]
        loads = parameterisation.table.weight[parameterisation.slots["loading"]] != 0
        for position, item in enumerate(parameterisation.items):
            columns = [
                (0, "discrimination", "identity"),
                *[(1, "discrimination_2", "identity")] * int(loads[position]),
            ]
            columns += [(2 + step, name, "identity") for step, name in enumerate(item.locations)]
            columns += [(first_extra + index, name, "logit") for index, name in enumerate(item.family.extras)]
            rows += [(position, column, (item.name, name, link)) for column, name, link in columns]
        return [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows]

    def _items(self, reported: Parameters) -> Part:
        items, columns, names = self._item_rows
        loading = np.broadcast_to(reported.loading, reported.slope.shape)
        every = np.dstack([reported.slope, loading, reported.location, reported.extra])
        return every[:, items, columns].ravel(), (
            ("items", k, *name) for k in self._classes for name in names
        )

    def class_shares(self, x: Floats) -> Part:
        share = self._profile_weight @ self._shares.at(x)
        numbers = class_numbers(self.scale)
        by_number = np.argsort(numbers)
        return share[by_number], (("classes", int(k), "", "share", "logit") for k in numbers[by_number])

    def _trait(self, reported: Parameters, number: int) -> Part:
        density, shape, sd = (
            self.parameterisation.density,
            reported.shape[number - 1],
            reported.sd[number - 1],
        )
        skewness, kurtosis = density.skewness_kurtosis(shape)
        named = {"mean": reported.mean[number - 1], "sd": abs(sd), **density.parameters(shape)}
        named |= {"skewness": skewness * np.sign(sd), "kurtosis": kurtosis}
        links = {"share": "logit", "sd": "log"}
        labels = (("trait", number, "", name, links.get(name.split("_")[0], "identity")) for name in named)
        return np.array(list(named.values())), labels

    def _effects(self, reported: Parameters) -> Iterator[Part]:
        model, schema = self.parameterisation.model, self.parameterisation.schema
        groups = [f"{model.groups}[{group}]" for group in self.parameterisation.groups[1:]]

        def part(on: str, number: int, values: Floats, terms: Any) -> Part:
            return values, (("effects", number, on, term, "identity") for term in terms)

        for number in self._classes if model.trait_on else ():
            yield part("trait", number, reported.trait_slope[number - 1], schema.trait_terms.names)
        for number in self._classes[1:] if model.class_on else ():
            logits = _as_given(reported.class_logit[number - 1] - reported.class_logit[0], schema.class_terms)
            yield part("class", number, logits, ["Intercept", *schema.class_terms.names])
        if len(reported.zero_logit) > 1:
            terms = schema.zero_terms if model.zero_on else Terms()
            logits = _as_given(reported.zero_logit, terms)
            yield part("zero", ZERO_CLASS, logits, ["Intercept", *terms.names, *groups])
        if len(reported.ceiling_logit) > 1:
            yield part("ceiling", len(self._classes) + 1, reported.ceiling_logit, ["Intercept", *groups])

    def _group_shares(self, x: Floats) -> Part:
        """The zero and ceiling classes' shares of each known group."""
        parameterisation, profiles = self.parameterisation, self._shares.profiles
        share = self._shares.at(x)[:, parameterisation.n_classes :]
        weight = (profiles.group == np.arange(parameterisation.n_classes)[:, None]) * self._profile_weight
        model = parameterisation.model
        names = ["zero_share"] * model.zero_inflated + ["ceiling_share"] * model.ceiling_inflated
        labels = (("groups", k, "", name, "logit") for k in self._classes for name in names)
        return (weight @ share / weight.sum(axis=1, keepdims=True)).ravel(), labels


def class_numbers(scale: Linking) -> Any:
    """The reported number of each of the layout's classes, then of its zero and ceiling classes."""
    model, count = scale.parameterisation.model, scale.parameterisation.n_classes
    special = [ZERO_CLASS] * model.zero_inflated + [count + 1] * model.ceiling_inflated
    return np.array([*(np.argsort(scale.order) + 1), *special])


def density_at(scale: Linking, reported: Parameters, theta: Floats) -> Floats:
    """[class, theta]. Each class's density has area 1."""
    density, rows = scale.parameterisation.density, []
    for mean, sd, shape in zip(reported.mean, reported.sd, reported.shape, strict=True):
        rows.append(density.at(shape, (theta - mean) / sd) / abs(sd))
    return np.array(rows)


def usual_range(scale: Linking, reported: Parameters) -> Floats:
    """Points that span six SDs around every class's mean, and any tail that reaches farther."""
    reach = [max(6, *np.abs(scale.parameterisation.density.reach(shape, 1e-5))) for shape in reported.shape]
    half = np.abs(reported.sd) * reach
    return np.linspace((reported.mean - half).min(), (reported.mean + half).max(), 481)


def _as_given(logits: Floats, terms: Terms) -> Floats:
    """An intercept and slopes for centred and scaled terms, restated for the terms in the user's units."""
    count = len(terms.names)
    slopes = logits[1 : 1 + count] / terms.spread
    return np.concatenate([[logits[0] - slopes @ terms.center], slopes, logits[1 + count :]])
