"""Sentences on the finding, and the evidence for it."""

from collections.abc import Iterator, Sequence

import numpy as np

from mixirt.analysis.candidate_models import is_sound
from mixirt.analysis.differences import classes_with_a_profile
from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.model_selection import PLAUSIBLE, ModelSelection
from mixirt.analysis.two_factors import SPREAD_CRITICAL, VUONG_CRITICAL
from mixirt.analysis.wording.writer import Writer, counted
from mixirt.errors import listing


def _vuong(selection: ModelSelection) -> str:
    assert selection.contest
    return f"Vuong z = {abs(selection.contest.vuong):.1f}"


def _slices(selection: ModelSelection) -> str:
    assert selection.contest
    return (
        f"Classes fit more closely ({_vuong(selection)}), but people also vary within them along the very "
        f"difference between them (likelihood ratio {selection.contest.spread:,.1f}), as if they were slices "
        "of a continuum."
    )


class FindingWriter(Writer):
    def finding(self) -> Iterator[str]:
        selection = self.selection
        if selection.finding == "latent classes":
            yield from self._classes()
        elif selection.finding == "one population":
            yield from self._one_population()
        elif selection.finding == "second dimension":
            yield from self._second_dimension(selection.without_dependent or selection)
        else:
            yield from self._undecided()

    def _one_population(self) -> Iterator[str]:
        selection = self.selection
        yield (
            "The data are consistent with one population, with no latent classes that differ in their items."
        )
        if selection.without_dependent:
            return
        yield from self._margins()

    def _margins(self) -> Iterator[str]:
        selection = self.selection
        rivals = [
            (selection.mixture, selection.mixture and counted(selection.mixture.model.classes, "class")),
            (selection.factors, "a second factor"),
        ]
        gains = [(self.margin(fit, selection.leader), name) for fit, name in rivals if fit]
        changes = [
            f"{'better' if gain > 0 else 'worse'} by {abs(gain):,.0f} with {name}" for gain, name in gains
        ]
        if changes:
            yield f"Against the best one-class model, {self.bic} is {listing(changes)}."
        if selection.mixture and any(
            self.margin(f, selection.mixture) > PLAUSIBLE and not is_sound(f)
            for f in selection.classes.tried()
        ):
            yield "Models with classes that score better still are degenerate."

    def _classes(self) -> Iterator[str]:
        selection, best = self.selection, self.best
        count = best.model.classes
        shares = listing(f"{selection.final.shares[number]:.0%}" for number in range(1, count + 1))
        at_least = "at least " if count == selection.most else ""
        yield f"The data support {at_least}{counted(count)} latent classes, holding {shares} of the people."
        leader = selection.leader
        yield (
            f"They improve {self.bic} by {self.margin(best, leader):,.0f} over the best one-class model "
            f"({self.names[leader.model]}), and fit better than a second dimension ({_vuong(selection)})."
        )
        if selection.factors and (gap := self.margin(selection.factors, best)) > 0:
            yield (
                f"With fewer parameters, a second factor has the lower {self.bic} all the "
                f"same, by {gap:,.0f}."
            )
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
        for number, rows in located.groupby("class"):
            rows = rows.loc[rows["estimate"].abs().sort_values(ascending=False, kind="stable").index]
            sides = {"harder": rows[rows["estimate"] > 0], "easier": rows[rows["estimate"] < 0]}
            clauses = [
                f"finds {word} "
                + listing((f"{r.item} ({r.estimate:+.2f}, SE {r.se:.2f})" for r in side.itertuples()), 7)
                for word, side in sides.items()
                if len(side)
            ]
            opening = "Beyond that, against" if selection.is_style else "Against"
            yield f"{opening} class 1, on a common scale, class {number} {', and '.join(clauses)}."
        if selection.is_style:
            return
        if others := list(dict.fromkeys(differing.loc[differing["parameter"] != "location", "item"])):
            yield f"The discrimination or the spacing of thresholds differs for {listing(others)}."
        if differing.empty:
            yield (
                "No single item differs clearly between the classes once the number of "
                "comparisons is allowed for."
            )

    def _second_dimension(self, selection: ModelSelection) -> Iterator[str]:
        assert selection.factors
        which = "" if selection is self.selection else " once dependent items are set aside"
        sliced = selection.contest is not None and selection.contest.spread is not None
        against = (
            f", and fits better than latent classes ({_vuong(selection)})"
            if selection.contest and not sliced
            else ""
        )
        yield "The items measure more than one dimension, and no latent classes are established."
        gain = self.margin(selection.factors, selection.leader)
        yield f"A second factor improves {self.bic} by {gain:,.0f}{which}{against}."
        if sliced:
            yield _slices(selection)
        params, names = (
            selection.factors.solution.params,
            selection.factors.parameterisation.schema.coding.items,
        )
        slope, second = params.slope[0, :, 0], params.specific_slope[:, 0]
        apart = second - slope * np.median(second / np.where(slope == 0, 1, slope))
        apart /= np.hypot(np.hypot(slope, second), 1.7)
        order = np.argsort(-np.abs(apart))
        top = [names[k] for k in order if apart[k] / apart[order[0]] > 0.5]
        yield f"It sets {listing(top)} apart from the other items."

    def _undecided(self) -> Iterator[str]:
        selection, contest = self.selection, self.selection.contest
        yield (
            "One trait does not account for the answers, but the data cannot tell latent classes from "
            "a second dimension."
        )
        yield from self._margins()
        if contest is None:
            yield "There are too few items to fit both."
        elif (contest.spread or 0) > SPREAD_CRITICAL:
            yield _slices(selection)
        elif abs(contest.vuong) < VUONG_CRITICAL:
            yield f"Neither fits clearly better than the other ({_vuong(selection)})."
        else:
            closer, name = (contest.classes, "classes") if contest.vuong > 0 else (contest.factors, "factors")
            flaw = "" if selection.beats_one_class(closer) else ", but do not pay for their parameters"
            if not flaw and any(problem.is_degenerate for problem in closer.problems):
                flaw = ", but their solution is degenerate"
            yield f"The {name} fit more closely ({_vuong(selection)}){flaw}."

    def dependence(self) -> Iterator[str]:
        selection = self.selection
        if not selection.dependent:
            return
        sets = [f"{listing(c.items)} (residual correlation {c.correlation:.2f})" for c in selection.dependent]
        more = f"; and {len(sets) - 3} more sets" if len(sets) > 3 else ""
        yield f"Some items depend on each other beyond the trait: {'; '.join(sets[:3])}{more}."
        if reduced := selection.without_dependent:
            outcome = {
                "latent classes": "the classes survive, and fit better than a second dimension",
                "one population": "neither classes nor a second dimension survive",
                "second dimension": "no classes are established, and a second dimension remains",
                "undecided": "no classes are established, though one trait still falls short",
            }[reduced.finding]
            yield f"Without {listing(selection.dropped)}, {outcome}."

    def bootstrap(self, tests: Sequence[LikelihoodRatio]) -> Iterator[str]:
        results = [
            f"p = {test.p_value:.3f} for {counted(count + 1, 'class')} against {counted(count)} "
            f"({test.draws} draws)"
            for count, test in enumerate(tests, start=1)
        ]
        if results:
            yield f"The bootstrap likelihood-ratio test gives {listing(results)}."
