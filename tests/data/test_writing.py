import pandas as pd
import pytest

from mixirt.data import write_csv, write_text
from mixirt.errors import MixirtError


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=id": ["007", "=1+1", "@x", "-3", None], "theta": [-1.5, 0, 1, 2, 3]})
    write_csv(
        frame.assign(kind=pd.Categorical(["+a"] * 5), n=pd.array([1] * 4 + [None], object)),
        tmp_path / "new" / "out.csv",
    )
    assert (tmp_path / "new" / "out.csv").read_text().splitlines() == [
        "'=id,theta,kind,n",
        "007,-1.5,'+a,1",
        "'=1+1,0.0,'+a,1",
        "'@x,1.0,'+a,1",
        "-3,2.0,'+a,1",
        ",3.0,'+a,",
    ]
    assert frame.iloc[1, 0] == "=1+1"


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(MixirtError, match="Cannot write"):
        write_text(tmp_path / "folder", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


def test_a_table_with_accents_tells_excel_its_encoding(tmp_path):
    write_csv(frame := pd.DataFrame({"id": ["Niño"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == "id\nNiño\n".encode("utf-8-sig")
    assert pd.read_csv(tmp_path / "out.csv").equals(frame)
