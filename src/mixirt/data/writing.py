"""Writing one file, whole or not at all. `outputs` decides which files may be replaced."""

import os
import shutil
import sys
from contextlib import suppress
from os import PathLike
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

from mixirt.data.cells import NUMBER
from mixirt.errors import MixirtError


def write_text(path: str | PathLike[str], text: str | bytes) -> None:
    """Write UTF-8 text, or bytes. A failure or an interruption leaves any earlier file as it was."""
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".{uuid4().hex}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            copy_permissions(target, draft)
            draft.write_bytes(text.encode() if isinstance(text, str) else text)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(path, error) from error


def write_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    write_text(path, for_excel(csv_text(frame)))


def for_excel(text: str) -> str:
    """Without a byte-order mark, Excel reads a CSV file in the system's code page."""
    return text if text.isascii() else f"\ufeff{text}"


def csv_text(frame: pd.DataFrame) -> str:
    """A table without its index. Text that a spreadsheet would run as a formula gets a leading '."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, np.array([_as_text(cell) for cell in safe.iloc[:, position]], object))
    return safe.to_csv(index=False, lineterminator="\n")


def copy_permissions(target: Path, draft: Path) -> None:
    """Create the draft empty, with the owner and permissions of the file that it is to replace, if any."""
    if target.is_file():
        draft.touch(0o600)
        if sys.platform != "win32":
            for owner in ((-1, target.stat().st_gid), (target.stat().st_uid, -1)):
                with suppress(OSError):  # only an administrator can give a file away
                    os.chown(draft, *owner)
        with suppress(OSError):  # some file systems have no permissions
            shutil.copystat(target, draft)


def write_error(path: str | PathLike[str], error: OSError) -> MixirtError:
    remedy = "If another program has it open, close it. Otherwise choose another place."
    return MixirtError(
        f"Cannot write {path}: {error.strerror or error}. "
        + (remedy if isinstance(error, PermissionError) else "Choose another place.")
    )


def _as_text(cell: object) -> object:
    if (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and not NUMBER.fullmatch(cell)
    ):
        return f"'{cell}"
    return cell
