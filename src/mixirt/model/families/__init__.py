"""Item families. A new one is a new file and a line here."""

from mixirt.errors import ModelError, suggestion
from mixirt.model.families.base import Family
from mixirt.model.families.graded import Graded
from mixirt.model.families.guessing import Guessing
from mixirt.model.families.logistic import Logistic
from mixirt.model.families.partial_credit import PartialCredit

__all__ = ["FAMILIES", "Family", "family_named"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Logistic("rasch", free_slope=False),
        Logistic("2pl"),
        Guessing("3pl"),
        Graded("graded"),
        PartialCredit("pcm", free_slope=False),
        PartialCredit("gpcm"),
    )
}


def family_named(name: object) -> Family:
    try:
        return FAMILIES[str(name).strip().lower()]
    except KeyError:
        raise ModelError(f"Unknown family {name!r}. {suggestion(name, FAMILIES)}") from None
