"""Fits by independent programs, on real data."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mixirt as mx

FITS = Path(__file__).resolve().parents[3] / "shared" / "reference" / "fits.json"
ROWS = json.loads(FITS.read_text()) if FITS.exists() else [{"file": "absent"}]


def close(expected):
    return pytest.approx(expected, abs=0.02, rel=0.02)


@pytest.mark.parametrize("priors", ["default", "none"])
@pytest.mark.parametrize("row", ROWS, ids=[row["file"] for row in ROWS])
def test_reference_fit(row, priors, shared):
    frame = pd.read_csv(shared / "data" / row["file"])
    data = mx.Responses(frame, list(frame.columns[: row["n_items"]]), **row["data"])
    fit = mx.fit(mx.Model(**row["model"], priors=priors), data)

    assert (fit.n, fit.n_params, fit.converged) == (row["n"], row["n_params"], True)
    assert fit.loglik > row["loglik"] - 0.05
    assert row.get("at_least") or fit.loglik < row["loglik"] + 0.05
    items, effects = dict(list(fit.items.groupby("parameter"))), fit.effects.set_index("term")
    for name in row.keys() & {"discrimination", "difficulty"}:
        assert items[name]["estimate"].tolist() == close(row[name])
    for name, on in (("zero_logit", "zero"), ("trait_slopes", "trait")):
        assert effects.loc[effects["on"] == on, "estimate"].to_dict() == close(row.get(name, {}))
    if "zero_share" in row:
        assert fit.zero_share == close(row["zero_share"])
    if "discrimination_se" in row:
        assert items["discrimination"]["se"].tolist() == pytest.approx(row["discrimination_se"], rel=0.03)
    assert fit.effective_params == pytest.approx(row.get("effective_params", row["n_params"]), rel=0.03)


def test_davidian_curve_reaches_r_mirt(shared):
    fit = mx.fit(mx.Model("2pl", trait="davidian:4"), mx.read(shared / "data" / "sim_skewed.csv"))
    assert fit.n_params == 60
    assert fit.loglik >= -32243.63 - 0.5
