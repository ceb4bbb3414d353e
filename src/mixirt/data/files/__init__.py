"""From a file of any supported kind to a table."""

import glob
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mixirt.data.files.delimited import load_delimited
from mixirt.data.files.excel import load_excel
from mixirt.data.files.layout import FileLayout
from mixirt.data.files.statistical import READERS, load_statistical
from mixirt.data.table import Source
from mixirt.errors import DataError, MixirtError, suggestion

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
UNSUPPORTED = (".rds", ".rda", ".rdata", ".json", ".zip", ".gz", ".pdf", ".docx")


def load(path: Path, layout: FileLayout) -> Source:
    if os.path.isdir(path):  # noqa: PTH112, which raises for a name that is too long
        raise DataError(f"{path} is a folder. Name the file of data in it.")
    if not os.path.exists(path):  # noqa: PTH110
        neighbours = glob.glob("*.*", root_dir=path.parent)  # noqa: PTH207
        hint = suggestion(path.name, neighbours) if neighbours else "Check the path."
        raise DataError(f"There is no file {path}. {hint}")
    try:
        source = _load_by_suffix(path, layout)
    except MixirtError as error:
        raise DataError(f"{path.name}: {error}") from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(
            f"Cannot read {path} as a {path.suffix or 'text'} file ({error}). "
            "Check that it is whole and that its extension is right."
        ) from error
    if source.frame.empty:
        raise DataError(f"{path.name} holds no rows of data. Export it again.")
    return replace(source, paths=(path.resolve(),))


def _load_parquet(path: Path) -> Source:
    """The levels of a stored index become columns, unless they are unnamed row numbers or repeat a column."""
    frame = pd.read_parquet(path)
    levels = {
        str(level.name or f"unnamed{number + 1}"): level
        for number, level in enumerate(map(frame.index.get_level_values, range(frame.index.nlevels)))
        if level.name not in frame.columns and (level.name or level.dtype.kind != "i")
    }
    index = pd.DataFrame(levels, index=range(len(frame)))
    return Source(pd.concat([index, frame.reset_index(drop=True)], axis="columns"), row_names=tuple(levels))


def _load_by_suffix(path: Path, layout: FileLayout) -> Source:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise DataError("Save the data as CSV, Excel, SPSS, Stata, SAS or Parquet; this kind is not read.")
    if layout.sheet is not None and suffix not in WORKBOOKS:
        raise DataError("Only a workbook has sheets. Leave out `sheet`.")
    if (layout.header is not None or layout.names) and suffix in (*READERS, *PARQUET):
        raise DataError("This kind of file names its own columns. Leave out `header` and `names`.")
    if suffix in READERS:
        return load_statistical(path, layout.encoding)
    if suffix in WORKBOOKS:
        return load_excel(path, layout)
    if suffix in PARQUET:
        return _load_parquet(path)
    return load_delimited(path, layout)
