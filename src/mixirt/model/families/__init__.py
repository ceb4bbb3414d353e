"""Item families. A new one is a new file and a line here."""

from mixirt.errors import ModelError, suggestion
from mixirt.model.families.asymptotes import FourParameter, ThreeParameter
from mixirt.model.families.base import Family
from mixirt.model.families.graded import Graded
from mixirt.model.families.logistic import Logistic
from mixirt.model.families.monotone import Monotone
from mixirt.model.families.nominal import Categorical, Nominal
from mixirt.model.families.partial_credit import PartialCredit
from mixirt.model.families.rating_scale import GradedRatingScale, RatingScale
from mixirt.model.families.sequential import Sequential

__all__ = ["FAMILIES", "WITHOUT_TRAIT", "Family", "family_named"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Logistic("rasch", "Rasch", "Rasch, 1960", free_slope=False),
        Logistic("2pl", "two-parameter logistic", "Birnbaum, 1968"),
        ThreeParameter("3pl", "three-parameter logistic", "Birnbaum, 1968"),
        FourParameter("4pl", "four-parameter logistic", "Barton & Lord, 1981"),
        Graded("graded", "graded response", "Samejima, 1969"),
        PartialCredit("pcm", "partial credit", "Masters, 1982", free_slope=False),
        PartialCredit("gpcm", "generalized partial credit", "Muraki, 1992"),
        RatingScale("rsm", "rating scale", "Andrich, 1978", free_slope=False),
        GradedRatingScale("grsm", "graded rating scale", "Muraki, 1990"),
        Sequential("sequential", "sequential", "Tutz, 1990"),
        Nominal("nominal", "nominal response", "Bock, 1972"),
        Monotone("monotone", "flexible monotone", "Ramsay, 1988"),
    )
}
WITHOUT_TRAIT = Categorical("categorical", "latent class", "Goodman, 1974")


def family_named(name: object) -> Family:
    try:
        return FAMILIES[str(name).strip().lower()]
    except KeyError:
        raise ModelError(f"Unknown family {name!r}. {suggestion(name, FAMILIES)}") from None
