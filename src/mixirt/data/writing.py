"""Writing files whole or not at all."""

from os import PathLike
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

from mixirt.data.cells import NUMBER
from mixirt.errors import MixirtError


def write_text(path: str | PathLike[str], text: str) -> None:
    """Write UTF-8 text. A failure or an interruption leaves any earlier file as it was."""
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".{uuid4().hex}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", newline="")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MixirtError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


def write_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a table without its index. Text that a spreadsheet would run as a formula gets a leading '."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, np.array([_as_text(cell) for cell in safe.iloc[:, position]], object))
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def _as_text(cell: object) -> object:
    if (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and not NUMBER.fullmatch(cell)
    ):
        return f"'{cell}"
    return cell
