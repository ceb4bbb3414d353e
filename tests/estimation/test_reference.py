"""Fits by independent programs, on real data."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mixirt as mx

FITS = Path(__file__).resolve().parents[3] / "shared" / "reference" / "fits.json"
ROWS = json.loads(FITS.read_text()) if FITS.exists() else [{"file": "absent"}]
FACTOR_ROWS = json.loads(FITS.with_name("factor_fits.json").read_text()) if FITS.exists() else ROWS
COSTLY = ("bfi.csv", "sat12_scored.csv", "phq_gad_two_waves.csv")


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


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id=row["file"], marks=[pytest.mark.slow] * (row["file"] in COSTLY))
        for row in FACTOR_ROWS
    ],
)
def test_reference_fit_with_factors_or_further_families(row, shared):
    frame = pd.read_csv(shared / "data" / row["file"])
    items = row.get("items") or list(frame.columns[: row["n_items"]])
    fit = mx.fit(mx.Model(**row["model"]), mx.Responses(frame, items, **row.get("data", {})))

    assert (fit.n_params, fit.converged) == (row["n_params"], True)
    assert fit.loglik > row["loglik"] - row["within"]
    assert row.get("at_least") or fit.loglik < row["loglik"] + row["within"]
    if "correlations" in row:
        assert fit.correlations["estimate"].abs().tolist() == pytest.approx(row["correlations"], abs=0.02)
    if row.get("correlations") == [1.0]:
        assert "correlation on its boundary" in [problem.kind for problem in fit.problems]
        assert fit.correlations["se"].isna().all()


@pytest.mark.parametrize(
    ("file", "n_items", "bic"),
    [
        ("verbal_aggression_ordinal", 24, 12_679.8),
        ("nhanes2017_phq9", 9, 54_164.1),
        pytest.param("nhanes2017_physical_function", 18, 40_161.3, marks=pytest.mark.slow),
        pytest.param("promis_anxiety", 29, 34_978.6, marks=pytest.mark.slow),
        pytest.param("promis_depression", 28, 32_235.9, marks=pytest.mark.slow),
    ],
)
def test_a_response_style_reaches_a_separate_program_s_bic(file, n_items, bic, shared):
    frame = pd.read_csv(shared / "data" / f"{file}.csv").iloc[:, :n_items]
    fit = mx.fit(mx.Model("graded", style=True), mx.Responses(frame, list(frame)))
    print(f"{file}: {fit.bic:.1f}")
    assert fit.converged
    assert fit.bic < bic + 10
