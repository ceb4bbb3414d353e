"""From a file to `Responses`."""

from os import PathLike
from typing import Any

import pandas as pd

from mixirt.data.responses import Responses
from mixirt.data.table import Selection


def read(
    path: str | PathLike[str],
    items: Selection | None = None,
    *,
    join: str | PathLike[str] | None = None,
    **keywords: Any,
) -> Responses:
    return Responses(pd.read_csv(path), items, **keywords)
