"""The verdict in sentences that a researcher could put in a paper."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mixirt.analysis.differences import classes_with_a_profile
from mixirt.analysis.dimension import SPREAD_CRITICAL, VUONG_CRITICAL
from mixirt.analysis.explorer import is_sound
from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.weighing import PLAUSIBLE, WEAK, Weighing
from mixirt.errors import listing
from mixirt.estimation.fitted import Fitted
from mixirt.estimation.readout import ZERO_CLASS
from mixirt.model import Model

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def verdict_paragraphs(
    weighing: Weighing, names: Mapping[Model, str], bootstrap: Sequence[LikelihoodRatio]
) -> tuple[str, ...]:
    writer = _Writer(weighing, names)
    parts = (
        writer.finding(),
        writer.dependence(),
        writer.bootstrap(bootstrap),
        writer.zero_class(),
        writer.shape(),
        writer.usual_analysis(),
        writer.caveats(),
    )
    return tuple(filter(None, map(" ".join, parts)))


def _count(number: int, noun: str = "") -> str:
    word = _NUMBERS[number] if number < len(_NUMBERS) else str(number)
    return f"{word} {noun}{'' if number == 1 else 'es'}" if noun else word


def _vuong(weighing: Weighing) -> str:
    assert weighing.contest
    return f"Vuong z = {abs(weighing.contest.vuong):.1f}"


def _slices(weighing: Weighing) -> str:
    assert weighing.contest
    return (
        f"Classes fit more closely ({_vuong(weighing)}), but people also vary within them along the very "
        f"difference between them (likelihood ratio {weighing.contest.spread:,.1f}), as if they were slices "
        "of a continuum."
    )


def _zero_share(fitted: Fitted) -> str:
    share = fitted.estimates.query("table == 'classes' and `class` == 0").iloc[0]
    return f"{share['estimate']:.1%} (95% CI {share['lower']:.1%} to {share['upper']:.1%})"


def _handful(fitted: Fitted, number: int) -> str:
    people = round(fitted.shares[number] * fitted.n)
    return f"a mere handful (about {people} in {fitted.n:,}), perhaps careless respondents" * (people < 10)


class _Writer:
    def __init__(self, weighing: Weighing, names: Mapping[Model, str]) -> None:
        self.names = names
        self.w, self.best, self.margin = weighing, weighing.best, weighing.explorer.margin
        self.bic = "design-adjusted BIC" if self.best.has_design else "BIC"

    def finding(self) -> Iterator[str]:
        w = self.w
        if w.finding == "latent classes":
            yield from self._classes()
        elif w.finding == "one population":
            yield from self._one_population()
        elif w.finding == "second dimension":
            yield from self._second_dimension(w.without_dependent or w)
        else:
            yield from self._undecided()

    def _one_population(self) -> Iterator[str]:
        w = self.w
        yield (
            "The data are consistent with one population, with no latent classes that differ in their items."
        )
        if w.without_dependent:
            return
        yield from self._margins()

    def _margins(self) -> Iterator[str]:
        w = self.w
        rivals = [
            (w.mixture, w.mixture and _count(w.mixture.model.classes, "class")),
            (w.factors, "a second factor"),
        ]
        gains = [(self.margin(fit, w.leader), name) for fit, name in rivals if fit]
        changes = [
            f"{'better' if gain > 0 else 'worse'} by {abs(gain):,.0f} with {name}" for gain, name in gains
        ]
        if changes:
            yield f"Against the best one-class model, {self.bic} is {listing(changes)}."
        if w.mixture and any(
            self.margin(f, w.mixture) > PLAUSIBLE and not is_sound(f) for f in w.classes.tried()
        ):
            yield "Models with classes that score better still are degenerate."

    def _classes(self) -> Iterator[str]:
        w, best = self.w, self.best
        count = best.model.classes
        shares = listing(f"{best.shares[number]:.0%}" for number in range(1, count + 1))
        at_least = "at least " if count == w.most else ""
        yield f"The data support {at_least}{_count(count)} latent classes, holding {shares} of the people."
        yield (
            f"They improve {self.bic} by {self.margin(best, w.leader):,.0f} over the best one-class model "
            f"({self.names[w.leader.model]}), and fit better than a second dimension ({_vuong(w)})."
        )
        if w.factors and (gap := self.margin(w.factors, best)) > 0:
            yield (
                f"With fewer parameters, a second factor has the lower {self.bic} all the "
                f"same, by {gap:,.0f}."
            )
        if w.is_style:
            yield (
                "They differ mainly in how they use the answer categories, as the gaps "
                "between thresholds are "
                "wider in some classes than in others on most items: a response style rather than subtypes."
            )
        differing = w.differences[w.differences["differs"]]
        located = differing[differing["parameter"] == "location"]
        if w.is_style:
            located = located[located["class"].isin(classes_with_a_profile(w.differences))]
        for number, rows in located.groupby("class"):
            rows = rows.loc[rows["estimate"].abs().sort_values(ascending=False, kind="stable").index]
            sides = {"harder": rows[rows["estimate"] > 0], "easier": rows[rows["estimate"] < 0]}
            clauses = [
                f"finds {word} "
                + listing((f"{r.item} ({r.estimate:+.2f}, SE {r.se:.2f})" for r in side.itertuples()), 7)
                for word, side in sides.items()
                if len(side)
            ]
            opening = "Beyond that, against" if w.is_style else "Against"
            yield f"{opening} class 1, on a common scale, class {number} {', and '.join(clauses)}."
        if w.is_style:
            return
        if others := list(dict.fromkeys(differing.loc[differing["parameter"] != "location", "item"])):
            yield f"The discrimination or the spacing of thresholds differs for {listing(others)}."
        if differing.empty:
            yield (
                "No single item differs clearly between the classes once the number of "
                "comparisons is allowed for."
            )

    def _second_dimension(self, w: Weighing) -> Iterator[str]:
        assert w.factors
        which = "" if w is self.w else " once dependent items are set aside"
        sliced = w.contest is not None and w.contest.spread is not None
        against = f", and fits better than latent classes ({_vuong(w)})" if w.contest and not sliced else ""
        yield "The items measure more than one dimension, and no latent classes are established."
        gain = self.margin(w.factors, w.leader)
        yield f"A second factor improves {self.bic} by {gain:,.0f}{which}{against}."
        if sliced:
            yield _slices(w)
        params, names = w.factors.solution.params, w.factors.layout.schema.coding.items
        slope = params.slope[0]
        apart = params.loading - slope * np.median(params.loading / np.where(slope == 0, 1, slope))
        apart /= np.hypot(np.hypot(slope, params.loading), 1.7)
        order = np.argsort(-np.abs(apart))
        top = [names[k] for k in order if apart[k] / apart[order[0]] > 0.5]
        yield f"It sets {listing(top)} apart from the other items."

    def _undecided(self) -> Iterator[str]:
        w, contest = self.w, self.w.contest
        yield (
            "One trait does not account for the answers, but the data cannot tell latent classes from "
            "a second dimension."
        )
        yield from self._margins()
        if contest is None:
            yield "There are too few items to fit both."
        elif (contest.spread or 0) > SPREAD_CRITICAL:
            yield _slices(w)
        elif abs(contest.vuong) < VUONG_CRITICAL:
            yield f"Neither fits clearly better than the other ({_vuong(w)})."
        else:
            closer, name = (contest.classes, "classes") if contest.vuong > 0 else (contest.factors, "factors")
            flaw = "" if w.beats_one_class(closer) else ", but do not pay for their parameters"
            if not flaw and any(problem.is_degenerate for problem in closer.problems):
                flaw = ", but their solution is degenerate"
            yield f"The {name} fit more closely ({_vuong(w)}){flaw}."

    def dependence(self) -> Iterator[str]:
        w = self.w
        if not w.dependent:
            return
        sets = [f"{listing(c.items)} (residual correlation {c.correlation:.2f})" for c in w.dependent]
        more = f"; and {len(sets) - 3} more sets" if len(sets) > 3 else ""
        yield f"Some items depend on each other beyond the trait: {'; '.join(sets[:3])}{more}."
        if reduced := w.without_dependent:
            outcome = {
                "latent classes": "the classes survive, and fit better than a second dimension",
                "one population": "neither classes nor a second dimension survive",
                "second dimension": "no classes are established, and a second dimension remains",
                "undecided": "no classes are established, though one trait still falls short",
            }[reduced.finding]
            yield f"Without {listing(w.dropped)}, {outcome}."

    def bootstrap(self, tests: Sequence[LikelihoodRatio]) -> Iterator[str]:
        results = [
            f"p = {test.p_value:.3f} for {_count(count + 1, 'class')} against {_count(count)} "
            f"({test.draws} draws)"
            for count, test in enumerate(tests, start=1)
        ]
        if results:
            yield f"The bootstrap likelihood-ratio test gives {listing(results)}."

    def zero_class(self) -> Iterator[str]:
        best = self.best
        yield from self._zero_class_found() if best.model.zero_inflated else self._no_zero_class()
        if best.model.ceiling_inflated:
            number = best.model.classes + 1
            size = _handful(best, number) or f"{best.shares[number]:.1%}"
            yield f"A ceiling class, who give only the highest answers, holds {size}."

    def _zero_class_found(self) -> Iterator[str]:
        best, near = self.best, self._near(self.best)
        opening = "A zero class, who give only the lowest answers, holds"
        if handful := _handful(best, ZERO_CLASS):
            yield f"{opening} {handful}."
            return
        plausible = [best, *near, *self._near(self.w.single)]
        shares = [fit.shares[ZERO_CLASS] for fit in plausible if fit.model.zero_inflated]
        low, high = f"{min(shares):.0%}", f"{max(shares):.0%}"
        moves = f"moves between {low} and {high}" if low != high else f"stays at {low}"
        yield f"{opening} {_zero_share(best)}; across the plausible models that have one, its share {moves}."
        if others := [fit for fit in near if not fit.model.zero_inflated]:
            other = self.w.explorer.best(others)
            tail = f"A long low tail ({other.model.trait})" if other.layout.density.size else "A normal trait"
            yield f"{tail} with no zero class {self._as_well(other)}"

    def _no_zero_class(self) -> Iterator[str]:
        w = self.w
        rivals = [
            f for f in self._near(self.best) if f.shares.get(ZERO_CLASS, 0) > 0.02 and self._zero_helps(f)
        ]
        if w.single.model.zero_inflated:
            yield f"With one class there would be a zero class of {_zero_share(w.single)}."
        if rivals:
            other = w.explorer.best(rivals)
            share = other.shares[ZERO_CLASS]
            where = " beside the latent classes" * (self.best.model.classes > 1)
            yield f"No zero class is established{where}, but one of {share:.0%} {self._as_well(other)}"
        elif w.single.model.zero_inflated:
            yield "Beside the latent classes none is needed."
        elif w.explorer.search.sketch.extreme_share(top=False) > 0.05:
            yield "No zero class is needed."

    def _as_well(self, other: Fitted) -> str:
        gap = abs(self.margin(self.best, other))
        return (
            f"fits about as well (within {gap:.1f} in {self.bic}), so these data can hardly "
            "tell the two apart."
        )

    def _zero_helps(self, fit: Fitted) -> bool:
        """By AIC, against the same model without it."""
        plain = self.w.explorer.fits.get(fit.model.replace(zero_inflated=False))
        return plain is not None and fit.loglik - plain.loglik > self.w.design_effect

    def _near(self, anchor: Fitted) -> list[Fitted]:
        peers = self.w.explorer.with_classes(anchor.model.classes)
        return [fit for fit in peers if abs(self.margin(anchor, fit)) < PLAUSIBLE and is_sound(fit)]

    def shape(self) -> Iterator[str]:
        best = self.best
        where = " within classes" * (best.model.classes > 1) + " outside the zero class" * (
            best.model.zero_inflated and best.model.classes == 1
        )
        if not best.layout.density.size:
            yield f"A normal trait is adequate{where}."
            return
        skewness, kurtosis = best.layout.density.skewness_kurtosis(best.reported.shape[0])
        normal = self.w.explorer.fits.get(best.model.replace(trait="normal"))
        gain = self.margin(best, normal) if normal else np.inf
        yield (
            f"{'There is weak evidence that the' if gain < WEAK else 'The'} trait is not normal{where} "
            f"(skewness {skewness:.2f}, excess kurtosis {kurtosis:.2f}); it is modelled as {best.model.trait}"
            + (f", which improves {self.bic} by {gain:,.0f}." if normal else ".")
        )

    def usual_analysis(self) -> Iterator[str]:
        w, count = self.w, self.w.usual.model.classes
        if w.most > 1:
            opening = "The usual analysis, with a normal trait and no zero class, would"
            if count == 1:
                missed = self.best.model.classes > 1
                yield f"{opening} {'have missed the classes' if missed else 'also choose one class'}."
            elif w.finding == "latent classes":
                yield f"{opening} also find classes."
            else:
                exact = w.finding == "one population" and count < w.most
                yield f"{opening} have claimed {'' if exact else 'at least '}{_count(count, 'class')}."
        normal, better = w.one.normal, w.counterpart
        if better and better is not normal and is_sound(better) and is_sound(normal):
            first, second = (fit.reported.slope[0] * fit.reported.sd[0] for fit in (normal, better))
            clear = np.abs(second) > 0.2 * np.abs(second).max()  # a ratio of two flat slopes is noise
            low, middle, high = np.percentile(first[clear] / second[clear] - 1, [0, 50, 100])
            yield (
                f"The plain normal model's discriminations are off by a median of {middle:+.0%} "
                f"(from {low:+.0%} to {high:+.0%}) against those of [{self.names[better.model]}]."
            )

    def caveats(self) -> Iterator[str]:
        w = self.w
        if self.margin(w.leader, w.single) > PLAUSIBLE:
            kinds = listing(dict.fromkeys(p.kind for p in w.leader.problems if p.is_degenerate))
            yield f"The one-class model with the lowest {self.bic} was passed over as degenerate ({kinds})."
        if self.best.has_design:
            yield (
                "The comparisons allow for the survey design, with a mean design effect of "
                f"{w.design_effect:.1f}."
            )
        if not w.families.others and w.finding != "one population":
            yield "Only the given item family was tried, and a richer one might explain as much."
        if w.most == 1:
            yield "Latent classes were not tried."
        yield f"Estimates and scores come from this model: {self.names[self.best.model]}."
