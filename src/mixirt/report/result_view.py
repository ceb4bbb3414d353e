"""A fit or a posterior, seen alike by every figure and table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.bayes.draws import Draws
from mixirt.checks.result import Checks
from mixirt.errors import MixirtError, ModelError, suggestion
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Quadrature
from mixirt.model import Parameters
from mixirt.model.densities import LATTICE
from mixirt.model.selectors import required
from mixirt.model.spec import Names
from mixirt.report import tables
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking

_DRAWS = 60  # enough for a mean curve to settle within a line's width


@dataclass(frozen=True)
class Draw:
    """One value of the parameters."""

    scale: Linking
    x: Floats

    @cached_property
    def params(self) -> Parameters:
        """On the reported scale."""
        return self.linking.report(self.linking.parameterisation.unpack(self.x))

    @cached_property
    def centre(self) -> Floats:
        """[class]: the mean trait at the sample's average covariates."""
        parameterisation = self.linking.parameterisation
        shift = (
            self.params.trait_slope @ parameterisation.schema.trait_terms.center
            if parameterisation.model.trait_on
            else 0
        )
        centre: Floats = self.params.mean + shift
        return centre


@dataclass(frozen=True)
class ResultView:
    """A fit is one draw and a posterior is several, so any curve is a mean over `draws`."""

    record: Fitted | Draws
    name: str = "Model"  # in a legend beside other models
    is_reference: bool = False  # drawn in grey, with no intervals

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
        return "group" if self.parameterisation.groups else "class"

    @property
    def items_differ(self) -> bool:
        """Whether any item parameter differs between classes."""
        values = self.items["estimate"].to_numpy().reshape(self.parameterisation.n_classes, -1)
        return not np.allclose(values, values[0])

    @property
    def has_one_scale(self) -> bool:
        return self.parameterisation.n_classes == 1 or self.parameterisation.model.scale not in (
            "raw",
            "sum-zero",
        )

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
    def items(self) -> pd.DataFrame:
        record = self.record
        if self.is_reference and isinstance(record, Fitted) and record.has_sample:
            return tables.items(record.estimates_alone)
        return tables.items(record.estimates)

    @cached_property
    def checks(self) -> Checks:
        assert isinstance(self.record, Fitted)
        return Checks(self.record)

    @cached_property
    def shares(self) -> Floats:
        """[class]: among the people outside the zero and ceiling classes."""
        shares = np.array([self.record.shares[number] for number in self.class_numbers]) + 1e-12
        normalised: Floats = shares / shares.sum()
        return normalised

    @cached_property
    def answered(self) -> Floats:
        """[item]: the share of people who answered it. A saved result does not know, and says all."""
        if not self.record.has_sample:
            return np.ones(len(self.parameterisation.items))
        patterns = self.record.sample.patterns
        return np.array([counts.sum() / patterns.weight.sum() for counts in patterns.category_counts])

    @cached_property
    def labels(self) -> dict[str, str]:
        """The variable labels of an SPSS, Stata or SAS file, where they add to the name."""
        labels = self.record.sample.data.labels if self.record.has_sample else {}
        return {name: labels[name] for name in self.item_names if labels.get(name, name) not in (name, "")}

    @cached_property
    def theta(self) -> Floats:
        """Even steps over all but the outermost thousandths of the people, and 3.3 SDs either way."""
        places, masses = [], []
        for draw in self.draws:
            for centre, sd, shape, share in zip(
                draw.centre, draw.params.sd, draw.params.shape, self.shares, strict=True
            ):
                places.append(centre + sd * LATTICE)
                masses.append(share * self.parameterisation.density.masses(shape, LATTICE)[0])
        place, mass = np.concatenate(places), np.concatenate(masses) / len(self.draws)
        low, high = np.quantile(place, [0.001, 0.999], weights=mass, method="inverted_cdf")
        middle = mass @ place
        reach = 3.3 * np.sqrt(mass @ (place - middle) ** 2)
        return np.linspace(min(low, middle - reach), max(high, middle + reach), 161)

    def densities(self) -> Floats:
        """[class, density | lower | upper, theta], at the average covariates rather than at zero."""
        shift = np.mean([draw.centre - draw.params.mean for draw in self.draws], axis=0)
        shifts, which = np.unique(shift, return_inverse=True)
        table = self.record.density((self.theta - shifts[:, None]).ravel())
        values = table[["density", "lower", "upper"]].to_numpy().reshape(len(shift), len(shifts), -1, 3)
        own: Floats = values[np.arange(len(shift)), which].swapaxes(1, 2)
        return own

    def class_name(self, number: int) -> str:
        if number not in self.class_numbers:
            return "Zero class" if number == ZERO_CLASS else "Ceiling class"
        if self.parameterisation.groups:
            return f"Group {self.parameterisation.groups[number - 1]}"
        return f"Class {number}" if self.parameterisation.n_classes > 1 else "On the trait"

    def series_name(self, number: int, among: int) -> str:
        """What a legend calls one class of this model, when it shows `among` models."""
        if self.parameterisation.n_classes == 1:
            return self.name
        return self.class_name(number) if among <= 1 else f"{self.name}: {self.class_name(number)}"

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
