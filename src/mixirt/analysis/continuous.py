"""The best account of the data without latent classes, built up one part at a time from one trait."""

from collections.abc import Iterator, Mapping

import numpy as np

from mixirt.analysis.candidate_models import WEAK, CandidateModels, Change, is_sound, plainer
from mixirt.analysis.one_trait import Families, to_family
from mixirt.analysis.polychoric import polychoric
from mixirt.analysis.structure import FEWEST_ITEMS, Cluster, Structure, factor_structure, likely_factor_count
from mixirt.arrays import Floats
from mixirt.model import Model
from mixirt.model.classes.zero import Zero
from mixirt.results.fitted import Fitted

SMALLEST_ZERO_CLASS = 0.03  # that is looked for once there are further parts
MOST_SHAPED_FACTORS = 3  # with more, neither shapes nor a zero state for each are tried
ACQUIESCENCE = "acquiescence"
_MOST_FACTORS, _MOST_SPECIFIC = 10, 10
_MOST_SPECIFIC_BESIDE_FACTORS = 3  # each is then one more variable to sample
_MOST_SCALES = 6  # more short sets than this, on one general factor, are taken for testlets
_FEWEST_FOR_CARELESS = 8  # items; in fewer, random answers cannot be told from unusual ones
LONGEST_TESTLET = 5  # items; a longer set is taken for a scale
_FAINT = 0.8  # a specific factor whose loadings are all smaller must show that it is needed
_HOPELESS = 50.0  # in BIC, for equal slopes
_SMALLEST_GAIN = 0.1  # of a further factor, as a part of what the earlier ones gained


class ContinuousSearch:
    """Runs when made. Each attribute is the best fit up to its stage, and `best` is the last."""

    def __init__(self, candidates: CandidateModels, families: Families, one_trait: Fitted) -> None:
        self.candidates, self.families, self.given = candidates, families, candidates.given
        self.clusters: dict[tuple[str, ...], Cluster] = {}  # the sets of items given a specific factor
        self.flexible_fits: list[Fitted] = []
        candidates.stage("factors")
        self.factor_fits = self._factor_fits(one_trait)
        candidates.stage("careless and speeded answers, and a response style")
        self.unstyled = self._with_careless_answers(one_trait)
        self.one_trait = self._with_flexible_curves(self._with_style(self.unstyled))
        if not self.one_trait.model.style:
            self.unstyled = self.one_trait
        candidates.stage("those parts together")
        accounts = [self.one_trait]
        style: list[Change] = [{"style": True}] * self.one_trait.model.style
        if self.factor_fits:
            accounts.append(self._with_acquiescence(self._completed(self.factor_fits[-1])))
        if accounts[-1].parameterisation.n_factors <= 2:  # acquiescence can pass for a second factor
            agreeing = self._with_acquiescence(self.unstyled)
            accounts.append(candidates.improved(agreeing, style))
        self.factored = candidates.preferred(accounts)
        candidates.stage("dependent items")
        accounts = [self.with_specific_factors(self.factored)]
        if self.factored.model.factors and self._may_be_testlets():
            testlets = self.with_specific_factors(self.unstyled)  # which can pass for factors
            accounts.append(candidates.improved(testlets, [to_family(families.usual), *style]))
        best = candidates.unstabilised(candidates.preferred(accounts))
        changes = [{Zero.option: False}] if best.solution.quadrature.draws else plainer(best.model)
        changes += families.back_to_usual(best.model)
        self.best = candidates.improved(best, [*changes, *self._zero_class(best)])

    def _with_careless_answers(self, fitted: Fitted) -> Fitted:
        candidates = self.candidates
        if len(fitted.parameterisation.items) < _FEWEST_FOR_CARELESS:
            return fitted
        changes: list[Change] = [{"careless": True}]
        if self.families.can_be_guessed and self._may_be_speeded(fitted):
            changes.insert(0, {"speeded": True})
        # Either can pass for the other, or for a trait's long low tail.
        rivals = [candidates.improved(fitted, [change]) for change in changes]
        if fitted.model.density.size:
            normal = candidates.changed(fitted, trait="normal")
            rivals += [candidates.improved(normal, [change]) for change in changes if normal]
        better = candidates.preferred([fitted, *rivals])
        return fitted if better is fitted else candidates.improved(better, self._reconsidered(better))

    def _may_be_speeded(self, fitted: Fitted) -> bool:
        """The last items go together, and guessing explains that better than testlets or factors do."""
        candidates, items = self.candidates, self.candidates.sample.schema.coding.items
        if not candidates.residuals(fitted).last_items_go_together:
            return False
        speeded = candidates.changed(fitted, speeded=True)
        testlet = candidates.changed(fitted, specific={"last": items[-(len(items) // 3) :]})
        rivals = filter(None, [testlet, self.with_specific_factors(fitted), *self.factor_fits[-1:]])
        return bool(speeded and all(candidates.margin(speeded, rival) > WEAK for rival in rivals))

    def _with_style(self, fitted: Fitted) -> Fitted:
        styled = self.candidates.improved(fitted, [{"style": True}])
        return fitted if styled is fitted else self.candidates.improved(styled, self._reconsidered(styled))

    def _with_flexible_curves(self, fitted: Fitted) -> Fitted:
        candidates, rivals = self.candidates, [fitted]
        for family in () if fitted.model.speeded else self.families.flexible:
            curved = candidates.stabilised(candidates.changed(fitted, **to_family(family)))
            self.flexible_fits += [curved] if curved else []
            # A shape or a special class may only have stood in for the curves.
            if curved and candidates.margin(fitted, curved) < candidates.criterion.penalty(4):
                rivals.append(candidates.improved(curved, plainer(curved.model)))
        return candidates.preferred(rivals)

    def _reconsidered(self, fitted: Fitted) -> list[Change]:
        """A new part can make earlier ones needless, and change which family is best."""
        candidates, families = self.candidates, self.families
        usual, simplest = (candidates.fits.get(Model(own)) for own in (families.usual, families.simplest))
        is_ruled_out = bool(usual and simplest and candidates.margin(usual, simplest) > _HOPELESS)
        changes = families.changes(fitted.model)
        return [
            *plainer(fitted.model),
            *(c for c in changes if not (is_ruled_out and c["family"] == families.simplest)),
        ]

    def _factor_fits(self, one_trait: Fitted) -> list[Fitted]:
        """On a normal trait. Other parts are added afterwards."""
        candidates, model = self.candidates, one_trait.model
        removed = dict.fromkeys(model.special.keys() - {Zero.option}, False)
        if not (plain := candidates.changed(one_trait, trait="normal", **removed)):
            return []
        if not self.given.factors:
            return factor_fits(candidates, plain)
        own = candidates.afresh(plain.model.replace(factors=self.given.factors))
        # That the given factors fail is no evidence for one trait.
        others = [] if candidates.preferred([plain, own]) is own else factor_fits(candidates, plain)
        return others or list(filter(None, [own]))

    def _completed(self, fitted: Fitted) -> Fitted:
        """A model with factors, and whatever other parts it needs."""
        candidates = self.candidates
        zero_states: list[Change] = []
        if (
            fitted.parameterisation.n_factors <= MOST_SHAPED_FACTORS
            and candidates.compatible_share(Zero) > 0.01
        ):
            zero_states = [*self._zero_class(fitted), {"zero_inflated": "each"}]
        # One trait can favour the wrong family, and flexible curves can stand in for zero states.
        families = [self.families.usual, self.unstyled.model.family]
        others = (
            candidates.changed(fitted, **to_family(own)) for own in families if own != fitted.model.family
        )
        rivals = filter(None, [fitted, *map(candidates.stabilised, others)])
        fitted = candidates.preferred(candidates.improved(rival, zero_states) for rival in rivals)
        return candidates.improved(fitted, self._like_one_trait(fitted))

    def may_lack_a_zero_class(self, fitted: Fitted) -> bool:
        return not fitted.model.zero_inflated and self.candidates.compatible_share(Zero) > SMALLEST_ZERO_CLASS

    def _zero_class(self, fitted: Fitted) -> list[Change]:
        return [{"zero_inflated": True}] * self.may_lack_a_zero_class(fitted)

    def _like_one_trait(self, fitted: Fitted) -> list[Change]:
        """The changes that add each part that one trait needed. Of its shapes, the simplest two serve."""
        model = self.one_trait.model
        changes: list[Change] = [{"style": True}]  # which one trait can miss, if the factors are far apart
        # Each point at which guessing may begin is a class of its own, too many to sample.
        needless = {*fitted.model.special, *["speeded"] * bool(fitted.solution.quadrature.draws)}
        changes += [{option: True} for option in model.special if option not in needless]
        if model.density.size and fitted.parameterisation.n_factors <= MOST_SHAPED_FACTORS:
            changes.append({"trait": "skew-normal" if model.trait == "skew-normal" else "mixture:2"})
        return changes

    def _with_acquiescence(self, fitted: Fitted) -> Fitted:
        """A tendency to agree, seen through reversed items (Maydeu-Olivares & Coffman, 2006)."""
        parameterisation, data = fitted.parameterisation, self.candidates.sample.data
        agrees = {item.name: -1.0 if item.name in data.reverse else 1.0 for item in parameterisation.items}
        is_opposed = fitted.solution.params.slope[0].sum(axis=1) * list(agrees.values()) < -0.3
        if parameterisation.sizes.min() < 3 or min(is_opposed.sum(), (~is_opposed).sum()) < 2:
            return fitted
        return self.candidates.improved(fitted, [{"specific": {ACQUIESCENCE: agrees}}])

    def _clusters(self, fitted: Fitted) -> list[Cluster]:
        return self.candidates.residuals(fitted).clusters(self.candidates.criterion.penalty(1) + WEAK)

    def _may_be_testlets(self) -> bool:
        clusters, parameterisation = self._clusters(self.unstyled), self.factored.parameterisation
        covered = sum(len(cluster.items) for cluster in clusters) / len(parameterisation.items)
        if any(len(cluster.items) > LONGEST_TESTLET for cluster in clusters):
            return False
        if covered > 0.7:  # a specific factor for each scale would say the same as the factors
            return not len(clusters) <= parameterisation.n_factors <= _MOST_SCALES
        return len(clusters) >= parameterisation.n_factors - 1

    def with_specific_factors(self, fitted: Fitted) -> Fitted:
        if self.given.specific:
            return self._adding(fitted, self.given.specific)
        most = _MOST_SPECIFIC_BESIDE_FACTORS if fitted.model.factors else _MOST_SPECIFIC
        parameterisation = fitted.parameterisation
        scales = range(parameterisation.n_factors if fitted.model.factors else 0)
        whole = [{item.name for item in parameterisation.items_on(d)} for d in scales]
        clusters = [c for c in self._clusters(fitted) if set(c.items) not in whole][:most]
        self.clusters |= {cluster.items: cluster for cluster in clusters}
        # Together they may leave the structure unidentified, or the weaker may not pay.
        for count in dict.fromkeys([len(clusters), max(len(clusters) // 2, 1)] if clusters else []):
            if (better := self._adding(fitted, _numbered(clusters[:count]))) is not fitted:
                # Some only showed the distortion that a stronger one caused.
                sizes = np.abs(better.solution.params.specific_slope).max(axis=0)[-count:]
                strong = [cluster for cluster, size in zip(clusters, sizes, strict=False) if size > _FAINT]
                return self.candidates.preferred([better, self._adding(fitted, _numbered(strong))])
        return fitted

    def with_weaker_pairs(self, fitted: Fitted) -> Fitted:
        """With a specific factor for each further pair of items that improves it, the clearest first.

        Among rare symptoms, a pair can be worth much in BIC although its residual correlation is small.
        """
        while len(specific := fitted.model.specific) < _MOST_SPECIFIC and not self.given.specific:
            taken = {item for items in specific.values() for item in items}
            pair, z = self.candidates.residuals(fitted).strongest_pair(taken)
            if z**2 < self.candidates.criterion.penalty(1) + WEAK:
                break
            self.clusters[pair.items] = pair
            if (larger := self._adding(fitted, {f"S{len(specific) + 1}": pair.items})) is fitted:
                break
            fitted = larger
        return fitted

    def _adding(self, fitted: Fitted, specific: Mapping[str, object]) -> Fitted:
        """With these specific factors too, if they improve it."""
        return self.candidates.improved(fitted, [{"specific": {**fitted.model.specific, **specific}}])


def _numbered(clusters: list[Cluster]) -> dict[str, tuple[str, ...]]:
    return {f"S{k}": cluster.items for k, cluster in enumerate(clusters, start=1)}


def factor_fits(candidates: CandidateModels, one_trait: Fitted) -> list[Fitted]:
    """Its model with ever more correlated factors, for as long as each adds enough."""
    criterion, correlations = candidates.criterion, polychoric(candidates.sample.patterns)
    likely = likely_factor_count(
        candidates.search.statistics.correlations, criterion.n / criterion.design_effect
    )
    # A slope that is fixed cannot be divided between two factors: the item would count twice.
    is_simple = not all(item.family.free_slope for item in one_trait.parameterisation.items)
    fits, gain = list[Fitted](), 0.0
    for first in dict.fromkeys([min(likely, _MOST_FACTORS), 2]):
        for structure in _structures(correlations, candidates.sample.schema.coding.items, first, is_simple):
            fitted = candidates.afresh(one_trait.model.replace(factors=structure, priors="default"))
            if fitted and not is_sound(fitted):  # a zero class may have stood in for a factor
                fitted = candidates.improved(fitted, plainer(fitted.model))
            if not fitted or not is_sound(fitted):
                break
            total = candidates.extended(one_trait) - candidates.extended(fitted)
            if total - gain < max(WEAK, _SMALLEST_GAIN * gain):
                break
            fits, gain = [*fits, fitted], total
        if fits:
            break
    return fits


def _structures(
    correlations: Floats, items: tuple[str, ...], first: int, is_simple: bool
) -> Iterator[Structure]:
    count = 1
    for extracted in range(first, min(len(items) // FEWEST_ITEMS, _MOST_FACTORS) + 1):
        if len(structure := factor_structure(correlations, items, extracted, is_simple)) > count:
            count = len(structure)
            yield structure
        elif extracted > max(count, first) + 1:
            return
