"""Whatever is read or selected, the outcome is a result or a MixirtError."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mixirt.data import NO_ANSWER, Coding, Responses, read
from mixirt.errors import MixirtError

seeded = settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))

NAMES = ["q1", "q2", "q3", "Q1", "id", "item", "resp", "w", "a:b", "a,b", "*", "1", ""]
CELLS = [
    *[
        "0",
        "1",
        "0",
        "1",
        "2",
        "3",
        "9",
        "-1",
        "007",
        "1.0",
        "1,5",
        "1.234",
        "1e400",
        "inf",
        "-32768",
        "9" * 30,
    ],
    *[
        "",
        " ",
        "NA",
        ".",
        "yes",
        "no",
        "A",
        "Total",
        "٣",
        "²",
        "é",
        '"',
        '"a\nb"',
        "=1",
        "\0",
        "\x1a",
        "\ufeff",
    ],
]
cells = st.sampled_from(CELLS)
selectors = st.lists(st.sampled_from([*NAMES, ":", ",", "?", "[", "]", " ", "q", "\\"]), max_size=5).map(
    "".join
)
selections = selectors | st.lists(selectors, max_size=3)
column = st.sampled_from(NAMES)
KEYWORDS = {
    "items": selections,
    "reverse": selections,
    "long": selections,
    "categorical": selections,
    "replicates": selections,
    "missing": st.lists(cells, max_size=2),
    "codes": st.sampled_from(["0:3", "0,1", "5", ":", "", "3:0"]),
    "key": st.sampled_from(["011", "AB", "", "1,,0"]) | st.dictionaries(selectors, cells, max_size=2),
    "order": st.lists(cells, max_size=3)
    | st.dictionaries(selectors, st.lists(cells, max_size=3), max_size=2),
    **dict.fromkeys(["id", "freq", "weight", "strata", "psu", "subpopulation"], column),
}
FILE_KEYWORDS = {
    "header": st.integers(-1, 4),
    "names": selections,
    "decimal": st.sampled_from(".,;"),
    "encoding": st.sampled_from(["utf-8", "utf-16", "ascii", "no such"]),
}


def some_of(options):
    chosen = st.lists(st.sampled_from(list(options)), max_size=3)
    return chosen.flatmap(lambda names: st.fixed_dictionaries({name: options[name] for name in names}))


@st.composite
def grids(draw):
    names = draw(st.lists(column, min_size=1, max_size=5, unique=True))
    names = draw(
        st.sampled_from([names, ["q1", "q2", "q3"], ["id", "q1", "q2", "q3", "w"], ["id", "item", "resp"]])
    )
    rows = (
        np.random.default_rng(draw(st.integers(0, 99)))
        .choice(["0", "1"], (draw(st.integers(0, 9)), len(names)))
        .astype(object)
    )
    for number, row in enumerate(rows):
        row[np.equal(names, "id")] = str(number)
    for _ in range(draw(st.integers(0, 4)) if len(rows) else 0):  # spoil a cell, a row or a column
        place = [draw(st.integers(0, size - 1) | st.just(slice(None))) for size in rows.shape]
        rows[tuple(place)] = draw(cells | st.just(""))
    return [names, *rows.tolist()]


def assert_usable(data):
    assert data.values.shape == (len(data.frame), len(data.items))
    assert str(data)
    coding = Coding.learn(data, data.answered)
    assert coding.encode(data).shape == (len(data.frame), len(coding.items))


def try_to_read(path, **keywords):
    try:
        assert_usable(read(path, **keywords))
    except MixirtError as error:  # a slip of ours must not pass for a damaged file
        assert not isinstance(error.__cause__, IndexError | KeyError | TypeError | AttributeError), error


@seeded
@given(grids(), st.sampled_from(",;\t |"), st.lists(cells, max_size=3), some_of(KEYWORDS | FILE_KEYWORDS))
def test_any_text_table(tmp_path, grid, separator, title, keywords):
    path = tmp_path / "data.csv"
    path.write_text("\n".join(map(separator.join, [title, *grid])), "utf-8")
    try_to_read(path, **keywords)
    try_to_read(path, **{"items": "q*"} | keywords)


@seeded
@given(grids(), grids(), column)
def test_any_join(tmp_path, main, extra, id):
    for name, grid in (("main", main), ("extra", extra)):
        (tmp_path / name).write_text("\n".join(map(",".join, grid)), "utf-8")
    try_to_read(tmp_path / "main", items="q*", id=id, join=tmp_path / "extra")
    try_to_read(tmp_path / "main", key=tmp_path / "extra")


@seeded
@given(st.binary(max_size=60), st.sampled_from(["csv", "xlsx", "sav", "dta", "xpt", "sas7bdat", "parquet"]))
def test_any_bytes(tmp_path, content, suffix):
    (path := tmp_path / f"data.{suffix}").write_bytes(content)
    try_to_read(path)


@seeded
@given(grids(), some_of(KEYWORDS), st.booleans())
def test_any_table_in_memory(grid, keywords, as_numbers):
    frame = pd.DataFrame(grid[1:], columns=grid[0])
    with suppress(MixirtError):
        numbers = frame.apply(pd.to_numeric, errors="coerce")
        assert_usable(Responses(numbers if as_numbers else frame, **keywords))


@seeded
@given(selections)
def test_any_selector(selection):
    frame = pd.DataFrame(np.eye(len(NAMES), dtype=int), columns=NAMES)
    with suppress(MixirtError):
        items = Responses(frame, selection).items
        assert set(items) <= set(NAMES) and len(set(items)) == len(items)


@seeded
@given(
    st.lists(
        st.lists(st.sampled_from(["0", "1", "2", "NA"]), min_size=4, max_size=4), min_size=1, max_size=5
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read(tmp_path, rows, separator, quoting, encoding):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows([list("abcd"), *rows])
    (path := tmp_path / "data.csv").write_bytes(text.getvalue().encode(encoding))
    expected = [[NO_ANSWER if cell == "NA" else int(cell) for cell in row] for row in rows]
    assert read(path, "a:d").values.tolist() == expected


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("cell", [0, 3, np.nan, 0.5, np.inf, 2**16 + 1, NO_ANSWER])
def test_numbers_are_read_like_the_same_cells_as_objects(order, cell):
    table = np.random.default_rng(1).integers(3, size=(9000, 3)).astype(type(cell), order=order)
    table[-1, 1] = cell

    def outcome(cells):
        try:
            return Responses(cells, "item*", missing=2).values.tolist()
        except MixirtError as error:
            return str(error)

    assert outcome(table) == outcome(table.astype(object))
