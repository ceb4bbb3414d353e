"""The best account of the data without latent classes: item family, zero and ceiling class, trait shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mixirt.analysis.candidate_models import CandidateModels, is_sound
from mixirt.estimation.multistart import Effort
from mixirt.estimation.starting_values import carried_over
from mixirt.likelihood.estimation_data import Schema
from mixirt.model import Model
from mixirt.model.classes.ceiling import Ceiling
from mixirt.model.classes.zero import Zero
from mixirt.results.fitted import Fitted

FamilyChoice = str | Mapping[str, str]

ONCE = Effort(per_round=1, continued=1, most_starts=1, most_iterations=500)
TWICE = Effort(per_round=2, continued=2, most_starts=2, most_iterations=500)
SEVERAL = Effort(per_round=3, continued=2, most_starts=6, most_iterations=500)

# A long tail either way, two modes, and a smooth curve that can also have short tails.
_SHAPES = {"skew-normal": TWICE, "mixture:2": SEVERAL, "ramsay:3,3": ONCE}
_RICHER_SHAPES = {"mixture:2,free": "mixture:2", "mixture:3": "mixture:2", "ramsay:3,5": "ramsay:3,3"}
_CHANCE_LEVELS = (0.2, 0.25)  # five options or four
_SLOPE_PRIOR = {"discrimination": "lognormal:0,0.5"}


@dataclass(frozen=True)
class Families:
    usual: FamilyChoice  # free slopes and no guessing: the family of Wall et al.'s models
    others: tuple[FamilyChoice, ...] = ()

    @classmethod
    def suited_to(cls, schema: Schema) -> "Families":
        is_binary = dict(zip(schema.coding.items, schema.sizes == 2, strict=True))

        def choice(binary: str, ordinal: str) -> FamilyChoice:
            by_item = {item: binary if two else ordinal for item, two in is_binary.items()}
            kinds = set(by_item.values())
            return kinds.pop() if len(kinds) == 1 else by_item

        usual = choice("2pl", "graded")
        others = [choice("2pl", "gpcm"), choice("3pl", "graded")]
        # Under a skip rule only the stems see the low end, where wrongly equal slopes pass for a zero class.
        if not schema.coding.asked_if:
            others.insert(0, choice("rasch", "pcm"))
        return cls(usual, tuple(other for other in others if other != usual))


class OneClassSearch:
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
    def leader(self) -> Fitted:
        """The bar for any rival, degenerate or not."""
        return self.candidates.best(self.candidates.with_classes(1))

    def admissible(self) -> list[Fitted]:
        """The sound fits. Where slopes run away, a prior is tried, and at last slopes and SD are fixed."""
        candidates, leader = self.candidates, self.leader
        if any(problem.kind == "runaway slope" for problem in leader.evident_problems):
            self._refit(leader, leader.model.replace(priors=_SLOPE_PRIOR))
        if not any(map(is_sound, candidates.with_classes(1))):
            candidates.fit(self.normal.model.replace(fixed={"discrimination": 1}), [], ONCE)
        return list(filter(is_sound, candidates.with_classes(1)))

    def like(self, fitted: Fitted) -> Fitted | None:
        """The usual family on the same trait, zero class and ceiling class."""
        return self._refit(
            fitted, fitted.model.replace(family=self.normal.model.family, fixed={}, priors="default")
        )

    def _add(self, parent: Fitted | None, effort: Effort, **parts: object) -> Fitted | None:
        return parent and self.candidates.fit(parent.model.replace(**parts), [parent], effort)

    def _refit(self, fitted: Fitted, model: Model) -> Fitted | None:
        """From a fit that is not nested in `model`."""
        if not (search := self.candidates.search).allows(model):
            return None
        start = carried_over(
            search.parameterisation(model), fitted.parameterisation, fitted.solution.params, search.statistics
        )
        return self.candidates.fit(model, [], ONCE, [(fitted.model.name, start)])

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
            own = [f for f in candidates.with_classes(1) if (f.model.family, f.model.fixed) == items]
            for parent in dict.fromkeys([normal, candidates.best(own)]):
                self._add(parent, ONCE, ceiling_inflated=True)

    def _try_family(self, family: FamilyChoice, **options: Any) -> Fitted | None:
        """Also on the best shape: a richer family and a flexible trait may fit only when tried together."""
        candidates, leader = self.candidates, self.leader
        if not (normal := candidates.fit(Model(family, **options), [], ONCE)):
            return None
        parts = {"family": family, "fixed": {}} | options
        closest = candidates.best([normal, self._refit(leader, leader.model.replace(**parts))])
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
