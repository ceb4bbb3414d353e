"""Sentences on the evidence for and against latent classes, and on how they differ."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mixirt.analysis.candidate_models import WEAK, is_sound
from mixirt.analysis.continuum import CLEAR, VUONG_CRITICAL, Contest, least_separation
from mixirt.analysis.differences import classes_with_a_profile
from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.wording.writer import Writer, counted
from mixirt.errors import listing

_COUNTERPART = "their continuous counterpart, in which people lie anywhere along the difference between them"
_SIZES = {"half of the people": 0.5, "a tenth": 0.1}


class ClassWriter(Writer):
    def evidence(self) -> Iterator[str]:
        selection, contest = self.selection, self.selection.contest
        if selection.most == 1:
            return
        if contest and selection.finding == "latent classes":
            yield from self._established(contest)
            return
        if not (tried := selection.classes.tried()):
            yield "There are too few items to fit latent classes."
            return
        sound = list(filter(is_sound, tried))
        closest = selection.candidates.best(sound or tried)
        is_another = not contest or self.margin(closest, contest.classes) > WEAK
        if is_another:
            yield f"The best model with latent classes {self.against(closest)}."
        if self.margin(closest, self.best) > 0 and is_another and selection.lose_to_curves(closest):
            yield "Flexible item curves without classes fit more closely, so the classes stand for those."
        if contest:
            yield from self._not_established(contest, is_another)
        else:
            if self.margin(closest, self.best) > 0 and sound and not selection.lose_to_curves(closest):
                yield "Its classes gain too little, or only restate the answers to single items."
            if (top := selection.candidates.best(tried)) not in sound and self.margin(top, self.best) > WEAK:
                yield "Those that score better are degenerate, or have a class of a handful of people."
        yield from self._could_have_shown()

    def _established(self, contest: Contest) -> Iterator[str]:
        selection, rival = self.selection, self.selection.continuous
        yield f"The best model without classes ({self.names[rival.model]}) {self.against(rival)}."
        if self.margin(self.best, rival) <= WEAK:
            yield (
                "That is because it has fewer parameters: the classes fit more closely than their further "
                f"parameters explain (Vuong z = {selection.vuong(self.best):.1f})."
            )
        pair = "The classes" if self.best.model.classes == 2 else "Even the two closest classes"
        yield f"{pair} fit better than {_COUNTERPART} ({_figures(contest)})."
        if contest.form.sd:
            yield "That allows for the members of each class varying along the difference too."

    def _not_established(self, contest: Contest, is_another: bool) -> Iterator[str]:
        classes = contest.classes
        which = "Another" if is_another else "A model"
        yield f"{which} with {counted(classes.model.classes, 'class')} {self.against(classes)}."
        if contest.lead <= -CLEAR or contest.z < -VUONG_CRITICAL:
            yield f"The classes fit worse than {_COUNTERPART} ({_figures(contest)})."
            if self.margin(classes, self.best) > WEAK:
                yield "The chosen model does not capture all of that; the checks show where it misfits."
        elif not contest.shows_kinds:
            closer = "better" if contest.lead > 0 else "worse"
            yield f"The classes fit about as well as {_COUNTERPART} ({closer} {_figures(contest)})."
        elif self.selection.lose_to_dependent_items(classes):
            yield f"The classes fit better than {_COUNTERPART}, but may only stand for the dependent items."
        else:
            yield f"The classes fit better than {_COUNTERPART}, but are not well determined."

    def _could_have_shown(self) -> Iterator[str]:
        """The shift in log odds that separates two classes enough, if it is on a third of the items."""
        single, criterion = self.selection.single, self.selection.candidates.criterion
        e_step, first = single.likelihood.e_step(single.solution.x), single.parameterisation.first_cells
        # An item's information on a shift of all its cumulative logits is (1 - Σ p³) / 3 (Whitehead, 1993).
        by_item = (1 - np.add.reduceat(e_step.tables.prob**3, first)) / 3
        information = np.vdot(by_item, np.add.reduceat(e_step.counts, first)) / criterion.n / 3
        n, penalty = criterion.n / criterion.design_effect, criterion.penalty(len(first) + 1)
        shifts = {
            size: least_separation(p, n, penalty) / math.sqrt(information) for size, p in _SIZES.items()
        }
        if min(shifts.values()) > math.log(100):
            yield "With these people and items, only classes that differ extremely could have been shown."
            return
        ratios = [
            f"{f'about {math.exp(shift):.0f}' if shift < math.log(100) else 'over 100'} if it held {size}"
            for size, shift in shifts.items()
        ]
        yield (
            "To be shown by this sample, a class would have to differ on a third of the items by an odds "
            f"ratio of {', or '.join(ratios)}. Weaker classes are not ruled out."
        )

    def differences(self) -> Iterator[str]:
        selection = self.selection
        if selection.finding != "latent classes":
            return
        yield f"Their mean sum scores are {listing(f'{score:.1f}' for score in self._mean_sum_scores())}."
        if selection.is_style:
            yield (
                "They differ mainly in how they use the answer categories, as the gaps between thresholds "
                "are wider in some classes than in others on most items: a response style rather than "
                "subtypes."
            )
        differing = selection.differences[selection.differences["differs"]]
        located = differing[differing["parameter"] == "location"]
        if selection.is_style:
            located = located[located["class"].isin(classes_with_a_profile(selection.differences))]
        phrases = map(self._phrase, located["class"], located["item"], located["estimate"])
        located = located.assign(phrase=np.array(list(phrases), object))
        located = located.sort_values("estimate", key=abs, ascending=False, kind="stable").dropna()
        for number, rows in located.groupby("class"):
            clauses = [
                phrase.format(
                    listing((f"{r.item} ({r.estimate:+.2f}, SE {r.se:.2f})" for r in side.itertuples()), 7)
                )
                for phrase in self._phrases()
                if len(side := rows[rows["phrase"] == phrase])
            ]
            yield f"At the same level of the trait as class 1, class {number} {', and '.join(clauses)}."
        if len(located):
            yield "The figures are differences in the items' locations."
        if selection.is_style:
            return
        if others := list(dict.fromkeys(differing.loc[differing["parameter"] != "location", "item"])):
            yield f"The discrimination or the spacing of thresholds differs for {listing(others)}."
        if differing.empty:
            yield "No single item differs clearly between them once the number of comparisons is allowed for."

    def _phrases(self) -> tuple[str, ...]:
        """For higher answers, and lower. A reversed item's higher codes may mean more or less of it."""
        of_reversed = "gives higher codes to {}", "gives lower codes to {}"
        if self.selection.families.reports_symptoms:
            return "reports {} more often", "reports {} less often", *of_reversed
        return "scores higher on {}", "scores lower on {}", *of_reversed

    def _phrase(self, number: int, item: str, shift: float) -> str | None:
        """None where the slopes have opposite signs, so that the direction depends on the trait's level."""
        final = self.selection.final
        coding = final.parameterisation.schema.coding
        first, own = final.reported.slope[[0, number - 1], coding.items.index(item)].sum(axis=1)
        is_reversed = item in coding.reversed
        is_lower = (shift * first > 0) != is_reversed
        return self._phrases()[2 * is_reversed + is_lower] if first * own > 0 else None

    def _mean_sum_scores(self) -> list[float]:
        """An item that a rule skips counts as its lowest answer."""
        fitted = self.selection.final
        parameterisation, patterns = fitted.parameterisation, fitted.sample.patterns
        posterior = fitted.likelihood.class_posteriors(fitted.solution.x) * patterns.weight[:, None]
        codes, scores = patterns.codes.copy(), parameterisation.category_scores(fitted.reported)
        for gated, stems in parameterisation.schema.coding.skip_rules:
            codes[np.ix_((codes[:, stems] == 0).all(axis=1), gated)] = 0
        answered = codes >= 0
        values = scores[parameterisation.first_cells + codes.clip(0)] * answered
        by_class = (values.T @ posterior / np.maximum(answered.T @ posterior, 1e-9)).sum(axis=0)
        return [float(by_class[c]) for c in fitted.linking.order[: parameterisation.n_classes]]

    def bootstrap(self, tests: Sequence[LikelihoodRatio]) -> Iterator[str]:
        results = [
            f"p = {test.p_value:.3f} for {counted(count + 1, 'class')} against {counted(count)} "
            f"({test.draws} draws)"
            for count, test in enumerate(tests, start=1)
        ]
        if results:
            yield f"The bootstrap likelihood-ratio test gives {listing(results)}."


def _figures(contest: Contest) -> str:
    if contest.lead <= -CLEAR:  # the counterpart was not fitted to the end
        return f"by at least {-contest.lead:,.0f} in log-likelihood"
    return f"by {abs(contest.lead):,.1f} in log-likelihood, Vuong z = {abs(contest.z):.1f}"
