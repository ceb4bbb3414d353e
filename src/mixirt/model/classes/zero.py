"""The zero class (Wall, Park & Moustaki, 2015): people who give the lowest answer to every item.

With 'each', every factor has its own zero state, in which its items get the lowest answer. The patterns of
states s follow a log-linear model, log P(s) = Σ α_d·s_d + Σ ω_de·s_d·s_e + constant. Covariates act on each
α_d, and exp(ω_de) is the odds ratio of two states given the others. Those in every zero state are the zero
class.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from mixirt.arrays import Bools, Floats
from mixirt.errors import ModelError, listing
from mixirt.model.classes.base import ClassSpec, Estimate, SpecialClass
from mixirt.model.constraints import ConstraintBuilder
from mixirt.model.given import checked_values
from mixirt.model.parameters import ParameterKind, Parameters

if TYPE_CHECKING:
    from mixirt.model.items import ItemSpec

_ASSOCIATION = ParameterKind("zero_association", "normal:0,3", bound=15.0)
_MOST_FACTORS = 6


class Zero(SpecialClass):
    name, option, covariates = "zero", "zero_inflated", "zero_on"
    description = "gives the lowest answer to every item"
    citation = "Wall, Park & Moustaki, 2015"
    values = ("each",)
    number = 0
    given_keys = ("zero_odds_ratio",)
    severity = -np.inf
    scored_by_factor = True

    def probabilities(self, item: "ItemSpec") -> Floats:
        return np.array([1.0, *[0.0] * len(item.steps)])

    @classmethod
    def kinds(cls) -> tuple[ParameterKind, ...]:
        return *super().kinds(), _ASSOCIATION

    @classmethod
    def label(cls, value: bool | str) -> str:
        return "zero state for each factor" if value == "each" else super().label(value)

    @classmethod
    def value_for(cls, share: Any) -> bool | str:
        return "each" if isinstance(share, Mapping) else True

    @classmethod
    def own_tables(cls, value: bool | str) -> tuple[str, ...]:
        return ("zero_odds_ratios",) if value == "each" else ()

    @classmethod
    def given_in(cls, tables: Mapping[str, Any]) -> dict[str, Any]:
        ratios = tables.get("zero_odds_ratios", ())
        if len(ratios) > 1:
            raise ModelError(
                "Tables do not hold the zero states of three or more factors exactly. "
                "Use the saved model, model.json, instead."
            )
        given = {"zero_odds_ratio": ratios["odds_ratio"].item()} if len(ratios) else {}
        if given and "factors" in tables:
            shares = tables["factors"].query("parameter == 'zero_share'").groupby("factor", sort=False)
            given["zero_share"] = {factor: own.to_numpy() for factor, own in shares["estimate"]}
        return given

    @cached_property
    def states(self) -> Bools:
        """[outcome, factor], from none in its zero state to all. One column stands for a joint zero class."""
        count = max(len(self.factors), 1) if self.value == "each" else 1
        if count > _MOST_FACTORS:
            raise ModelError(f"zero_inflated='each' allows {_MOST_FACTORS} factors. Use zero_inflated=True.")
        if count > 1 and self.items[0].is_exploratory:
            raise ModelError("zero_inflated='each' needs each factor's items. Name them in factors.")
        states: Bools = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
        return states

    def variants(self) -> list[tuple[ClassSpec, bool]]:
        variants = []
        for outcome, state in enumerate(self.states[1:-1], start=1):
            items = np.array([state[list(item.factors)].any() for item in self.items])
            variants.append((self._spec(outcome, items, tuple(np.flatnonzero(state).tolist())), True))
        return [*variants, (self._spec(len(self.states) - 1, np.ones(len(self.items), bool)), False)]

    def declare(self, builder: ConstraintBuilder, terms: Sequence[str], fixed: Mapping[str, float]) -> None:
        partial: list[Hashable] = [self._names(state) for state in self.states[1:-1]]
        slots = self._add_logits(builder, [*partial, self.name], terms)
        for (name, _), state in zip(self.effects(), self.states.T, strict=True):
            self._free_logits(builder, slots[state], f"{name} class", terms)
        for d, e in combinations(range(self.states.shape[1]), 2):
            name = f"zero association of {self.factors[d]} and {self.factors[e]}"
            builder.free(slots[self.states[:, d] & self.states[:, e], 0], _ASSOCIATION, name)
        self._declare_answers(builder, fixed)

    def start(self, params: Parameters, shares: Floats) -> None:
        super().start(params, shares)
        if self.states.shape[1] > 2:  # a pattern that nobody shows would dominate the log-linear fit
            params["zero_logit"][:, 0] = np.maximum(params["zero_logit"][:, 0], -4)

    def effects(self) -> list[tuple[str, int]]:
        if self.states.shape[1] == 1:
            return super().effects()
        return [(f"zero_{factor}", 1 << d) for d, factor in enumerate(self.factors)]

    def estimates(self, params: Parameters, shares: Mapping[str, Floats]) -> Iterator[Estimate]:
        if len(self.factors) < 2 and self.value != "each":
            return
        share = shares["zero_logit"]
        states = np.broadcast_to(self.states, (len(share), len(self.factors)))
        for factor, state in zip(self.factors, states.T, strict=True):
            yield Estimate("factors", "zero_share", share @ state, factor=factor)
        for state, value in zip(states, share, strict=True):
            yield Estimate("zero_patterns", "share", value, item="".join("01"[int(s)] for s in state))
        for d, e in combinations(range(self.states.shape[1]), 2):
            neither, second, first, both = np.bincount(2 * states[:, d] + states[:, e], share) + 1e-300
            ratio = np.exp(min(np.log(neither / first) + np.log(both / second), 300))
            yield Estimate("zero_odds", "odds_ratio", ratio, "log", self.factors[d], self.factors[e])

    def given_shares(self, given: Mapping[str, Any], n_groups: int) -> Floats:
        """With several states: from each one's share and one odds ratio, by proportional fitting."""
        if self.states.shape[1] == 1:
            if "zero_odds_ratio" in given:
                raise ModelError("'zero_odds_ratio' needs several factors and zero_inflated='each'.")
            return super().given_shares(given, n_groups)
        ratio = checked_values(given.get("zero_odds_ratio", 1), "zero_odds_ratio", (), 1e-9)
        count = self.states.sum(axis=1)
        margins = [
            checked_values(own, "zero_share", (n_groups,), 1e-9, 1)
            for own in self._by_factor(given["zero_share"])
        ]
        shares = np.tile(ratio ** (count * (count - 1) / 2), (n_groups, 1))  # [group, outcome]
        for _ in range(500):
            for state, margin in zip(self.states.T, margins, strict=True):
                shares *= np.where(
                    state, (margin / (shares @ state))[:, None], ((1 - margin) / (shares @ ~state))[:, None]
                )
        return shares.T[1:]

    def given_effect(self, effect: Any) -> Floats:
        effects = self._by_factor(effect) if self.states.shape[1] > 1 else effect
        return self.states[1:] @ checked_values(effects, "zero_on", self.states.shape[1:])

    def _by_factor(self, value: Any) -> list[Any]:
        if isinstance(value, Mapping) and set(value) != set(self.factors):
            raise ModelError(
                f"Give one number for all zero states, or one for each of {listing(self.factors)}."
            )
        return [value[name] if isinstance(value, Mapping) else value for name in self.factors]

    def _names(self, state: Bools) -> tuple[str, ...]:
        return tuple(factor for factor, is_zero in zip(self.factors, state, strict=True) if is_zero)
