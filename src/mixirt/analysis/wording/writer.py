"""What all parts of the verdict's text share."""

from collections.abc import Mapping

from mixirt.analysis.candidate_models import PLAUSIBLE, has_runaway_slope, is_sound
from mixirt.analysis.model_selection import ModelSelection
from mixirt.errors import listing
from mixirt.model import Model
from mixirt.results.fitted import Fitted

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def counted(number: int, noun: str = "") -> str:
    word = _NUMBERS[number] if number < len(_NUMBERS) else str(number)
    return f"{word} {noun}{'' if number == 1 else 'es'}" if noun else word


class Writer:
    def __init__(self, selection: ModelSelection, names: Mapping[Model, str]) -> None:
        self.names = names
        self.selection, self.best, self.margin = selection, selection.best, selection.candidates.margin
        self.bic = "design-adjusted BIC" if self.best.has_design else "BIC"

    @property
    def rivals(self) -> list[Fitted]:
        """The fits without classes. One with a runaway slope is represented by its stabilised form."""
        fits = self.selection.candidates.fits.values()
        return [f for f in fits if f is self.best or (f.model.classes == 1 and not has_runaway_slope(f))]

    def against(self, rival: Fitted) -> str:
        """Every margin is against the chosen model."""
        margin = self.margin(self.best, rival)
        chosen = "the chosen one" + " without its covariates" * (self.selection.final is not self.best)
        return f"is {abs(margin):,.0f} {'worse' if margin >= 0 else 'better'} in {self.bic} than {chosen}"

    def why_not(self, rival: Fitted) -> str:
        """A clause on why a model with a lower criterion was not chosen."""
        if self.margin(self.best, rival) >= 0:
            return ""
        if kinds := listing(dict.fromkeys(p.kind for p in rival.evident_problems if p.is_degenerate)):
            return f", but is degenerate ({kinds})"
        if not is_sound(rival):
            return ", but has a class of a handful of people"
        extended = self.selection.candidates.extended
        if extended(rival) - extended(self.best) > self.margin(self.best, rival) + 1:
            return ", which is too little for a structure that was picked from these data"
        return ", which is only weak evidence" * (self.margin(rival, self.best) <= PLAUSIBLE)
