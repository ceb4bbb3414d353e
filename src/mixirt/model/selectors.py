"""Naming items in a model's options: by name, by a pattern such as 'q*', or by a range such as 'a:z'."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from mixirt.errors import ModelError, suggestion


def matching(selector: str, items: Sequence[str]) -> list[str]:
    if selector in items:
        return [selector]
    if "," in selector:
        parts = [matching(part.strip(), items) for part in selector.split(",")]
        return list(dict.fromkeys(item for part in parts for item in part)) if all(parts) else []
    first, _, last = selector.partition(":")
    if first in items and last in items:
        return list(items[items.index(first) : items.index(last) + 1])
    return [item for item in items if fnmatchcase(item, selector)]


def required(selector: str, items: Sequence[str], option: str, others: Sequence[str] = ()) -> list[str]:
    """As `matching`, but it refuses a selector that matches nothing, and may suggest one of `others`."""
    if not (found := matching(selector, items)):
        hint = suggestion(selector, [*others, *items])
        raise ModelError(f"{option} names {selector!r}, which matches no item. {hint}")
    return found
