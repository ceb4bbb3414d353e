"""What `simulate` writes is from the whole model, and `score` reads it back."""

import numpy as np
import pandas as pd
import pytest

import mixirt as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")


@pytest.fixture
def answers(people):
    return people.loc[:, "interest":"appetite"].dropna().astype(int)


@pytest.mark.parametrize(
    ("family", "typed", "keywords"),
    [
        ("graded", ["never", "rarely", "often", "always"], {"order": "never,rarely,often,always"}),
        ("graded", ["-", "+", "++", "+++"], {"order": "-,+,++,+++"}),
        ("graded", [3, 1, 2, 0], {"order": "3,1,2,0"}),
        ("nominal", "ABCD", {}),
        ("2pl", "ABBB", {"key": "BBBBB"}),
        ("2pl", [1, 3, 3, 3], {"key": "33333"}),
        ("2pl", [1, 0, 0, 0], {"key": "00000"}),
    ],
)
def test_a_model_scores_its_own_simulated_file(mixirt, answers, family, typed, keywords):
    fit = mx.fit(family, mx.Responses(answers.map(typed.__getitem__), **keywords))
    fit.save("model.json")
    assert mixirt("simulate model.json --n 1000 --truth --out new.csv").status == 0
    scores = pd.DataFrame(mixirt("score model.json new.csv --json").json["table"])
    np.testing.assert_allclose(scores["theta"], fit.score(fit.simulate(1000))["theta"], atol=1e-6)
    assert scores["t_score"].mean() == pytest.approx(50, abs=1)
    assert scores["theta"].corr(pd.read_csv("new.csv")["true_theta"]) > 0.7


def test_a_fits_table_gives_its_family_sd_codes_and_reversals(mixirt, answers, plain_report):
    (answers.assign(mood=3 - answers["mood"]) + 1).to_csv("coded.csv", index=False)
    assert mixirt("fit coded.csv --family rsm --reverse mood --out fit").status == 0
    saved, *tables = (
        pd.DataFrame(mixirt(f"simulate fit/{source} --n 20000 --truth --json").json["table"])
        for source in ("model.json", "items.csv", "items.csv --family rsm")
    )
    for table in tables:
        np.testing.assert_allclose(table.agg(["mean", "std"]), saved.agg(["mean", "std"]), atol=0.05)


def test_a_bare_table_takes_its_model_from_the_options(mixirt):
    rows = [(c, item, "difficulty", c - 1.5) for c in (1, 2) for item in "pq"]
    pd.DataFrame(rows, columns=["class", "item", "parameter", "estimate"]).to_csv("items.csv", index=False)
    table = mixirt("simulate items.csv --family rasch --classes 2 --n 100 --truth --json").json["table"]
    assert {row["true_class"] for row in table} == {1, 2}
