"""A fit or a posterior, seen alike by every figure and table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arguments import Names
from mixirt.arrays import Floats
from mixirt.bayes.draws import Draws
from mixirt.checks.result import Checks
from mixirt.errors import MixirtError, ModelError, suggestion
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Quadrature
from mixirt.model.selectors import required
from mixirt.report import tables
from mixirt.results.estimates import integration_points
from mixirt.results.fitted import Fitted
from mixirt.results.given_fit import GivenFit
from mixirt.results.information import Draw
from mixirt.results.linking import special_names

_DRAWS = 60  # enough for a mean curve to settle within a line's width


@dataclass(frozen=True)
class ResultView:
    """A fit is one draw and a posterior is several, so any curve is a mean over `draws`."""

    record: Fitted | Draws
    name: str = "Model"  # in a legend beside other models
    is_reference: bool = False  # drawn in grey, with no intervals
    is_rival: bool = False  # drawn beside the model that a figure is about

    @property
    def parameterisation(self) -> Parameterisation:
        return self.record.parameterisation

    @property
    def item_names(self) -> list[str]:
        return [item.name for item in self.parameterisation.items]

    @property
    def class_numbers(self) -> range:
        return range(1, self.parameterisation.n_classes + 1)

    @property
    def class_word(self) -> str:
        return "group" if self.parameterisation.classes.are_groups else "class"

    @property
    def items_differ(self) -> bool:
        return tables.items_differ(self.items)

    @property
    def factors(self) -> tuple[str, ...]:
        return self.parameterisation.latent.factors

    @property
    def has_several_variables(self) -> bool:
        """Besides any response style."""
        return len(self.factors) + len(self.parameterisation.latent.specific) > 1

    @property
    def has_one_scale(self) -> bool:
        is_centred = self.parameterisation.n_classes > 1 and self.record.model.scale == "sum-zero"
        return not (is_centred or self.parameterisation.standardises_classes)

    @property
    def is_estimated(self) -> bool:
        """Given parameters have no people and no standard errors."""
        return not isinstance(self.record, GivenFit)

    @property
    def quadrature(self) -> Quadrature:
        return self.record.solution.quadrature if isinstance(self.record, Fitted) else self.record.quadrature

    @cached_property
    def draws(self) -> list[Draw]:
        record = self.record
        if isinstance(record, Fitted):
            return [Draw(record.linking, record.solution.x)]
        return [Draw(*drawn) for drawn in record.draws(_DRAWS)]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        record = self.record
        is_rough = self.is_reference and record.has_sample
        return record.estimates_alone if is_rough and isinstance(record, Fitted) else record.estimates

    @cached_property
    def items(self) -> pd.DataFrame:
        return tables.items(self.estimates)

    @cached_property
    def loadings(self) -> pd.DataFrame:
        return tables.standardised_loadings(self.estimates, self.parameterisation)

    @cached_property
    def checks(self) -> Checks:
        assert isinstance(self.record, Fitted)
        return Checks(self.record)

    @property
    def shares(self) -> Floats:
        """[class]: among the people outside the special classes."""
        return self.record.regular_shares

    @cached_property
    def answered(self) -> Floats:
        """[item]: the share of people who answered it. A saved result does not know, and says all."""
        if not self.record.has_sample:
            return np.ones(len(self.parameterisation.items))
        patterns = self.record.sample.patterns
        shares: Floats = patterns.category_counts.sum(axis=1) / patterns.weight.sum()
        return shares

    @cached_property
    def labels(self) -> dict[str, str]:
        """The variable labels of an SPSS, Stata or SAS file, where they add to the name."""
        labels = self.record.sample.data.labels if self.record.has_sample else {}
        return {name: labels[name] for name in self.item_names if labels.get(name, name) not in (name, "")}

    @cached_property
    def theta(self) -> Floats:
        """Even steps over all but the outermost thousandths of the people, and 3.3 SDs either way."""
        self.factor(None)
        points, width = integration_points(self.draws[0].linking, self.draws[0].params)
        weight = np.tensordot(self.shares, sum(draw.density(points) for draw in self.draws[::4]), 1) * width
        ends = []
        for mass in weight / weight.sum(axis=1, keepdims=True):  # by factor
            mean = mass @ points
            half_width = 3.3 * np.sqrt(mass @ (points - mean) ** 2)
            ends += [*np.interp([0.001, 0.999], mass.cumsum(), points), mean - half_width, mean + half_width]
        return np.linspace(min(ends), max(ends), 161)

    @cached_property
    def densities(self) -> Floats:
        """[factor, class, density | lower | upper, theta]"""
        values = self.record.density(self.theta)[["density", "lower", "upper"]].to_numpy()
        return values.reshape(len(self.shares), len(self.factors), -1, 3).transpose(1, 0, 3, 2)

    def shares_on(self, factor: int) -> dict[int, float]:
        """By class number. Whoever is in this factor's own zero state counts in the zero class."""
        shares, table = dict(self.record.shares), tables.factors(self.estimates, self.parameterisation)
        own = table[(table["factor"] == self.factors[factor]) & (table["parameter"] == "zero_share")]
        for number, share in zip(own["class"], own["estimate"], strict=True):
            moved, shares[number] = share - shares[number], share
            for k in self.class_numbers:
                shares[k] -= moved * self.shares[k - 1]
        return shares

    def factor(self, name: str | None) -> int:
        """The position of a factor; by default the first."""
        if not self.factors:
            raise ModelError("With trait='none' there is no trait to draw this on. Use plot_profiles().")
        if name is not None and name not in self.factors:
            raise ModelError(f"The model has no factor {name!r}. {suggestion(name, self.factors)}")
        return 0 if name is None else self.factors.index(name)

    def axis_title(self, factor: int) -> str:
        return f"{self.factors[factor] if self.record.model.has_named_factors else 'Trait'} (θ)"

    def class_name(self, number: int) -> str:
        parameterisation = self.parameterisation
        if number not in self.class_numbers:
            return f"{special_names(parameterisation)[number].capitalize()} class"
        if parameterisation.classes.are_groups:
            return f"Group {parameterisation.groups[number - 1]}"
        if parameterisation.n_classes > 1:
            return f"Class {number}"
        if not parameterisation.specials:
            return "Everyone"
        is_alone = np.count_nonzero(parameterisation.owners >= 0) == len(parameterisation.classes)
        return "On the trait" if len(self.factors) == 1 and is_alone else "Everyone else"

    @property
    def shares_note(self) -> str:
        """Or a known group's share would be read as the size of the group."""
        names = special_names(self.parameterisation).values()
        if not (self.parameterisation.classes.are_groups and names):
            return ""
        return f"A group's share leaves out its members in the {' or '.join(names)} class."

    def series_names(self, among: int, are_alike: bool = False) -> list[str]:
        """For a legend that shows `among` models besides any reference. Classes that are alike get one."""
        is_alone = among + self.is_reference <= 1
        if self.parameterisation.n_classes == 1 or are_alike:
            return ["Shared by all" if is_alone and self.parameterisation.n_classes > 1 else self.name]
        return [f"{self.name}: " * (not is_alone) + self.class_name(k) for k in self.class_numbers]

    def answer_names(self, item: int) -> list[str]:
        """[category], as typed. A word needs no introduction, unlike a number or a letter."""
        schema, name = self.parameterisation.schema, self.item_names[item]
        answers = [schema.recipe.answer(name, code) for code in schema.coding.categories[item]]
        are_words = name in schema.recipe.order and name not in schema.recipe.lettered
        return answers if are_words else [f"Answer {answer}" for answer in answers]

    def position(self, item: str) -> int:
        if item not in self.item_names:
            raise ModelError(f"The model has no item {item!r}. {suggestion(item, self.item_names)}")
        return self.item_names.index(item)

    def chosen(self, items: Names | None) -> list[str] | None:
        """The items that names, ranges or patterns stand for, in the order given."""
        if items is None:
            return None
        selectors = [items] if isinstance(items, str) else map(str, items)
        names = [name for selector in selectors for name in required(selector, self.item_names, "items")]
        if not names:
            raise MixirtError("`items` is empty. Name at least one item, or leave it out.")
        return list(dict.fromkeys(names))


def subject(views: Sequence[ResultView]) -> ResultView:
    """The model that a figure is about, whose items and factors it shows."""
    return next(view for view in reversed(views) if not view.is_rival)
