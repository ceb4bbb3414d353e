"""Saved fits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kinds import data_for, fit_for, frame_of, textbook_joint

import mixirt as mx


def test_format_1_opens_whole():
    stored = Path(__file__).with_name("stored")
    fit, rows = mx.load(stored / "fit_format_1.json"), pd.read_csv(stored / "fit_format_1_scores.csv")
    scores = fit.score(rows)
    scores = scores.drop(columns="t_score")  # which release 0.1.0 lacked
    pd.testing.assert_frame_equal(scores, rows[list(scores)], atol=1e-4, check_dtype=False)
    assert fit.items["se"].notna().all()


class TestSavedFile:
    @pytest.fixture
    def path(self, tmp_path):
        fit_for("rasch").save(tmp_path / "model.json")
        return tmp_path / "model.json"

    def test_it_holds_nothing_of_any_person(self, path):
        assert '"0017"' not in path.read_text()
        mx.fit("rasch", pd.concat([frame_of("rasch")] * 4)).save(larger := path.with_name("larger.json"))
        assert larger.stat().st_size < 1.05 * path.stat().st_size

    @pytest.mark.parametrize(
        ("change", "message"),
        [({"version": 99}, "Upgrade"), ({"format": "x"}, "not a model"), ({"covariance": [1, 2]}, "damaged")],
    )
    def test_foreign_and_damaged_files_are_named(self, path, change, message):
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
        with pytest.raises(mx.MixirtError, match=message):
            mx.load(path)

    def test_an_edited_parameter_changes_the_table_and_the_scores_alike(self, path):
        content, frame = json.loads(path.read_text()), data_for("rasch").frame[:50]
        next(entry for entry in content["parameters"] if entry[0].startswith("item3"))[1] += 1.5
        path.write_text(json.dumps(content))
        edited, theta = mx.load(path), np.linspace(-11, 11, 441)
        change = (edited.items["estimate"] - fit_for("rasch").items["estimate"]).abs()
        assert change[change > 1e-9].tolist() == pytest.approx([1.5])
        joint = textbook_joint(edited, frame, theta)[0][:, 0]
        np.testing.assert_allclose(edited.score(frame)["theta"], joint @ theta / joint.sum(axis=1), atol=2e-3)

    def test_a_file_that_is_cut_short_is_named(self, path):
        path.write_text(path.read_text()[:-40])
        with pytest.raises(mx.MixirtError, match="cut short"):
            mx.load(path)


STORED = sorted(Path(__file__).with_name("stored").glob("*_tables.json"))
every_stored_fit = pytest.mark.parametrize("tables", STORED, ids=lambda path: path.stem)


def saved_beside(tables):
    return tables.with_name(tables.name.replace("_tables", ""))


@every_stored_fit
def test_a_stored_fit_gives_what_the_release_that_wrote_it_did(tables, tmp_path):
    expected = {
        name: pd.DataFrame(table["data"], columns=table["columns"]).fillna(np.nan)
        for name, table in json.loads(tables.read_text()).items()
    }
    rows = expected.pop("rows")
    mx.load(saved_beside(tables)).save(again := tmp_path / "again.json")
    for fit in map(mx.load, (saved_beside(tables), again)):
        found = {"density": fit.density(np.linspace(-3, 3, 7)), "score": fit.score(rows)}
        for name, table in expected.items():
            ours, theirs = found[name] if name in found else getattr(fit, name), table.select_dtypes("number")
            if name == "items":  # a second factor's loading now stands beside the first
                ours, theirs = (t.sort_values(["class", "item", "estimate"]) for t in (ours, table))
                theirs = theirs.select_dtypes("number")
            tolerance = 2e-3 if name == "score" else 1e-5
            np.testing.assert_allclose(ours[list(theirs)], theirs, atol=tolerance, rtol=1e-4, err_msg=name)


@every_stored_fit
def test_a_stored_fit_that_lacks_any_field_is_refused(tables, tmp_path):
    content = json.loads(saved_beside(tables).read_text())
    for field in content:
        (path := tmp_path / "model.json").write_text(
            json.dumps({k: v for k, v in content.items() if k != field})
        )
        with pytest.raises(mx.MixirtError, match=r"damaged|not a model|format version"):
            mx.load(path)
