"""An Excel workbook with a sheet for each table."""

import io
import re
import zipfile
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from mixirt.report.page.blocks import Table
from mixirt.report.text import printable

_NUMBER = re.compile(r"(−?[\d,]+)(\.\d+)?(%?)")
_WIDEST = 60
_NO_DATE = 1980, 1, 1, 0, 0, 0  # so that the same tables give the same bytes


def workbook(tables: Iterable[Table]) -> bytes:
    book, rule = Workbook(), Side("thin")
    del book["Sheet"]
    for table in tables:
        # A sheet's name has at most 31 characters, and none of these; a repeated one gets a number.
        sheet = book.create_sheet(
            re.sub(r"[][:*?/\\']", "", re.split(" from | above ", printable(table.caption))[0])[:29]
        )
        _write(sheet.cell(1, 1), table.caption, True).font = Font(bold=True)
        for k, cells in enumerate(zip(table.head, *table.rows, strict=True)):
            for row, value in enumerate(cells):
                cell = _write(sheet.cell(row + 2, k + 1), str(value), k in table.words or not row)
                cell.alignment = Alignment("left" if k in table.words else "right", "top", wrap_text=True)
                ruled = {"top": not row, "bottom": row in (0, len(table.rows))}
                cell.border = Border(**{side: rule for side, has in ruled.items() if has})
            width = max(len(str(value)) for value in cells) + 3
            sheet.column_dimensions[get_column_letter(k + 1)].width = min(width, _WIDEST)
        if table.note:
            _write(sheet.cell(len(table.rows) + 4, 1), f"Note. {table.note}", True)
        sheet.freeze_panes = "A3"
    book.properties.creator = "mixirt"
    book.properties.created = book.properties.modified = datetime(*_NO_DATE)
    dated, file = io.BytesIO(), io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(dated, "w")).save()
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name, _NO_DATE), source.read(name), zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _write(cell: Any, text: str, is_words: bool) -> Any:
    """A lone number is stored as one. Everything else is text, even if it looks like a formula."""
    if not is_words and (found := _NUMBER.fullmatch(text)):
        whole, decimals, percent = found.groups("")
        cell.value = float(whole.replace("−", "-").replace(",", "") + decimals + "e-2" * bool(percent))
        cell.number_format = "#,##0" + re.sub(r"\d", "0", decimals) + percent
    elif text:
        cell.value = printable(text)
        cell.data_type, cell.number_format, cell.quotePrefix = "s", "@", text[0] in "=+-@"
    return cell
