"""Class enumeration: latent classes are added until BIC stops improving."""

from dataclasses import replace

from mixirt.analysis.candidate_models import CandidateModels, plainer
from mixirt.analysis.one_class import ONCE, SEVERAL, TWICE
from mixirt.estimation.multistart import Effort
from mixirt.model.classes.zero import Zero
from mixirt.model.items import SLOPE
from mixirt.results.fitted import Fitted

_SPLITS = Effort(per_round=5, continued=2, most_starts=15, short_run=20, most_iterations=500)
_FREEING = Effort(per_round=3, continued=1, most_starts=3, short_run=20, most_iterations=500)


class ClassSearch:
    def __init__(self, candidates: CandidateModels, most: int) -> None:
        self.candidates, self.most = candidates, most

    def grow(self, base: Fitted, most: int) -> list[Fitted]:
        """The best model of each number of classes on `base`, up to the first that is no improvement."""
        candidates, chain = self.candidates, [base]
        shared = free = base
        for count in range(2, most + 1):
            model = base.model.replace(classes=count)
            tied = model.replace(shared=_all_but_locations(base))
            if not (
                larger := candidates.fit(tied, [shared], candidates.challenging(chain[-1], tied, _SPLITS))
            ):
                break
            # Free slopes cost many parameters, so they get a full search only once they have paid.
            effort = _SPLITS if chain[-1] is free and count > 2 else _FREEING
            freed = candidates.fit(model, [larger, free], candidates.challenging(chain[-1], model, effort))
            shared, free = larger, freed or free
            chain.append(candidates.best([larger, freed]))
            if candidates.margin(chain[-1], chain[-2]) <= 0:
                break
        return chain

    def revisit(self, fitted: Fitted) -> None:
        """Classes can pass for a shape or a zero class, and can hide one. So try each again within them."""
        model, candidates = fitted.model, self.candidates
        for change in sorted(plainer(model), key=lambda change: "trait" not in change):
            fitted = candidates.best([fitted, candidates.simplified(fitted, model.replace(**change), ONCE)])
            model = fitted.model
        if candidates.compatible_share(Zero):
            candidates.fit(model.replace(zero_inflated=True), [fitted], ONCE)
        if model.trait == "normal":
            candidates.fit(model.replace(trait="skew-normal"), [fitted], TWICE)
            candidates.fit(model.replace(trait="mixture:2"), [fitted], replace(SEVERAL, most_starts=3))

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
        return [f for count in range(2, self.most + 1) for f in self.candidates.with_classes(count)]


def _all_but_locations(fitted: Fitted) -> list[str]:
    """The kinds of parameter to share, so that classes differ only in how hard they find each item."""
    items = fitted.parameterisation.items
    slopes = [SLOPE] * any(SLOPE not in item.fixed for item in items)
    return slopes + sorted({extra.name for item in items for extra in item.family.extras})
