"""Saved fits."""

import json
from pathlib import Path

import pandas as pd
import pytest
from kinds import fit_for, frame_of

import mixirt as mx


def test_format_1_opens_whole():
    stored = Path(__file__).with_name("stored")
    fit, rows = mx.load(stored / "fit_format_1.json"), pd.read_csv(stored / "fit_format_1_scores.csv")
    scores = fit.score(rows)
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
