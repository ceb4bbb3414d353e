"""Trait densities. A new one is a new file and a line here."""

from functools import cache

from mixirt.errors import ModelError, suggestion
from mixirt.model.densities.base import LATTICE, LATTICE_STEP, Density
from mixirt.model.densities.davidian import Davidian
from mixirt.model.densities.histogram import Histogram
from mixirt.model.densities.mixture import Mixture
from mixirt.model.densities.normal import Normal
from mixirt.model.densities.ramsay import Ramsay
from mixirt.model.densities.skew_normal import SkewNormal

__all__ = [
    "LATTICE",
    "LATTICE_STEP",
    "Davidian",
    "Density",
    "Histogram",
    "Mixture",
    "Normal",
    "Ramsay",
    "SkewNormal",
    "density_named",
]

DENSITIES: dict[str, type[Density]] = {
    kind.keyword: kind for kind in (Normal, Mixture, Ramsay, Davidian, SkewNormal, Histogram)
}


@cache
def density_named(text: str) -> Density:
    """The density that a string such as 'mixture:2,free' stands for."""
    keyword, _, arguments = text.lower().replace(" ", "").partition(":")
    if keyword not in DENSITIES:
        usages = [kind.usage for kind in DENSITIES.values()]
        close = [usage for usage in usages if keyword[:3] and usage.startswith(keyword[:3])]
        hint = f"Did you mean {close[0]!r}?" if close else suggestion(keyword, usages)
        raise ModelError(f"Unknown trait {text!r}. {hint}")
    kind = DENSITIES[keyword]
    try:
        density = kind.parse(arguments.split(",") if arguments else [])
        if arguments.count(",") < str(density).count(",") or (":" in str(density) and not arguments):
            raise TypeError
    except ModelError:
        raise
    except (TypeError, ValueError):
        raise ModelError(f"The trait {text!r} is not of the form {kind.usage!r}.") from None
    return density
