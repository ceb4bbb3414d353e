"""The same items asked on several occasions: which columns are repeats of which."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from mixirt.errors import ModelError, listing
from mixirt.model.selectors import required

if TYPE_CHECKING:
    from mixirt.model.spec import Model


def columns_by_occasion(model: "Model", items: Sequence[str]) -> dict[str, list[str]]:
    columns = {
        name: list(dict.fromkeys(item for one in selectors for item in required(one, items, "occasions")))
        for name, selectors in model.occasions.items()
    }
    every = [item for own in columns.values() for item in own]
    if twice := [item for item in dict.fromkeys(every) if every.count(item) > 1]:
        raise ModelError(f"occasions puts {listing(twice)} in more than one occasion. Give each column one.")
    return columns


def repeats(columns: Mapping[str, Sequence[str]]) -> list[tuple[str, ...]]:
    """The columns of each item that was asked more than once, in the order of the occasions.

    Columns are matched by what is left of their names without the start and the end that are common to their
    occasion, as in phq3_t1 and phq3_t2. If the names do not match at all, they are matched by position.
    """
    stems = [_stems(own) for own in columns.values()]
    if stems and not all(set(own) & set(stems[0]) for own in stems):
        if len(set(map(len, stems))) > 1:
            counts = listing(f"{len(own)} at {name!r}" for name, own in columns.items())
            raise ModelError(
                f"The occasions' items cannot be matched: their names differ, and so do their numbers "
                f"({counts}). Name an item's columns alike, as in phq3_t1 and phq3_t2."
            )
        return list(zip(*columns.values(), strict=True))
    by_stem: dict[str, list[str]] = {}
    for own, names in zip(stems, columns.values(), strict=True):
        for stem, name in zip(own, names, strict=True):
            by_stem.setdefault(stem, []).append(name)
    return [tuple(names) for names in by_stem.values() if names[1:]]


def _stems(names: Sequence[str]) -> list[str]:
    start = len(_common_start(names).rstrip("0123456789"))
    end = len(_common_start([name[start:][::-1] for name in names]))
    return [name[start : len(name) - end] for name in names]


def _common_start(names: Sequence[str]) -> str:
    return "".join(
        letters[0] for letters in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    )
