"""The verdict in sentences that a researcher could put in a paper."""

from collections.abc import Iterator, Sequence

import numpy as np

from mixirt.analysis.dimension import SPREAD_CRITICAL, VUONG_CRITICAL
from mixirt.analysis.explorer import is_sound
from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.weighing import PLAUSIBLE, Weighing
from mixirt.errors import listing
from mixirt.estimation.fitted import Fitted
from mixirt.estimation.readout import ZERO_CLASS

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def verdict_text(weighing: Weighing, bootstrap: Sequence[LikelihoodRatio]) -> str:
    writer = _Writer(weighing)
    parts = (
        writer.finding(),
        writer.dependence(),
        writer.bootstrap(bootstrap),
        writer.zero_class(),
        writer.shape(),
        writer.usual_analysis(),
        writer.caveats(),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _count(number: int, noun: str = "") -> str:
    word = _NUMBERS[number] if number < len(_NUMBERS) else str(number)
    return f"{word} {noun}{'' if number == 1 else 'es'}" if noun else word


class _Writer:
    def __init__(self, weighing: Weighing) -> None:
        self.w, self.best, self.margin = weighing, weighing.best, weighing.explorer.margin
        self.bic = "design-adjusted BIC" if self.best.has_design else "BIC"

    def finding(self) -> Iterator[str]:
        w = self.w
        if w.finding == "latent classes":
            yield from self._classes()
        elif w.finding == "one population":
            yield from self._one_population()
        elif w.finding == "second dimension":
            assert w.factors
            against = f", and fits better than latent classes ({self._vuong()})" if w.contest else ""
            yield "The items measure more than one dimension, and no latent classes are established."
            yield f"A second factor improves {self.bic} by {self.margin(w.factors, w.leader):,.0f}{against}."
            yield self._factor_items()
        else:
            yield from self._undecided()

    def _one_population(self) -> Iterator[str]:
        w = self.w
        yield "The data are consistent with one population, with no latent classes that differ in their items."
        if w.without_dependent:
            return
        rivals = {"two classes": w.mixture, "a second dimension": w.factors}
        losses = [
            f"{self.margin(w.leader, fit):,.0f} than with {name}" for name, fit in rivals.items() if fit
        ]
        if losses:
            yield f"The best one-class model's {self.bic} is lower by {listing(losses)}."

    def _classes(self) -> Iterator[str]:
        w, best = self.w, self.best
        count = best.model.classes
        shares = listing(f"{best.shares[number]:.0%}" for number in range(1, count + 1))
        at_least = "at least " if count == w.most else ""
        yield f"The data support {at_least}{_count(count)} latent classes, holding {shares} of the people."
        yield (
            f"They improve {self.bic} by {self.margin(best, w.leader):,.0f} over the best one-class model "
            f"({w.leader.model.name}), and fit better than a second dimension ({self._vuong()})."
        )
        if w.is_style:
            yield (
                "They differ mainly in how they use the answer categories, as the gaps between thresholds are "
                "wider in some classes than in others on most items: a response style rather than subtypes."
            )
            return
        differing = w.differences[w.differences["differs"]]
        located = differing[differing["parameter"] == "location"]
        for number, rows in located.groupby("class"):
            rows = rows.loc[rows["estimate"].abs().sort_values(ascending=False, kind="stable").index]
            sides = {"harder": rows[rows["estimate"] > 0], "easier": rows[rows["estimate"] < 0]}
            clauses = [
                f"finds {word} "
                + listing((f"{r.item} ({r.estimate:+.2f}, SE {r.se:.2f})" for r in side.itertuples()), 7)
                for word, side in sides.items()
                if len(side)
            ]
            yield f"Against class 1, on a common scale, class {number} {', and '.join(clauses)}."
        if others := list(dict.fromkeys(differing.loc[differing["parameter"] != "location", "item"])):
            yield f"The discrimination or the spacing of thresholds differs for {listing(others)}."
        if differing.empty:
            yield "No single item differs clearly between the classes once the number of comparisons is allowed for."

    def _undecided(self) -> Iterator[str]:
        w, contest = self.w, self.w.contest
        assert w.mixture
        yield "One trait does not account for the answers, but the data cannot tell latent classes from a second dimension."
        gains = [f"{self.margin(w.mixture, w.leader):,.0f} for {_count(w.mixture.model.classes, 'class')}"]
        gains += [f"{self.margin(w.factors, w.leader):,.0f} for a second factor"] if w.factors else []
        yield f"Over the best one-class model, the gain in {self.bic} is {listing(gains)}."
        if contest is None:
            yield "There are too few items to fit a second factor."
        elif (contest.spread or 0) > SPREAD_CRITICAL:
            yield (
                f"The classes fit better ({self._vuong()}), but people also vary within them along the very "
                f"difference between them (likelihood ratio {contest.spread:.1f}), as if they were slices of a "
                "continuum."
            )
        elif abs(contest.vuong) < VUONG_CRITICAL:
            yield f"Neither fits clearly better than the other ({self._vuong()})."
        elif not w.without_dependent:
            closer = "classes" if contest.vuong > 0 else "factors"
            sound = is_sound(w.mixture) or contest.vuong < 0
            flaw = "do not pay for their parameters" if sound else "give a degenerate solution"
            yield f"The {closer} fit more closely ({self._vuong()}), but {flaw}."

    def _vuong(self) -> str:
        assert self.w.contest
        return f"Vuong z = {abs(self.w.contest.vuong):.1f}"

    def _factor_items(self) -> str:
        assert self.w.factors
        params, names = self.w.factors.solution.params, self.best.layout.schema.coding.items
        slope = params.slope[0]
        apart = params.loading - slope * np.median(params.loading / np.where(slope == 0, 1, slope))
        order = np.argsort(-np.abs(apart) / np.hypot(slope, 1))
        top = [
            k for k in order if abs(apart[k]) > abs(apart[order[0]]) / 2 and apart[k] * apart[order[0]] > 0
        ]
        return f"It sets {listing(names[k] for k in top)} apart from the other items."

    def dependence(self) -> Iterator[str]:
        w = self.w
        if not w.dependent:
            return
        sets = [f"{listing(c.items)} (residual correlation {c.correlation:.2f})" for c in w.dependent]
        more = f"; and {len(sets) - 3} more sets" if len(sets) > 3 else ""
        yield f"Some items depend on each other beyond the trait: {'; '.join(sets[:3])}{more}."
        if reduced := w.without_dependent:
            outcome = {
                "latent classes": "the classes survive"
                if w.finding == "latent classes"
                else "classes appear",
                "one population": "neither classes nor a second dimension survive",
                "second dimension": "no classes are established, and a second dimension remains",
                "undecided": "no classes are established, though one trait still falls short",
            }[reduced.finding]
            yield f"Without {listing(w.dropped)}, {outcome}."

    def bootstrap(self, tests: Sequence[LikelihoodRatio]) -> Iterator[str]:
        results = [
            f"p = {test.p_value:.3f} for {_count(count + 1, 'class')} against {_count(count)} ({test.draws} draws)"
            for count, test in enumerate(tests, start=1)
        ]
        if results:
            yield f"The bootstrap likelihood-ratio test gives {listing(results)}."

    def zero_class(self) -> Iterator[str]:
        best, single = self.best, self.w.single
        if best.model.zero_inflated:
            share = best.estimates.query("table == 'classes' and `class` == 0").iloc[0]
            yield (
                f"A zero class, who give only the lowest answers, holds {share['estimate']:.1%} "
                f"(95% CI {share['lower']:.1%} to {share['upper']:.1%})."
            )
        if best.model.ceiling_inflated:
            yield f"A ceiling class, who give only the highest, holds {best.shares[best.model.classes + 1]:.1%}."
        plausible = [fit for anchor in (best, single) for fit in self._near(anchor)]
        shares = [fit.shares.get(ZERO_CLASS, 0.0) for fit in plausible]
        if best.model.zero_inflated:
            positive = [share for share in shares if share > 0]
            low, high = f"{min(positive):.0%}", f"{max(positive):.0%}"
            moves = f"moves between {low} and {high}" if low != high else f"stays at {low}"
            yield f"Across the plausible models that have one, its share {moves}."
            if tails := [fit for fit in self._near(best) if not fit.model.zero_inflated]:
                tail = self.w.explorer.best(tails)
                yield (
                    f"A long low tail with no zero class ({tail.model.trait}) fits about as well, within "
                    f"{abs(self.margin(best, tail)):.1f} in {self.bic}: these data can hardly tell the two apart."
                )
        elif rivals := [
            f for f in self._near(best) if f.shares.get(ZERO_CLASS, 0) > 0.02 and self._zero_helps(f)
        ]:
            rival = self.w.explorer.best(rivals)
            yield (
                f"A zero class of {rival.shares[ZERO_CLASS]:.0%} fits about as well as a long low tail, within "
                f"{abs(self.margin(best, rival)):.1f} in {self.bic}: these data can hardly tell the two apart."
            )
        elif self.w.explorer.search.sketch.extreme_share(top=False) > 0.05:
            yield "No zero class is needed."

    def _zero_helps(self, fit: Fitted) -> bool:
        plain = self.w.explorer.fits.get(fit.model.replace(zero_inflated=False))
        return plain is not None and self.margin(fit, plain) > 0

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
        gain = f", which improves {self.bic} by {self.margin(best, normal):,.0f}" if normal else ""
        yield (
            f"The trait is not normal{where} (skewness {skewness:.2f}, excess kurtosis {kurtosis:.2f}), and is "
            f"modelled as {best.model.trait}{gain}."
        )

    def usual_analysis(self) -> Iterator[str]:
        w, count = self.w, self.w.usual.model.classes
        if w.most > 1:
            opening = "The usual analysis, with a normal trait and no zero class, would"
            if count == 1:
                yield f"{opening} {'have missed the classes' if self.best.model.classes > 1 else 'also choose one class'}."
            elif w.finding == "latent classes":
                yield f"{opening} also find classes."
            else:
                exact = w.finding == "one population" and count < w.most
                yield f"{opening} have claimed {'' if exact else 'at least '}{_count(count, 'class')}."
        normal = w.one.normal
        peers = [
            f for f in w.explorer.with_classes(1) if f.model.family == normal.model.family and is_sound(f)
        ]
        better = w.single if w.single in peers else w.explorer.best([*peers, normal])
        if better is not normal and better.model.priors == normal.model.priors and not better.model.fixed:
            first, second = (fit.reported.slope[0] * fit.reported.sd[0] for fit in (normal, better))
            low, middle, high = np.percentile(first / second - 1, [0, 50, 100])
            yield (
                f"The plain normal model's discriminations are off by a median of {middle:+.0%} "
                f"(from {low:+.0%} to {high:+.0%}) against the best one-class model of the same family."
            )

    def caveats(self) -> Iterator[str]:
        w = self.w
        if self.margin(w.leader, w.single) > PLAUSIBLE:
            kinds = listing(dict.fromkeys(p.kind for p in w.leader.problems if p.is_degenerate))
            yield f"The one-class model with the lowest {self.bic} was passed over as degenerate ({kinds})."
        if self.best.has_design:
            yield f"The comparisons allow for the survey design, with a mean design effect of {w.design_effect:.1f}."
        if not w.families.others and w.finding != "one population":
            yield "Only the given item family was tried, and a richer one might explain as much."
        if w.most == 1:
            yield "Latent classes were not tried."
        yield f"Estimates and scores come from this model: {self.best.model.name}."
