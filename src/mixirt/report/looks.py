"""How series are told apart: by colour, and always by marker and dashes too."""

from dataclasses import dataclass

INK, MUTED, FAINT, RULE = "#1c2430", "#5a6472", "#c9cfd8", "#e7eaee"

# Okabe and Ito's palette for colour-blind readers, less its yellow, which is lost on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = ("o", "s", "^", "D", "v", "P")
_DASHES = ((), (5, 1.5), (1.2, 1.3), (5, 1.3, 1.2, 1.3), (8, 2))


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: tuple[float, ...]
    hollow: bool = False


REFERENCE = Look("#6b7480", "o", (3, 2), hollow=True)


def look(index: int) -> Look:
    return Look(
        _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)], _DASHES[index % len(_DASHES)]
    )
