"""Settings files, and outputs that are checked before the work and written whole after it."""

import json
import os
import re
import tempfile
import tomllib
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from mixirt.cli.running import current
from mixirt.errors import DataNotice, MixirtError, listing

if TYPE_CHECKING:
    import pandas as pd

Content: TypeAlias = "pd.DataFrame | Callable[[Path], object]"  # a table, or a function that writes to a path
_OCCASIONAL = re.compile(r"(comparison|prevalence|dif|check_\w+|three_step_\w+)\.csv")


def read_settings(path: Path) -> dict[str, Any]:
    """A table of names and values, in JSON or TOML."""
    try:
        text = path.read_text("utf-8-sig")
        settings = (
            json.loads(text) if path.suffix == ".json" or text.lstrip()[:1] == "{" else tomllib.loads(text)
        )
    except OSError as error:
        raise MixirtError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError) as error:
        raise MixirtError(f"{path} is not valid JSON or TOML: {error}") from None
    if not isinstance(settings, dict):
        raise MixirtError(f"{path} must hold names with their values, not a list.")
    return settings


class Outputs:
    """Make one after reading the inputs and before the long work. Without a folder it writes nothing."""

    def __init__(self, folder: Path | None, names: Iterable[str]) -> None:
        self.folder = folder
        self.paths = [folder / name for name in names] if folder else []
        try:
            for path in self.paths:
                _check(path)
        except OSError as error:
            raise self._refusal(error) from None

    @classmethod
    def of_table(cls, out: Path | None, name: str) -> "Outputs":
        """`out` is a CSV file, or a folder for one called `name`."""
        if out is None or os.path.isdir(out) or not out.suffix:  # noqa: PTH112, which raises for a long name
            return cls(out, [name])
        if out.suffix.lower() != ".csv":
            raise MixirtError(f"The output is CSV, so --out cannot be {out}. Try {out.with_suffix('.csv')}.")
        return cls(out.parent, [out.name])

    def write(self, contents: Mapping[str, Content]) -> list[Path]:
        """No file appears until all are ready."""
        from mixirt.api.session import progress
        from mixirt.data import write_csv

        if self.folder is None:
            return []
        paths = [path for path in self.paths if path.name in contents]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (
                tempfile.TemporaryDirectory(prefix=".mixirt-", dir=self.folder) as drafts,
                progress() as show,
            ):
                for path in paths:
                    show(f"Writing {path.name}")
                    content, draft = contents[path.name], Path(drafts, path.name)
                    if callable(content):
                        content(draft)
                    else:
                        write_csv(content, draft)
                for path in paths:
                    Path(drafts, path.name).replace(path)
        except OSError as error:
            raise self._refusal(error) from None
        if "model.json" in contents:
            _note_leftovers(self.folder, contents)
        return paths

    def _refusal(self, error: OSError) -> MixirtError:
        return MixirtError(f"Cannot write in {self.folder}: {error.strerror or error}. Choose another --out.")


def _note_leftovers(folder: Path, written: Collection[str]) -> None:
    """They would pass for this model's. They are the user's files, so they stay."""
    found = sorted(path.name for path in folder.iterdir() if _OCCASIONAL.fullmatch(path.name))
    if earlier := [name for name in found if name not in written]:
        message = f"{folder} also holds {listing(earlier)}, from an earlier run and not of this model."
        warnings.warn(message, DataNotice, stacklevel=1)


def _check(path: Path) -> None:
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in current().inputs):
            raise MixirtError(f"The output {path} would overwrite an input. Choose another --out.")
        if not path.is_file():
            raise MixirtError(f"Cannot write {path}: it is not a file. Choose another --out.")
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if nearest.is_file():
        raise MixirtError(f"{nearest.name} is a file, so nothing can be written in it. Give --out a folder.")
    if path.parent.suffix.lower() in (".html", ".csv", ".json") and not path.parent.exists():
        raise MixirtError(f"--out names a folder for several files. Try --out {path.parent.with_suffix('')}.")
    tempfile.TemporaryFile(dir=nearest).close()
