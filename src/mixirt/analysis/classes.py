"""Latent classes on top of a continuous model, added while they improve BIC and prove to be kinds."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from mixirt.analysis.candidate_models import ONCE, SEVERAL, WEAK, CandidateModels, Change, is_sound, plainer
from mixirt.analysis.continuum import CLEAR, MOST_CLASSES, VUONG_CRITICAL, Contest, kinds_or_degrees
from mixirt.analysis.one_trait import Families
from mixirt.estimation.effort import Effort
from mixirt.estimation.starting_values import Start, embedded
from mixirt.model import Model
from mixirt.model.classes.zero import Zero
from mixirt.model.items import SLOPE
from mixirt.results.fitted import Fitted

_SPLITS = Effort(per_round=5, continued=2, most_starts=15, short_run=20, most_iterations=500)
_FEW_SPLITS = Effort(per_round=3, continued=1, most_starts=3, short_run=12, most_iterations=200)
_FREEING = Effort(per_round=3, continued=1, most_starts=3, short_run=20, most_iterations=500)
_FIRST_STEPS = 15
_RESTATED = 0.9  # the part of an item's variance that lies between the classes


class ClassSearch:
    """`matters` says whether classes could be claimed if they won their contest.

    Only those compete as humps too, and with several latent variables only those compete at all.
    """

    def __init__(
        self, candidates: CandidateModels, families: Families, most: int, matters: Callable[[Fitted], bool]
    ) -> None:
        self.matters = matters
        self.candidates, self.families, self.most = candidates, families, min(most, MOST_CLASSES)
        self.contests: dict[Model, Contest] = {}

    def contest(self, fitted: Fitted) -> Contest:
        if fitted.model not in self.contests:
            self.contests[fitted.model] = kinds_or_degrees(
                fitted, self.candidates.criterion.design_effect, self.matters(fitted)
            )
        return self.contests[fitted.model]

    def on(self, base: Fitted) -> None:
        """Try classes on `base`, and record the contest of each model that improves on the one before."""
        promising = [contest for contest in self._grow(base) if contest.z > -VUONG_CRITICAL / 2]
        if not promising:
            return
        won = [contest for contest in promising if contest.shows_kinds]
        fitted = (won[-1] if won else max(promising, key=lambda contest: contest.z)).classes
        revised = self.revised(fitted)
        is_open = revised is not fitted and (_variables(revised) == 1 or self.matters(revised))
        if is_open and self.contest(revised).shows_kinds:
            self._grow(revised)

    def _grow(self, fitted: Fitted) -> list[Contest]:
        candidates, contests = self.candidates, []
        while fitted.model.classes < self.most:
            if not (larger := self.one_more(fitted)) or candidates.margin(larger, fitted) <= WEAK:
                break
            if _variables(larger) > 1 and not self.matters(larger):
                break
            if larger.solution.quadrature.draws:  # its search was cut short, and goes on only if it may win
                if self.contest(larger).lead <= -CLEAR:
                    break
                first = self.contests.pop(larger.model)
                larger = candidates.continued(larger, replace(ONCE, is_rough=True))
                if first.shows_kinds and first.lead > CLEAR:  # further steps only add to the lead
                    self.contests[larger.model] = replace(first, classes=larger)
            fitted = larger if is_sound(larger) else candidates.improved(larger, plainer(larger.model))
            if not is_sound(fitted) or _restates_an_item(fitted):
                break
            contests.append(self.contest(fitted))
            # Three kinds can look like one continuum when they are forced into two classes.
            if not contests[-1].shows_kinds and (fitted.model.classes > 2 or _variables(fitted) > 1):
                break
        return contests

    def one_more(self, fitted: Fitted) -> Fitted | None:
        """With a further class: the better of the models with discriminations shared and free."""
        candidates, model, variables = self.candidates, fitted.model, _variables(fitted)
        shared = model.shared if model.classes > 1 else _all_but_locations(fitted)
        tied = model.replace(classes=model.classes + 1, shared=shared)
        if not candidates.search.allows(tied):
            return None
        effort = {1: _SPLITS, 2: _FEW_SPLITS}.get(variables, replace(ONCE, most_iterations=200))
        if fitted.solution.quadrature.draws:
            effort = replace(ONCE, short_run=_FIRST_STEPS, most_iterations=_FIRST_STEPS)
        given = [self._split(fitted, tied)] if variables > 1 and model.classes == 1 else []
        larger = candidates.fit(tied, [fitted], candidates.challenging(fitted, tied, effort), given)
        free = tied.replace(shared=())
        if variables == 1 and SLOPE in shared:
            # Free slopes cost many parameters, so they get a short search.
            freed = candidates.fit(free, [larger, fitted], candidates.challenging(fitted, free, _FREEING))
            return candidates.preferred(map(candidates.stabilised, [larger, freed]))
        return candidates.stabilised(larger)

    def _split(self, fitted: Fitted, model: Model) -> Start:
        """Along the contrast that the factors leave, since the items' first contrasts are the factors."""
        parameterisation = self.candidates.search.parameterisation(model)
        start = embedded(parameterisation, fitted.parameterisation, fitted.solution.params)
        shift = 0.3 * self.candidates.residuals(fitted).contrast[:, None]
        shift *= 1 - 2 * (start.slope[0].sum(axis=1, keepdims=True) < 0)
        start.intercept[0] += shift
        start.intercept[1] -= shift
        return f"{fitted.model.name} + residual split", start

    def revised(self, fitted: Fitted) -> Fitted:
        """Classes can pass for any other part, and can hide one. So each is tried again within them."""
        candidates, model = self.candidates, fitted.model
        fitted = candidates.improved(candidates.unstabilised(fitted), plainer(model))
        if _variables(fitted) > 1:
            return fitted
        fitted = self.with_best_family(fitted, self.families.changes(fitted.model))
        changes: list[Change] = [{"zero_inflated": True}] * bool(candidates.compatible_share(Zero))
        changes += [{"trait": trait} for trait in ("skew-normal", "mixture:2") if model.trait == "normal"]
        fitted = candidates.improved(fitted, changes)
        factors = candidates.given.factors or candidates.residuals(fitted).halves()
        larger = candidates.preferred(
            candidates.improved(fitted, [change]) for change in ({"style": True}, {"factors": factors})
        )
        return candidates.improved(larger, plainer(larger.model))

    def with_best_family(self, fitted: Fitted, changes: Iterable[Change]) -> Fitted:
        """What the classes can share depends on the family."""
        for change in changes:
            if one := self.candidates.changed(fitted, classes=1, **change):
                fitted = self.candidates.improved(fitted, [change | {"shared": _all_but_locations(one)}])
        return fitted

    def usual(self, base: Fitted, most: int) -> Fitted:
        """What BIC alone would choose."""
        while base.model.classes < most:
            if not (larger := self.one_more(base)) or self.candidates.margin(larger, base) <= 0:
                break
            base = larger
        return base

    def enumeration(self, fitted: Fitted, most: int) -> list[Fitted]:
        """Models like `fitted` with one class, two and so on."""
        model = fitted.model
        shared = model.shared if model.classes > 1 else _all_but_locations(fitted)
        fits = [self.candidates.fit(model.replace(classes=1), [], SEVERAL)]
        for count in range(2, most + 1):
            larger = model.replace(classes=count, shared=shared)
            fits.append(self.candidates.fit(larger, fits[-1:], _SPLITS))
        return list(filter(None, fits))

    def tried(self) -> list[Fitted]:
        return [fitted for fitted in self.candidates.fits.values() if fitted.model.classes > 1]


def _restates_an_item(fitted: Fitted) -> bool:
    """Whether class membership all but fixes some answer, as when two items imply each other."""
    patterns = fitted.sample.patterns
    posterior = fitted.likelihood.class_posteriors(fitted.solution.x)[:, : fitted.model.classes]
    for codes in patterns.codes.T:
        weight = (patterns.weight * (codes >= 0))[:, None] * posterior  # [pattern, class]
        means = codes @ weight / np.maximum(weight.sum(axis=0), 1e-9)
        overall = (codes @ weight).sum() / weight.sum()
        within, total = ((weight * (codes[:, None] - centre) ** 2).sum() for centre in (means, overall))
        if within < (1 - _RESTATED) * total:
            return True
    return False


def _variables(fitted: Fitted) -> int:
    return len(fitted.parameterisation.latent.names)


def _all_but_locations(fitted: Fitted) -> list[str]:
    """The kinds of parameter to share, so that classes differ only in where they place each item."""
    items = fitted.parameterisation.items
    slopes = [SLOPE] * any(SLOPE not in item.fixed for item in items)
    extras = sorted({extra.name for item in items for extra in item.family.extras})
    return slopes + extras + ["correlation"] * bool(fitted.parameterisation.latent.pairs)
