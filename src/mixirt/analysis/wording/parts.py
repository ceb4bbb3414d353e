"""A verdict's two opening sentences, and those on factors, dependent items and ways of answering."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mixirt.analysis.continuous import ACQUIESCENCE
from mixirt.analysis.wording.writer import Writer, counted
from mixirt.arrays import Floats
from mixirt.errors import listing
from mixirt.results.estimates import pooled_moments

_CLOSE = 0.7  # factors that correlate this much are mostly one thing


class PartsWriter(Writer):
    def lead(self) -> Iterator[str]:
        selection, count = self.selection, self.best.parameterisation.n_factors
        measure = (
            "one thing" if count == 1 else f"{counted(count)} {'closely related ' * self._are_close}things"
        )
        if narrower := selection.factor_count(self.best) - count:
            measure += f" in common and {counted(narrower)} more in part"
        if selection.finding == "latent classes":
            classes = self.best.model.classes
            shares = listing(f"{selection.final.shares[number]:.0%}" for number in range(1, classes + 1))
            at_least = "at least " * (classes == selection.most)
            yield (
                f"These people are of {at_least}{counted(classes)} distinct kinds (latent classes), holding "
                f"{shares} of them, who answer the items in different ways."
            )
        elif selection.finding == "undecided":
            yield (
                "People differ in how they answer the items, but these data cannot tell whether in kind or "
                "only in degree."
            )
        elif selection.most == 1:
            yield f"The items measure {measure}."
        else:
            yield (
                f"The items measure {measure}, and people differ in degree: no distinct kinds (latent "
                "classes) were found."
            )
        yield self._advice(count)

    def _advice(self, count: int) -> str:
        model = self.selection.final.model
        if model.classes > 1:
            advice = "The same score can mean different things in different classes"
        elif self.selection.factor_count(self.best) == 1:
            advice = "One score describes each person"
        elif count == 1 or self._are_close:
            advice = (
                "One total score says most of what there is to say, and a score for each adds some detail"
            )
        else:
            advice = f"Each of the {counted(count)} factors needs a score of its own"
        absent = (
            "have none of the symptoms"
            if self.selection.families.reports_symptoms
            else "stay at the lowest answers"
        )
        scale = " of a scale" * (model.zero_inflated == "each")
        besides = {
            f"some people {absent}{scale} (a zero class)": model.zero_inflated,
            "people differ in how readily they use the extreme answers": model.style,
            "some seem to answer at random": model.careless,
            "some guess towards the end": model.speeded,
        }
        present = [clause for clause, has in besides.items() if has]
        return f"{advice}{', allowing that ' * bool(present)}{listing(present)}."

    @cached_property
    def _covariance(self) -> Floats:
        """Of the factors and any style, in the first class, as in the tables."""
        final = self.selection.final
        covariance: Floats = pooled_moments(final.linking, final.reported)[1][0]
        return covariance

    @property
    def _correlations(self) -> list[float]:
        count = self.best.parameterisation.n_factors
        return _correlations_of(self._covariance[:count, :count])

    @property
    def _correlations_given_style(self) -> list[float]:
        """On a bipolar scale the factors hold part of the style, which adds to their correlations."""
        whole = self._covariance
        return _correlations_of(whole[:-1, :-1] - np.outer(whole[-1, :-1], whole[-1, :-1]) / whole[-1, -1])

    @property
    def _are_close(self) -> bool:
        return min(map(abs, self._correlations), default=0) > _CLOSE

    def factors(self) -> Iterator[str]:
        selection, parameterisation = self.selection, self.best.parameterisation
        given, one = selection.candidates.given, selection.parts.one_trait
        are_given = bool(given.factors) and self.best.model.factors == given.factors
        own = [fitted for fitted in self.rivals if given.factors and fitted.model.factors == given.factors]
        if own and not are_given:
            rival = selection.candidates.best(own)
            yield f"The best model with the given factors {self.against(rival)}{self.why_not(rival)}."
        if parameterisation.n_factors == 1:
            tried = [fitted for fitted in self.rivals if fitted.model.factors and fitted not in own]
            if tried and (rival := selection.candidates.best(tried)) is not selection.continuous:
                which = f"{counted(rival.parameterisation.n_factors)} factors{' found here' * bool(own)}"
                yield f"The best model with {which} {self.against(rival)}{self.why_not(rival)}."
            return
        if not parameterisation.latent.is_exploratory:
            sets = [
                f"{name} has {listing((item.name for item in parameterisation.items_on(d)), 10)}"
                for d, name in enumerate(parameterisation.latent.factors)
            ]
            yield f"{'As given' if are_given else 'Of the factors found'}, {'; '.join(sets)}."
        has_style = selection.final.model.style
        given_style = f", or {_span(self._correlations_given_style)} given the style" if has_style else ""
        subject = "The factors" if parameterisation.latent.is_exploratory else "They"
        yield f"{subject} correlate {_span(self._correlations)}{given_style}."
        yield f"The best model with one trait {self.against(one)}."
        if are_given:
            yield "No other factors were looked for."

    def dependence(self) -> Iterator[str]:
        selection, given = self.selection, self.selection.candidates.given
        if sets := [
            f"{listing(c.items)} (residual correlation {c.correlation:.2f})" for c in selection.dependent
        ]:
            more = f"; and {len(sets) - 4} more sets" if len(sets) > 4 else ""
            yield f"Some items depend on each other, and have a specific factor: {'; '.join(sets[:4])}{more}."
        elif given.specific:
            are_kept = given.specific.keys() <= self.best.model.specific.keys()
            subject = (
                "Taken together, the given specific factors are"
                if len(given.specific) > 1
                else "The given specific factor is"
            )
            yield f"{subject} {'' if are_kept else 'not '}needed."

    def answering(self) -> Iterator[str]:
        best, fits = self.best, self.selection.candidates.fits
        if best.model.style:
            plain = fits.get(best.model.replace(style=False))
            yield "A continuous response style stretches the gaps between thresholds" + (
                f"; the model without it {self.against(plain)}." if plain else "."
            )
        if ACQUIESCENCE in best.model.specific:
            yield "People also differ in their tendency to agree, whatever is asked (acquiescence)."
        for special in best.parameterisation.specials:
            if special.chance:
                share = self.selection.final.special_share(special.name)
                yield f"A {special.name} class, which {special.description}, holds {share:.1%} of the people."
        if best.model.speeded:
            yield "That is hard to tell from a testlet at the end of the test, so look at the last items."


def _correlations_of(covariance: Floats) -> list[float]:
    """In order of size."""
    sd = np.sqrt(np.diag(covariance).clip(1e-300))
    return sorted((covariance / sd / sd[:, None])[np.triu_indices(len(sd), 1)].tolist())


def _span(values: list[float]) -> str:
    return f"between {values[0]:.2f} and {values[-1]:.2f}" if values[1:] else f"{values[0]:.2f}"
