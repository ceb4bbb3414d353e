"""Sentences on the zero class and the trait's shape, and on what ignoring them would cost."""

from collections.abc import Iterator

import numpy as np

from mixirt.analysis.candidate_models import PLAUSIBLE, WEAK, is_sound
from mixirt.analysis.continuous import MOST_SHAPED_FACTORS, SMALLEST_ZERO_CLASS
from mixirt.analysis.wording.writer import Writer, counted
from mixirt.analysis.zero_range import zero_share_range
from mixirt.errors import listing
from mixirt.model import Model
from mixirt.model.classes.zero import Zero
from mixirt.results.fitted import Fitted


def _zero_share(fitted: Fitted) -> str:
    share = fitted.estimates.query("table == 'classes' and `class` == 0").iloc[0]
    return f"{share['estimate']:.1%} (95% CI {share['lower']:.1%} to {share['upper']:.1%})"


class TraitWriter(Writer):
    def zero_class(self) -> Iterator[str]:
        best = self.selection.final
        if best.model.zero_inflated == "each":
            rows = best.estimates.query("table == 'factors' and parameter == 'zero_share'")
            shares = listing(f"{row.estimate:.0%} for {row.factor}" for row in rows.itertuples())
            yield f"Each factor has a zero state, with the lowest answer to all its items: {shares}."
        elif best.model.zero_inflated:
            yield from self._zero_class_found()
        elif self.best.model.zero_inflated:
            yield f"No zero class is needed once the trait is regressed on {listing(best.model.trait_on)}."
        else:
            yield from self._no_zero_class()
        if best.model.ceiling_inflated:
            size = f"{best.special_share('ceiling'):.1%}"
            yield f"A ceiling class, who give only the highest answers, holds {size}."

    def _zero_class_found(self) -> Iterator[str]:
        best, near = self.selection.final, self._near(self.best)
        opening = "A zero class, who give only the lowest answers, holds"
        plausible = [best, self.best, *near]
        shares = [fit.special_share("zero") for fit in plausible if fit.model.zero_inflated]
        low, high = (f"{share:.{int(share < 0.03)}%}" for share in (min(shares), max(shares)))
        moves = f"moves between {low} and {high}" if low != high else f"stays at {low}"
        yield f"{opening} {_zero_share(best)}; across the plausible models that have one, its share {moves}."
        if others := [fit for fit in near if not fit.model.zero_inflated]:
            other = self.selection.candidates.best(others)
            tail = (
                f"A long low tail ({other.model.trait})"
                if other.parameterisation.density.size
                else "A normal trait"
            )
            yield f"{tail} with no zero class {self._as_well(other)}"

    def _no_zero_class(self) -> Iterator[str]:
        selection, most = self.selection, self.selection.candidates.compatible_share(Zero)
        if not (rival := selection.with_zero_class):
            return
        low, high = zero_share_range(rival, most, selection.design_effect)
        if high < SMALLEST_ZERO_CLASS:
            yield f"No zero class is needed: the data allow one of at most {high:.1%}."
            return
        yield f"No zero class is established, but the data allow any share from {low:.0%} to {high:.0%}."
        yield f"The model with one {self.against(rival)}{self.why_not(rival)}."

    def _as_well(self, other: Fitted) -> str:
        gap = abs(self.margin(self.best, other))
        return (
            f"fits about as well (within {gap:.1f} in {self.bic}), so these data can hardly "
            "tell the two apart."
        )

    def _near(self, anchor: Fitted) -> list[Fitted]:
        peers = self.selection.candidates.like(anchor)
        return [fit for fit in peers if abs(self.margin(anchor, fit)) < PLAUSIBLE and is_sound(fit)]

    def shape(self) -> Iterator[str]:
        best = self.selection.final
        where = " within classes" * (best.model.classes > 1) + " outside the zero class" * (
            best.model.zero_inflated and best.model.classes == 1
        )
        where += f" given {listing(best.model.trait_on)}" if best.model.trait_on else ""
        if best.parameterisation.n_factors > MOST_SHAPED_FACTORS:
            yield "So many factors are taken to be normal."
            return
        if not best.parameterisation.density.size:
            yield f"{'Normal factors are' if best.model.factors else 'A normal trait is'} adequate{where}."
            return
        skewness, kurtosis = best.parameterisation.density.skewness_kurtosis(best.reported.shape[0])
        fits = self.selection.candidates.fits | {fit.model: fit for fit in self.selection.adjusted}
        shaped = best.model.replace(class_on=(), zero_on=())
        normal = fits.get(shaped.replace(trait="normal"))
        gain = self.margin(fits[shaped], normal) if normal else np.inf
        trait = "factors' common part" if best.model.factors else "trait"
        yield (
            f"{'There is weak evidence that the' if gain < WEAK else 'The'} {trait} is not normal{where} "
            f"(skewness {skewness:.2f}, excess kurtosis {kurtosis:.2f}); it is modelled as {best.model.trait}"
            + (f", which improves {self.bic} by {gain:,.0f}." if normal else ".")
        )

    def usual_analysis(self) -> Iterator[str]:
        selection, count = self.selection, self.selection.usual.model.classes
        if selection.most > 1:
            opening = "The usual analysis, with a normal trait and no zero class, would"
            if count == 1:
                missed = self.best.model.classes > 1
                yield f"{opening} {'have missed the classes' if missed else 'also choose one class'}."
            elif selection.finding == "latent classes":
                yield f"{opening} also find classes."
            else:
                exact = selection.finding == "one population" and count < selection.most
                yield f"{opening} have claimed {'' if exact else 'at least '}{counted(count, 'class')}."
        normal, better = selection.one.normal, selection.counterpart
        # The better model stands for the truth, so it may lack no part of the chosen one.
        is_comparable = not self.best.parameterisation.latent.names[1:] and self.best.model.classes == 1
        is_comparable &= self.best.model.special == selection.single.model.special
        if is_comparable and better and better is not normal and is_sound(better) and is_sound(normal):
            first, second = (fit.reported.slope[0, :, 0] * fit.reported.sd[0, 0] for fit in (normal, better))
            clear = np.abs(second) > 0.2 * np.abs(second).max()  # a ratio of two flat slopes is noise
            low, middle, high = np.percentile(first[clear] / second[clear] - 1, [0, 50, 100])
            yield (
                f"The plain normal model's discriminations are off by a median of {middle:+.0%} "
                f"(from {low:+.0%} to {high:+.0%}) against those of [{self.names[better.model]}]."
            )

    def covariates(self, template: Model) -> Iterator[str]:
        final = self.selection.final
        if final is not self.best:
            gain = self.margin(final, self.best)
            yield (
                "The models were compared without the covariates, for which some would pay more than others. "
                f"Adding them makes {self.bic} {'better' if gain > 0 else 'worse'} by {abs(gain):,.0f}."
            )
        for option, part in {"class_on": "latent classes", "zero_on": "zero class"}.items():
            if (columns := getattr(template, option)) and not getattr(final.model, option):
                yield f"The model has no {part} to relate to {listing(columns)}."

    def caveats(self) -> Iterator[str]:
        selection = self.selection
        if self.margin(lowest := selection.candidates.best(self.rivals), self.best) > PLAUSIBLE and (
            reason := self.why_not(lowest)
        ):
            yield f"Another model ({self.names[lowest.model]}) {self.against(lowest)}{reason}."
        if self.best.model.priors != "default":
            yield "A discrimination was too steep to estimate, so all were given a weak prior."
        if self.best.has_design:
            yield (
                "The comparisons allow for the survey design, with a mean design effect of "
                f"{selection.design_effect:.1f}."
            )
        if selection.families.is_given and selection.finding != "one population":
            yield "Only the given item family was tried, and a richer one might explain as much."
        if selection.most == 1:
            yield "Latent classes were not tried."
        yield f"Estimates and scores come from this model: {self.names[selection.final.model]}."
