"""Finding the table in a grid of cells: the header, what stands above it, and empty columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from mixirt.data.cells import meaning, shown
from mixirt.data.files.numerals import with_numbers
from mixirt.data.table import LINE, Source, match
from mixirt.errors import DataError

HEAD = 100  # lines in which the header is sought
Head = Mapping[int, Sequence[object]]  # rows by line number


@dataclass(frozen=True)
class Layout:
    """What is known about a text file or workbook. The rest is worked out from its cells."""

    id: str | None = None
    header: int | None = None
    names: tuple[str, ...] = ()
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    point_is_usual: bool = True  # false in a file with semicolons, where 1.234 may well be a thousand


def header_row(head: Head, layout: Layout) -> int:
    """The line of the column names, or 0 if there is none: the row above the data with most names."""
    rows = {line: [cell for cell in map(meaning, row) if cell is not None] for line, row in head.items()}
    if not any(rows.values()):
        raise DataError("The file is empty. Export it again.")
    if layout.header is not None:
        if layout.header and layout.header not in head:
            raise DataError(
                f"`header` is the number of the line that names the columns, not {layout.header!r}."
            )
        return layout.header
    half = max(map(len, rows.values())) / 2
    names = {}
    for line, cells in rows.items():
        numbers = [cell for cell in cells if isinstance(cell, float)]
        names[line] = len({cell for cell in cells if isinstance(cell, str)})
        if len(numbers) > 2 and numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1))):
            names[line] += len(numbers)  # items called 1, 2, 3…
        if len(numbers) > half:
            break
    best = max(names, key=names.__getitem__)
    if names[best] > half:
        return best
    wordy = [
        line for line, cells in rows.items() if len(cells) > half and names.get(line) and _is_text(cells)
    ]
    return wordy[0] if wordy and not all(map(_is_text, rows.values())) else 0  # names that repeat


def _is_text(cells: Sequence[object]) -> bool:
    return all(isinstance(cell, str) for cell in cells)


def assemble(head: Head, header: int, body: pd.DataFrame, layout: Layout) -> Source:
    """The table whose names are on line `header` and whose cells are `body`."""
    typed = [
        shown(cell) if isinstance(cell, float) else " ".join(str(cell).split())
        for cell in head.get(header, ())
    ]
    width = body.shape[1]
    if body.empty:
        return Source(body)
    kept = [
        c
        for c in range(width)
        if any(typed[c : c + 1]) or any(str(cell).strip() for cell in body.iloc[:, c].unique())
    ]
    if header and (any(typed[width:]) or kept[-1] >= len(typed)):
        raise DataError(
            f"Line {header} names {len(typed)} columns, but the rows below it have {width} cells. "
            "Name every column, and put quotes around a cell that holds the separator."
        )
    if layout.names and len(layout.names) != len(kept):
        raise DataError(f"`names` lists {len(layout.names)} columns, but the file has {len(kept)}.")
    notices = []
    if layout.names:
        names = list(layout.names)
    elif header:
        names = [typed[column] or f"unnamed{column + 1}" for column in kept]
    else:
        names = [f"item{number}" for number in range(1, len(kept) + 1)]
        notices.append(f"The file has no header, so its columns are called item1 to {names[-1]}.")
    if header > min(head):
        notices.append(f"The column names are on line {header}; what stands above it was skipped.")
    frame = body.iloc[:, kept].set_axis(names, axis="columns").rename_axis(LINE)
    as_typed = None if layout.id is None else match(layout.id, names)
    return Source(with_numbers(frame, as_typed, layout.decimal, layout.point_is_usual), notices=notices)
