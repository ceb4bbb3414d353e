"""The best model with one trait and no latent classes: item family, zero and ceiling class, trait shape."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from mixirt.analysis.candidate_models import ONCE, SEVERAL, TWICE, CandidateModels, Change, is_sound
from mixirt.estimation.effort import Effort
from mixirt.likelihood.estimation_data import EstimationData, Schema
from mixirt.model import Model
from mixirt.model.classes.ceiling import Ceiling
from mixirt.model.classes.zero import Zero
from mixirt.results.fitted import Fitted

FamilyChoice = str | Mapping[str, str]

# A long tail either way, two modes, and a smooth curve that can also have short tails.
_SHAPES = {"skew-normal": TWICE, "mixture:2": SEVERAL, "ramsay:3,3": ONCE}
_RICHER_SHAPES = {"mixture:2,free": "mixture:2", "mixture:3": "mixture:2", "ramsay:3,5": "ramsay:3,3"}
_CHANCE_LEVELS = (0.2, 0.25)  # five options or four
_FEWEST_FOR_CURVES = 2000  # people; with fewer, flexible curves never pay for their parameters
_MOST_CATEGORIES_FOR_CURVES = 7  # more thresholds than that make a curve flexible enough


@dataclass(frozen=True)
class Families:
    """The item families to try."""

    usual: FamilyChoice  # free slopes and no guessing: the family of Wall et al.'s models
    simplest: FamilyChoice
    others: tuple[FamilyChoice, ...] = ()
    flexible: tuple[FamilyChoice, ...] = ()  # tried on the best model alone
    reports_symptoms: bool = False
    can_be_guessed: bool = False
    is_given: bool = False  # by the user, so that no other is tried

    @classmethod
    def suited_to(cls, sample: EstimationData, given: FamilyChoice | None = None) -> Self:
        schema, reports_symptoms = sample.schema, _reports_symptoms(sample)
        choice, usual = partial(_by_categories, schema), usual_family(schema)
        can_be_guessed = not reports_symptoms and (schema.sizes == 2).mean() > 0.5
        only = cls(given or usual, given or usual, (), (), reports_symptoms, bool(can_be_guessed))
        if given:
            return replace(only, is_given=True)
        # Under a skip rule only the stems see the low end, where wrongly equal slopes pass for a zero class.
        simplest = usual if schema.coding.asked_if else choice("rasch", "pcm")
        others = [simplest, choice("2pl", "gpcm"), *[choice("3pl", "graded")] * only.can_be_guessed]
        flexible = [*[choice("4pl", "graded")] * only.can_be_guessed]
        flexible += ["monotone"] * bool(schema.sizes.max() <= _MOST_CATEGORIES_FOR_CURVES)
        return replace(
            only,
            simplest=simplest,
            others=tuple(other for other in others if other != usual),
            flexible=tuple(flexible) * bool(sample.patterns.weight.sum() >= _FEWEST_FOR_CURVES),
        )

    def changes(self, model: Model) -> list[Change]:
        """To each other family."""
        return [to_family(own) for own in (self.usual, *self.others) if own != model.family]

    def back_to_usual(self, model: Model) -> list[Change]:
        """Another family may only have stood in for a part that was added later."""
        return [to_family(self.usual)] * (model.family != self.usual)


def to_family(family: FamilyChoice) -> Change:
    """Any fixed guessing belongs to the old family, and goes with it."""
    return {"family": family, "fixed": {}}


def usual_family(schema: Schema) -> FamilyChoice:
    return _by_categories(schema, "2pl", "graded")


def _by_categories(schema: Schema, binary: str, ordinal: str) -> FamilyChoice:
    by_item = dict(
        zip(schema.coding.items, (binary if size == 2 else ordinal for size in schema.sizes), strict=True)
    )
    kinds = set(by_item.values())
    return kinds.pop() if len(kinds) == 1 else by_item


def _reports_symptoms(sample: EstimationData) -> bool:
    """Whether many people report nothing at all, or some do and the others seldom report one of the items.

    On a test, even those who know nothing guess some of every item's answers right.
    """
    patterns = sample.patterns
    reports = (patterns.codes > 0).any(axis=1)
    weight, codes = patterns.weight[reports], patterns.codes[reports]
    rarest = min(weight @ (own > 0) / max(weight @ (own >= 0), 1e-9) for own in codes.T)
    is_rated = (patterns.sizes > 2).mean() > 0.5
    floor = 1 - weight.sum() / patterns.weight.sum()
    return bool(floor > 0.15 or (floor > 0.05 and (rarest < 0.15 or is_rated)))


class OneTraitSearch:
    def __init__(self, candidates: CandidateModels, families: Families) -> None:
        self.candidates = candidates
        self.normal = candidates.begin(Model(families.usual))
        zero = self._add(self.normal, TWICE, zero_inflated=True)
        mixture = self._add(self.normal, SEVERAL, trait="mixture:2")
        both = candidates.fit(
            Model(families.usual, zero_inflated=True, trait="mixture:2"), [zero, mixture], SEVERAL
        )
        self._papers = [fitted.model for fitted in (self.normal, zero, both) if fitted]
        self._explore(self.normal)
        for family in families.others:
            fitted = self._try_family(family)
            # Free guessing costs a parameter an item, so BIC would sooner call its floor a skewed trait.
            if fitted and "guessing" in fitted.parameterisation.blocks and fitted.loglik > self.normal.loglik:
                for chance in _CHANCE_LEVELS:
                    self._try_family(family, fixed={"guessing": chance})
        self._enrich()

    @property
    def papers(self) -> list[Fitted]:
        """Wall et al.'s three models."""
        return [self.candidates.fits[model] for model in self._papers]

    @property
    def fits(self) -> list[Fitted]:
        return self.candidates.like(self.normal)

    @property
    def leader(self) -> Fitted:
        """Degenerate or not."""
        return self.candidates.best(self.fits)

    def admissible(self) -> list[Fitted]:
        """The sound fits. Where slopes run away a prior is tried, and at last slopes and SD are fixed."""
        candidates = self.candidates
        for fitted in sorted(self.fits, key=candidates.criterion)[:4]:
            if is_sound(candidates.stabilised(fitted) or fitted):
                break
        if not any(map(is_sound, self.fits)):
            candidates.fit(self.normal.model.replace(fixed={"discrimination": 1}), [], ONCE)
        return list(filter(is_sound, self.fits)) or [self.leader]

    def like(self, fitted: Fitted) -> Fitted | None:
        """The usual family on the same trait, zero class and ceiling class."""
        return self.candidates.changed(fitted, **to_family(self.normal.model.family), priors="default")

    def _add(self, parent: Fitted | None, effort: Effort, **parts: object) -> Fitted | None:
        return parent and self.candidates.fit(parent.model.replace(**parts), [parent], effort)

    def _explore(self, normal: Fitted) -> None:
        """Each shape without a zero class and with one, since a long low tail can pass for it."""
        candidates = self.candidates
        zero = self._add(normal, TWICE, zero_inflated=True) if candidates.compatible_share(Zero) else None
        for trait, effort in _SHAPES.items():
            shaped = self._add(normal, effort, trait=trait)
            if zero and shaped and zero.loglik > normal.loglik + 1:
                candidates.fit(zero.model.replace(trait=trait), [zero, shaped], effort)
        if candidates.compatible_share(Ceiling):
            items = normal.model.family, normal.model.fixed
            own = [f for f in self.fits if (f.model.family, f.model.fixed) == items]
            for parent in dict.fromkeys([normal, candidates.best(own)]):
                self._add(parent, ONCE, ceiling_inflated=True)

    def _try_family(self, family: FamilyChoice, **options: Any) -> Fitted | None:
        """Also on the best shape: a richer family and a flexible trait may fit only when tried together."""
        candidates, leader = self.candidates, self.leader
        if not (normal := candidates.fit(Model(family, **options), [], ONCE)):
            return None
        parts = to_family(family) | options
        closest = candidates.best([normal, candidates.changed(leader, **parts)])
        gain = (closest.loglik - leader.loglik) / candidates.criterion.design_effect
        if gain > closest.n_params - leader.n_params or candidates.margin(leader, closest) < 20:
            self._explore(normal)
        return normal

    def _enrich(self) -> None:
        """Where the trait is not normal, see whether it is stranger still."""
        leader = self.leader
        if leader.model.trait == "normal":
            return
        for trait, simpler in _RICHER_SHAPES.items():
            parent = self.candidates.fits.get(leader.model.replace(trait=simpler))
            normal = self.candidates.fits.get(leader.model.replace(trait="normal"))
            self._add(parent or normal, _SHAPES[simpler], trait=trait)
