"""SPSS, Stata and SAS files. Codes stay codes, and declared missing values become empty cells."""

import re
from pathlib import Path

from mixirt.data.table import Source
from mixirt.errors import DataError

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}


def load_statistical(path: Path, encoding: str | None) -> Source:
    import pyreadstat

    reader = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        frame, about = reader(str(path), **{"encoding": encoding} if encoding else {})
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise DataError(
                f"Its text cannot be read ({error}). Name its `encoding`, such as cp1252."
            ) from None
        raise
    labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    return Source(frame, labels=labels, value_labels=about.variable_value_labels)
