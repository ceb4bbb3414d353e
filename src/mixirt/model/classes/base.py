"""Classes as specifications, and what a special class must supply."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.errors import ModelError
from mixirt.model.constraints import ConstraintBuilder
from mixirt.model.given import checked_values
from mixirt.model.parameters import ParameterBlock, ParameterKind, Parameters, Transform

if TYPE_CHECKING:
    from mixirt.model.items import ItemSpec

ABSENT = -22.0  # the logit of a class that holds nobody
EFFECT = ParameterKind("effect", "normal:0,1.5")
CHANCE = ParameterKind("chance", "beta:2,2", Transform.UNIT, bound=5.0)


class Choice(NamedTuple):
    """One multinomial logit on the way to a class. Its block is logits[outcome, intercept and terms]."""

    block: str
    covariates: str | None = None  # the option of `Model` that names them
    by_group: bool = False  # the terms end with an indicator of each later group


@dataclass(frozen=True)
class ClassSpec:
    """One component of the mixture: each item's family or fixed probabilities, and any latent variables."""

    outcomes: Mapping[str, int]  # by the block of each choice that leads to it
    owner: int | None = None  # the regular class whose parameters it uses; None if it has no latent variables
    reported: int | None = None  # the class in which its members count: the regular ones, then the special
    fixed_items: Bools | None = field(default=None, compare=False)  # [item]
    answers: str | None = None  # the block that holds those items' probabilities[cell]
    lacks: tuple[int, ...] = ()  # factors on which its members have no value
    severity: float = np.nan  # where that puts them: below or above every value, or nowhere


class Estimate(NamedTuple):
    """A number that a special class reports beyond its share."""

    table: str
    parameter: str
    value: float
    link: str = "logit"
    factor: str = ""
    item: str = ""


class SpecialClass(ABC):
    """By default: one class with no trait, whose share may differ between known groups.

    A subclass gives `name`, `option`, `description` and `probabilities`.
    """

    name: ClassVar[str]  # as in zero_share, p_zero and 'zero class'
    option: ClassVar[str]  # the keyword of `Model` that adds it
    description: ClassVar[str]  # completes 'a class that …' in reports
    citation: ClassVar[str] = ""
    values: ClassVar[tuple[str, ...]] = ()  # what the option may be, besides true and false
    covariates: ClassVar[str | None] = None  # the keyword that names the covariates of its share
    number: ClassVar[int | None] = None  # in tables, if it does not follow the regular classes
    severity: ClassVar[float] = np.nan  # -inf or inf if members lie below or above every value of the trait
    chance: ClassVar[tuple[float, float] | None] = None  # the range of a free P(1), common to binary items
    start_scale: ClassVar[float] = 1.0  # of its starting share; less where anyone could be a member
    given_keys: ClassVar[tuple[str, ...]] = ()  # what `simulate` may be given, besides its share
    scored_by_factor: ClassVar[bool] = False  # scores give its probability on each factor too
    is_tabulated: ClassVar[bool] = True  # a fit's tables hold all of its parameters

    def __init__(self, value: bool | str, items: Sequence["ItemSpec"], factors: Sequence[str]) -> None:
        self.value, self.items, self.factors = value, items, factors

    @abstractmethod
    def probabilities(self, item: "ItemSpec") -> Floats:
        """[category]"""

    @classmethod
    def kinds(cls) -> tuple[ParameterKind, ...]:
        """Its share's comes first."""
        return ParameterKind(f"{cls.name}_share", "beta:1,1"), *[CHANCE] * bool(cls.chance)

    @classmethod
    def label(cls, value: bool | str) -> str:
        """In a model's name."""
        return f"{cls.name} class"

    @classmethod
    def value_for(cls, share: Any) -> bool | str:
        """The value of its option that a share given in this form calls for."""
        return True

    @classmethod
    def own_tables(cls, value: bool | str) -> tuple[str, ...]:
        """Those of a fit's tables that `given_in` cannot do without."""
        return ()

    @classmethod
    def given_in(cls, tables: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters of `simulate` that it reads from a fit's tables in a way of its own."""
        return {}

    @property
    def choices(self) -> list[Choice]:
        """The first decides who is in it. Its outcome 0 is everyone else."""
        return [Choice(f"{self.name}_logit", self.covariates, by_group=True)]

    def variants(self) -> list[tuple[ClassSpec, bool]]:
        """Its components, each with whether it has latent variables, and so occurs in every regular class."""
        return [(self._spec(1, np.ones(len(self.items), bool)), False)]

    def declare(self, builder: ConstraintBuilder, terms: Sequence[str], fixed: Mapping[str, float]) -> None:
        slots = self._add_logits(builder, [self.name], terms)
        self._free_logits(builder, slots[1], f"{self.name} class", terms)
        self._declare_answers(builder, fixed)

    def start(self, params: Parameters, shares: Floats) -> None:
        """Set its logits, given a guess at the share of each variant."""
        shares = np.maximum(self.start_scale * shares, 1e-4 / len(shares))
        params[f"{self.name}_logit"][1:, 0] = np.log(shares / max(1 - shares.sum(), 0.01))

    def start_with_low_chance(self, params: Parameters) -> None:
        """A few people who get next to nothing right are another maximum than many who guess."""
        if self.chance:
            self._set_chance(params, self.chance[0] + 0.02)
            params[f"{self.name}_logit"][1:, 0] = -3

    def at_limits(self, params: Parameters, parameters: Collection[str]) -> Iterator[tuple[str, list[str]]]:
        """What to say if these free parameters have run to their bounds, with the estimates concerned."""
        if f"{self.name} class chance" in parameters:
            value = params[f"{self.name}_answers"][self._right_answers[0]]
            remedy = " If that is implausible, hold it at a value, as in fixed={'chance': 0.25}."
            yield (
                f"the {self.name} class's chance is at its limit of {round(value, 1):g}.{remedy}",
                ["chance"],
            )

    def effects(self) -> list[tuple[str, int]]:
        """The name and the outcome of each set of log odds that is reported."""
        return [(self.name, 1)]

    def estimates(self, params: Parameters, shares: Mapping[str, Floats]) -> Iterator[Estimate]:
        """`shares` holds each choice's probabilities[outcome], averaged over the sample."""
        if self.chance and len(cells := self._right_answers):
            yield Estimate("special", "chance", params[f"{self.name}_answers"][cells[0]])

    def given_shares(self, given: Mapping[str, Any], n_groups: int) -> Floats:
        """[outcome after the first, group], from the parameters of `simulate`."""
        return checked_values(given[f"{self.name}_share"], f"{self.name}_share", (1, n_groups), 0, 1)

    def given_effect(self, effect: Any) -> Floats:
        """[outcome after the first]"""
        return checked_values(effect, str(self.covariates), (1,))

    def set_given(self, params: Parameters, given: Mapping[str, Any]) -> None:
        """Fill in its other blocks."""
        if self.chance and "chance" in given:
            if not len(self._right_answers):
                raise ModelError("'chance' is that of binary items, and the model has none. Leave it out.")
            self._set_chance(params, float(checked_values(given["chance"], "chance", (), 0, 1)))

    def _set_chance(self, params: Parameters, chance: float) -> None:
        answers, right = params[f"{self.name}_answers"], self._right_answers
        answers[right], answers[right - 1] = chance, 1 - chance

    def _spec(self, outcome: int, fixed_items: Bools, lacks: tuple[int, ...] = (), **more: int) -> ClassSpec:
        outcomes = {f"{self.name}_logit": outcome, **more}
        return ClassSpec(outcomes, None, None, fixed_items, f"{self.name}_answers", lacks, self.severity)

    def _add_logits(self, builder: ConstraintBuilder, outcomes: list[Hashable], terms: Sequence[str]) -> Ints:
        neutral = np.zeros((1 + len(outcomes), 1 + len(terms)))
        neutral[1:, 0] = ABSENT
        axes: dict[str, list[Hashable]] = {"outcome": [None, *outcomes], "term": [None, *terms]}
        return builder.add(ParameterBlock(f"{self.name}_logit", axes, neutral))

    def _free_logits(self, builder: ConstraintBuilder, slots: Ints, part: str, terms: Sequence[str]) -> None:
        builder.free(slots[..., 0], self.kinds()[0], f"{part} share")
        for position, term in enumerate(terms, start=1):
            builder.free(slots[..., position], EFFECT, f"{part} on {term}")

    def _declare_answers(self, builder: ConstraintBuilder, fixed: Mapping[str, float]) -> None:
        cells = [(item.name, score) for item in self.items for score in item.scores]
        values = np.concatenate([self.probabilities(item) for item in self.items])
        slots = builder.add(ParameterBlock(f"{self.name}_answers", {"cell": cells}, values))
        if not self.chance or not len(right := self._right_answers):
            return
        low, high = self.chance
        if not 0 <= (least := fixed.get("chance", low)) < 1:
            raise ModelError("A fixed chance must be at least 0 and below 1.")
        pairs = slots[np.column_stack([right - 1, right])]
        builder.fix(pairs, [1 - least, least])
        if "chance" not in fixed:
            builder.free(pairs, CHANCE, f"{self.name} class chance", [low - high, high - low])

    @property
    def _right_answers(self) -> Ints:
        """The cell of each binary item's higher answer."""
        sizes = np.array([len(item.scores) for item in self.items])
        cells: Ints = sizes.cumsum()[sizes == 2] - 1
        return cells
