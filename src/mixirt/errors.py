"""Refusals and warnings."""

from collections.abc import Iterable
from difflib import get_close_matches


class MixirtError(ValueError):
    """The base of every refusal. The message names the column, row or option, and the remedy."""


class DataError(MixirtError):
    """The answers, or the file that holds them, cannot be used as they are."""


class ModelError(MixirtError):
    """The model or an option is misstated, or does not suit the data."""


class MixirtWarning(UserWarning):
    """The base of every warning."""


class DataNotice(MixirtWarning):
    """Something in the data was set aside or recoded."""


class FitWarning(MixirtWarning):
    """The base of the warnings that mirror `fit.problems`."""


class RunawaySlopeWarning(FitWarning):
    """A discrimination or covariate effect has no finite estimate."""


class EmptyClassWarning(FitWarning):
    """A class or component holds next to nobody."""


class BoundaryWarning(FitWarning):
    """A share or another parameter sits at the edge of its range."""


class SingularInformationWarning(FitWarning):
    """The information matrix cannot be inverted, so some standard errors are missing."""


class UnidentifiedWarning(FitWarning):
    """Different parameter values give the same likelihood."""


class ConvergenceWarning(FitWarning):
    """The search stopped before it had confirmed a maximum."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_lower = {str(option).lower(): str(option) for option in known}
    if near := get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Choose from {listing(by_lower.values(), most=12)}."


def listing(names: Iterable[object], most: int = 6) -> str:
    """Names joined for a sentence: 'a, b and c', or 'a, b and 9 more'."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)
