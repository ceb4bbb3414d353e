"""How cells become answers, kept so that new rows are read alike."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict

from mixirt.data.table import match


class Recipe(BaseModel):
    """The keywords of `Responses` that a saved model needs, with every column named in full."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    missing: tuple[str, ...] = ()
    codes: tuple[int, ...] = ()
    key: dict[str, tuple[str, ...]] = {}
    order: dict[str, tuple[str, ...]] = {}
    id: str | None = None
    long: tuple[str, ...] = ()
    categorical: dict[str, str | None] = {}

    def keywords(self, columns: Iterable[object]) -> dict[str, Any]:
        """The keywords for a table with these columns, which may lack the id, a covariate or an item."""
        names = [str(column).strip() for column in columns]
        keywords = self.model_dump()
        for keyword in ("key", "order", "categorical"):
            keywords[keyword] = {name: rule for name, rule in keywords[keyword].items() if match(name, names)}
        is_long = self.long and all(match(name, names) for name in self.long)
        return keywords | {"id": self.id and match(self.id, names), "long": self.long if is_long else None}
