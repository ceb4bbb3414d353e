"""Special classes, which have fixed answer probabilities. A new one is a new file and a line here."""

from mixirt.model.classes.base import ABSENT, Choice, ClassSpec, SpecialClass
from mixirt.model.classes.careless import Careless
from mixirt.model.classes.ceiling import Ceiling
from mixirt.model.classes.regular import RegularClasses
from mixirt.model.classes.speeded import Speeded
from mixirt.model.classes.zero import Zero

__all__ = ["ABSENT", "SPECIAL_CLASSES", "Choice", "ClassSpec", "RegularClasses", "SpecialClass"]

# Membership is decided in this order, and the classes are numbered in it.
SPECIAL_CLASSES: list[type[SpecialClass]] = [Careless, Zero, Speeded, Ceiling]
