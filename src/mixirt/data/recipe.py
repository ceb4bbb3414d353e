"""How cells become answers, kept so that new rows are read alike."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from mixirt.data.cells import CodeList
from mixirt.data.skip_rules import SkipRule
from mixirt.data.table import match
from mixirt.errors import listing

ALL_ITEMS = ""  # in `missing` and `codes` by column, the key of the list for every item


class Recipe(BaseModel):
    """The keywords of `Responses` that a saved model needs, with every column named in full."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    missing: tuple[str, ...] = ()  # of every item
    codes: tuple[int, ...] = ()  # of every item that has none of its own
    column_missing: dict[str, tuple[str, ...]] = {}
    column_codes: dict[str, tuple[str, ...]] = {}
    key: dict[str, tuple[str, ...]] = {}
    order: dict[str, tuple[str, ...]] = {}
    lettered: tuple[str, ...] = ()  # the items whose `order` is only the alphabet
    labels: dict[str, dict[int, str]] = {}  # what the codes stand for, in items without `order` or `key`
    reverse: tuple[str, ...] = ()  # by their labels and the keyword
    reverses_all: bool = False  # of the test's items, and not only of some that were selected later
    id: str | None = None
    long: tuple[str, ...] = ()
    categorical: dict[str, str | None] = {}
    asked_if: tuple[SkipRule, ...] = ()

    @property
    def missing_listed(self) -> list[str]:
        """Every missing code, for display: '7', '9', '-999 in age'."""
        columns: dict[tuple[str, ...], list[str]] = {}
        for column, codes in self.column_missing.items():
            columns.setdefault(codes, []).append(column)
        return [*self.missing, *(f"{', '.join(c)} in {listing(names, 3)}" for c, names in columns.items())]

    def answer(self, item: str, code: int) -> str:
        """As it was typed: the word or letter that the code stands for, if the item has those."""
        return self.order[item][code] if item in self.order else str(code)

    def words(self, item: str) -> dict[int, str]:
        """What an item's codes stand for, as far as the data said."""
        return dict(enumerate(self.order[item])) if item in self.order else self.labels.get(item, {})

    def on_scales(self, codes: Mapping[str, Collection[int]]) -> Self:
        """Without the labels of other codes than these. Such a label may be what one person wrote."""
        labels = {
            item: {code: word for code, word in own.items() if code in codes.get(item, ())}
            for item, own in self.labels.items()
        }
        return self if labels == self.labels else self.model_copy(update={"labels": labels})

    def valid_codes(self, item: str) -> tuple[int, ...]:
        """An item's declared codes, if it has any."""
        if item not in self.column_codes:
            return self.codes
        ranges = CodeList(self.column_codes[item]).ranges
        own = {code for low, high in ranges for code in range(int(low), int(high) + 1)}
        return tuple(sorted(own)) or self.codes

    def keywords(self, columns: Iterable[object]) -> dict[str, Any]:
        """The keywords for a table with these columns, which may lack the id, a covariate or an item."""
        names = dict.fromkeys(str(column).strip() for column in columns)
        derived: dict[str, Any] = dict.fromkeys(("lettered", "labels", "reverses_all"), True)
        keywords = self.model_dump(exclude=derived | {"order": set(self.lettered)})
        keywords["reverse"] = [found for name in self.reverse if (found := match(name, names))]
        keywords["asked_if"] = {tuple(rule.items): tuple(rule.stems) for rule in self.asked_if} or None
        for keyword in ("key", "order", "categorical", "column_missing", "column_codes"):
            rules = keywords[keyword].items()
            keywords[keyword] = {found: rule for name, rule in rules if (found := match(name, names))}
        for keyword in ("missing", "codes"):
            keywords[keyword] = {ALL_ITEMS: keywords[keyword]} | keywords.pop(f"column_{keyword}")
        is_long = self.long and all(match(name, names) for name in self.long)
        return keywords | {"id": self.id and match(self.id, names), "long": self.long if is_long else None}
