import json

import pandas as pd
import pytest
from posterior_cases import SHORT, STORED

import mixirt as mx
from mixirt.cli.app import run

FILE = str(STORED / "answers_rasch.csv")
COMMAND = ["sample", FILE, "--items", "q*", "--freq", "count"]
COMMAND += [f"--{name.replace('_', '-')}={value}" for name, value in SHORT.items()]
DATA = mx.read(FILE, items="q*", freq="count")


def test_it_writes_what_the_library_gives_and_the_saved_posterior_scores(tmp_path, capsys):
    model = ["--family", "rasch", "--classes", "2", "--priors", "sen2016"]
    assert run([*COMMAND, *model, "--check", "--json", "--out", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out)
    posterior = mx.sample(mx.Model("rasch", classes=2, priors="sen2016"), DATA, **SHORT)
    assert result["criteria"] == posterior.criteria
    assert (result["stopped"], result["converged"]) == ("fixed length", False)
    assert "few effective draws" in [problem["kind"] for problem in result["problems"]]
    files = {
        "report.html",
        "model.json",
        "items.csv",
        "classes.csv",
        "trait.csv",
        "factors.csv",
        "scores.csv",
        "check_pairs.csv",
        "check_sum_scores.csv",
        "tables.xlsx",
    }
    assert {path.name for path in tmp_path.glob("[!.]*")} == files
    assert pd.read_csv(tmp_path / "items.csv")["se"].to_numpy() == pytest.approx(
        posterior.items["se"], abs=1e-5
    )
    score = ["score", str(tmp_path / "model.json"), FILE]
    assert run([*score, "--out", str(tmp_path / "again.csv")]) == 0
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "scores.csv").read_text()
    assert run([*score, "--method", "wle"]) == 2


def test_the_table_takes_the_papers_priors(tmp_path, capsys):
    assert run([*COMMAND, "--table", "--family", "rasch,2pl", "--classes", "2", "--out", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert "Priors: sen2016" in text and "Classes chosen" in text
    expected = mx.sample_table(DATA, ["rasch", "2pl"], 2, **SHORT)["conditional_bic"]
    assert pd.read_csv(tmp_path / "criteria.csv")["conditional_bic"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--table", "--zero-inflated"], "--table takes only"),
        (["--table", "--check"], "--check is for one model"),
        (["--table", "--family", "rash"], "rasch"),
        (["--max-draws", "3"], "--max-draws must be"),
    ],
)
def test_a_refusal_names_the_option(options, message, capsys):
    assert run([*COMMAND, *options]) == 2
    assert message in capsys.readouterr().err
