"""The model selection behind `analyze`, in stages.

Classes are claimed only if they beat the best one-class model by BIC (Sen, Cohen and Kim 2016) and a second
factor by Vuong's test, and survive the removal of locally dependent items.
"""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from mixirt.analysis import two_factors
from mixirt.analysis.candidate_models import CandidateModels, is_sound
from mixirt.analysis.classes import ClassSearch
from mixirt.analysis.covariates import with_covariates
from mixirt.analysis.dependence import Cluster, dependent_items
from mixirt.analysis.differences import class_differences, is_response_style
from mixirt.analysis.one_class import ONCE, TWICE, Families, OneClassSearch
from mixirt.analysis.two_factors import SPREAD_CRITICAL, SPREAD_DECISIVE, VUONG_CRITICAL, Contest
from mixirt.analysis.verdict import Finding
from mixirt.estimation.multistart import Search
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.results.fitted import Fitted

# Differences in BIC
PLAUSIBLE = 10.0  # a model this close to the best is not ruled out
WEAK = 6.0  # a rival to one trait must win by more than this
_TIE = 2.0


class ModelSelection:
    """Runs the search when made. Its attributes are the evidence that the verdict is written from."""

    def __init__(
        self,
        sample: EstimationData,
        search: Search,
        families: Families,
        most: int,
        nested: bool = False,
    ) -> None:
        self.candidates = candidates = CandidateModels(sample, search)
        self.families, self.most = families, most
        self.one = OneClassSearch(candidates, families)
        candidates.enforce_nesting()
        sound = self.one.admissible()
        self.leader = self.one.leader  # the best one-class model, even if degenerate
        self.single = self._choose(sound)
        self.classes = ClassSearch(candidates, most)
        self.contest: Contest | None = None
        self.factors: Fitted | None = None
        self.usual = self.single if nested else self._usual_choice(min(most, 2))
        self.mixture = self._best_mixture()
        self.finding = self._decide()
        self.dependent: list[Cluster] = [] if nested else dependent_items(self.leader, self.design_effect)
        self.without_dependent = self._recheck()
        if reduced := self.without_dependent:
            unconfirmed = reduced.finding == "latent classes" != self.finding
            self.finding = "undecided" if unconfirmed else reduced.finding
        self.best = self.mixture if self.mixture and self.finding == "latent classes" else self.single
        self.final = self.best  # with any covariates
        self.adjusted: list[Fitted] = []  # the fits with covariates
        # Where classes are real it is enough to know that the usual analysis finds some.
        if self.finding == "one population" and not nested:
            self.usual = self._usual_choice(most)
        self.counterpart = self.one.like(self.single)  # what the plain normal model is measured against

    def add_covariates(self, sample: EstimationData, template: Model) -> None:
        """`sample` holds the same people, with the template's covariates."""
        candidates = self.candidates.on(sample)
        self.final = with_covariates(self.best, template, candidates)
        self.adjusted = list(candidates.fits.values())
        if self.final.model.classes > 1:
            self.differences = class_differences(self.final)

    @property
    def design_effect(self) -> float:
        return self.candidates.criterion.design_effect

    @cached_property
    def differences(self) -> pd.DataFrame:
        assert self.mixture
        return class_differences(self.mixture)

    @cached_property
    def is_style(self) -> bool:
        return bool(self.candidates.sample.schema.sizes.max() > 2) and is_response_style(self.differences)

    @property
    def dropped(self) -> list[str]:
        """All but one of each set of dependent items."""
        return [item for cluster in self.dependent for item in cluster.items[1:]]

    @property
    def cited(self) -> list[Fitted]:
        """The fits that the verdict's figures come from."""
        fits = [self.leader, self.single, self.mixture, self.factors, self.counterpart, *self.one.papers]
        return list(filter(None, fits))

    def beats_one_class(self, fitted: Fitted | None) -> bool:
        return fitted is not None and self.candidates.margin(fitted, self.leader) > WEAK

    def _choose(self, sound: list[Fitted]) -> Fitted:
        """The simplest model about as good as the best, if its information matrix is sound too."""
        criterion = self.candidates.criterion
        ranked = sorted(sound, key=criterion) or [self.leader]
        # Between equals a zero class is preferred to a long low tail, which is harder to interpret.
        tied = [fitted for fitted in ranked if criterion(fitted) < criterion(ranked[0]) + _TIE]
        tied.sort(key=lambda fitted: (fitted.n_params, fitted.parameterisation.density.size))
        return next((f for f in tied + ranked if not any(p.is_degenerate for p in f.problems)), tied[0])

    def _best_mixture(self) -> Fitted | None:
        """A sound model with classes if one beats every one-class model, else the best with two."""
        if self.most < 2:
            return None
        candidates, base = self.candidates, self.single
        if candidates.margin(self.leader, base) > PLAUSIBLE and base.model.family != self.leader.model.family:
            base = self.leader
        self.classes.grow(base, self.most)
        if self.classes.tried() and self.beats_one_class(top := candidates.best(self.classes.tried())):
            self.classes.revisit(top)
        candidates.enforce_nesting()
        tried = self.classes.tried()
        if winners := [fitted for fitted in tried if is_sound(fitted) and self.beats_one_class(fitted)]:
            return self._choose(winners)
        return candidates.best(tried) if tried else None

    def _decide(self) -> Finding:
        candidates, mixture = self.candidates, self.mixture
        classes_win = self.beats_one_class(mixture)
        base = self.leader if is_sound(self.leader) else self.single
        self.factors = two_factors.fit_two_factors(candidates, base, mixture, TWICE if classes_win else ONCE)
        if not (classes_win or self.beats_one_class(self.factors)):
            return "one population"
        if not (mixture and self.factors):
            return "undecided" if mixture else "second dimension"
        self.contest = Contest(
            mixture, self.factors, two_factors.vuong(mixture, self.factors, self.design_effect)
        )
        if self.contest.vuong < -VUONG_CRITICAL and self.beats_one_class(self.factors):
            return "second dimension"
        if (
            self.contest.vuong < VUONG_CRITICAL
            or not classes_win
            or any(p.is_degenerate for p in mixture.problems)
        ):
            return "undecided"
        if not self.is_style:  # no second factor can stretch the gaps between thresholds
            self.contest = replace(self.contest, spread=two_factors.spread_within(candidates, mixture))
        spread = self.contest.spread or 0
        if spread > SPREAD_DECISIVE and self.beats_one_class(self.factors):
            return "second dimension"
        return "undecided" if spread > SPREAD_CRITICAL else "latent classes"

    def _recheck(self) -> "ModelSelection | None":
        """The same search with only one item of each dependent set."""
        if not self.dependent or self.finding == "one population":
            return None
        sample = self.candidates.sample.without(self.dropped)
        search = self.candidates.search.on(sample)
        families = Families(self.families.usual, (self.leader.model.family,))
        if not search.allows(Model(families.usual)):
            return None
        most = self.mixture.model.classes if self.mixture else 1
        return ModelSelection(sample, search, families, most, nested=True)

    def _usual_choice(self, most: int) -> Fitted:
        """What BIC picks when the trait must be normal and there is no zero class."""
        plain = [f for f in self.candidates.with_classes(1) if f.model == Model(f.model.family)]
        return self.candidates.best(self.classes.grow(self.candidates.best(plain), most))
