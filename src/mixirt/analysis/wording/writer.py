"""What all parts of the verdict's text share."""

from collections.abc import Mapping

from mixirt.analysis.model_selection import ModelSelection
from mixirt.model import Model

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def counted(number: int, noun: str = "") -> str:
    word = _NUMBERS[number] if number < len(_NUMBERS) else str(number)
    return f"{word} {noun}{'' if number == 1 else 'es'}" if noun else word


class Writer:
    def __init__(self, selection: ModelSelection, names: Mapping[Model, str]) -> None:
        self.names = names
        self.selection, self.best, self.margin = selection, selection.best, selection.candidates.margin
        self.bic = "design-adjusted BIC" if self.best.has_design else "BIC"
