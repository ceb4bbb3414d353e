"""SPSS, Stata and SAS files. Codes stay codes, and declared missing values become empty cells."""

from pathlib import Path

from mixirt.data.table import Source

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}


def load_statistical(path: Path) -> Source:
    import pyreadstat

    frame, about = getattr(pyreadstat, READERS[path.suffix.lower()])(str(path))
    labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    return Source(frame, labels=labels, value_labels=about.variable_value_labels)
