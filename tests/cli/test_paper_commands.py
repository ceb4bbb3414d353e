"""compare, lrt, wald and invariance, and what reaches the report and the workbook."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from visits import answers, traits

import mixirt as mx
from mixirt.report import check_text

DATA = "people.csv --items interest:appetite --workers 1"


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def test_compare_gives_wall_et_als_three_models_in_words(mixirt, people, plain_report):
    result = mixirt(f"compare {DATA} --outcomes age --json --out out").json
    normal = mx.Model("graded")
    models = [
        normal,
        normal.replace(zero_inflated=True),
        normal.replace(zero_inflated=True, trait="mixture:2"),
    ]
    table = mx.compare(models, mx.Responses(people, "interest:appetite"), workers=1)
    assert [row["bic"] for row in result["comparison"]] == pytest.approx(table["bic"].tolist())
    assert result["bic"] == pytest.approx(table["bic"][0])
    assert "Outcomes by class" in sheets("out/tables.xlsx")
    rows = {row[0]: row for row in sheets("out/tables.xlsx")["Model comparison"]}
    row = rows["Graded response model with a zero class"]
    assert row[rows["Model"].index("BIC")] == round(table.set_index("model")["bic"]["graded, zero class"], 1)


def test_vary_crosses_options_and_drops_what_a_model_lacks(mixirt):
    line = f"compare {DATA} --family pcm --vary zero-inflated=no,yes --vary trait=normal,ramsay:2,3"
    rows = mixirt(f"{line} --zero-on age --json").json["comparison"]
    assert sorted(row["n_params"] for row in rows) == [16, 17, 18, 19]
    assert "both given and varied" in mixirt(f"compare {DATA} --classes 2 --vary classes=1,2").refusal


def test_an_option_that_is_varied_twice_takes_all_its_values(mixirt):
    rows = mixirt(f"compare {DATA} --vary family=pcm --vary family=graded --json").json["comparison"]
    assert sorted(row["model"] for row in rows) == ["graded", "pcm"]


def test_a_recipe_reverses_the_same_items_among_fewer(mixirt, people):
    turned = people.assign(mood=3 - people["mood"], appetite=3 - people["appetite"])
    turned.to_csv("turned.csv", index=False)
    mx.fit("graded", mx.Responses(turned, "interest:appetite", reverse="mood,appetite")).save("model.json")
    mixirt("fit turned.csv --recipe model.json --items interest:energy --out fewer")
    plain = mx.fit("graded", mx.Responses(people, "interest:energy")).items["estimate"]
    assert mx.load("fewer/model.json").items["estimate"].tolist() == pytest.approx(plain.tolist(), abs=1e-3)


def test_a_posteriors_workbook_speaks_of_no_standard_error(people, tmp_path):
    data = mx.Responses(people[:300], "interest:energy")
    posterior = mx.sample(mx.Model("pcm", zero_inflated=True), data, chains=2, draws=300, workers=1)
    posterior.workbook(tmp_path / "t.xlsx")
    text = str(sheets(tmp_path / "t.xlsx"))
    assert all(
        words in text for words in ("Posterior mean (SD)", "Share (posterior SD)", "R-hat", "Bulk ESS")
    )
    assert "standard error" not in text and "(SE)" not in text


def test_lrt_and_wald_are_those_of_python(mixirt, people):
    data = mx.Responses(people, "interest:appetite")
    small, large = (mx.fit(mx.Model("graded", trait_on=on), data) for on in ((), ["age", "region"]))
    small.save("small.json")
    large.save("large.json")
    for models in ("--vary trait-on=none,age+region", "large.json small.json"):
        (row,) = mixirt(f"lrt {DATA} {models} --json").json["lrt"]
        assert (row["df"], row["p_value"]) == (4, pytest.approx(mx.lrt(small, large).p_value, rel=1e-3))
    rows = mixirt(f"wald {DATA} --trait-on age,region --json").json["wald"]
    assert [row["statistic"] for row in rows] == pytest.approx(
        [large.wald(c).statistic for c in ("age", "region")]
    )
    (row,) = mixirt(f"wald {DATA} --test '*.discrimination' --equal --json").json["wald"]
    slopes = small.items.query("parameter == 'discrimination'")
    assert row["statistic"] == pytest.approx(small.wald(slopes, equal=True).statistic)


def test_the_methods_of_lrt(mixirt):
    line = "lrt people.csv --items interest:energy --family pcm --starts 4 --vary classes=1,2 --method"
    assert "Adjusted (Lo-Mendell-Rubin)" in mixirt(f"{line} lmr").words
    assert "Use --method bootstrap" in mixirt(f"{line} chi-square").refusal
    assert "two different models" in mixirt(f"lrt {DATA}").refusal


def test_all_that_was_asked_for_is_in_the_report_and_the_workbook(mixirt, people):
    people["region"] = people["region"].replace({"east": "=1+1", "west": "@home"})
    people.rename(columns={"mood": "=SUM(A1)"}).to_csv("people.csv", index=False)
    asked = "--above-score 5 --by region --standardize female --dif"
    result = mixirt(
        f"fit {DATA} --groups female --zero-inflated --trait-on age {asked} --json --out out"
    ).json
    book, page = sheets("out/tables.xlsx"), Path("out/report.html").read_text("utf-8")
    for caption in ("Prevalence", "Differential item functioning", "Covariate effects"):
        assert caption in book and caption in page
    assert "standardised by female" in page and Path("out/effects.csv").exists()
    overall = result["prevalence"][0]
    assert book["Prevalence"][2][3] == f"{overall['estimate']:.1%} ({overall['se']:.1%})"
    slope = result["items"][0]
    assert book["Item parameters"][2][:2] == ("interest", f"{slope['estimate']:.2f} ({slope['se']:.2f})")
    cells = [cell for sheet in openpyxl.load_workbook("out/tables.xlsx") for row in sheet for cell in row]
    assert {"=1+1", "@home", "=SUM(A1)"} <= {cell.value for cell in cells}
    assert all(cell.data_type != "f" for cell in cells)


def test_a_workbook_is_reproducible_and_replaces_only_its_own(people, tmp_path):
    fit, path = mx.fit("graded", mx.Responses(people, "interest:appetite")), tmp_path / "t.xlsx"
    fit.workbook(path)
    first = path.read_bytes()
    fit.workbook(path, also=fit.wald(fit.items[:1]))
    assert "Wald tests" in sheets(path)
    fit.workbook(path)
    assert path.read_bytes() == first
    openpyxl.Workbook().save(path)
    with pytest.raises(mx.MixirtError, match="did not write"):
        fit.workbook(path)


def test_invariance_and_change_from_a_row_for_each_visit(mixirt, plain_report):
    rng = np.random.default_rng(1)
    wide = answers(traits(300, rng)[0], rng, 5, shifts=[0, 1.2, 0, 0, 0]).reset_index(names="id")
    long = pd.wide_to_long(wide, [f"q{j}" for j in range(1, 6)], "id", "visit", sep="_", suffix=r"t\d")
    long[:-40].to_csv("long.csv")
    line = "long.csv --long id,visit --items 'q*' --occasions 'a=*_t1' --occasions 'b=*_t2' --workers 1"
    shared = mixirt(f"invariance {line} --out out").words.partition("and --shared ")[2].split()[0]
    table = pd.read_csv("out/invariance.csv").set_index("model")
    assert pd.read_csv("out/invariance_freed.csv")["item"].tolist() == ["q2_t1"]
    result = mixirt(f"fit {line} --shared {shared} --starts 1 --change b,a --json").json
    assert result["loglik"] == pytest.approx(table["loglik"]["partial"], abs=0.02)
    assert result["change"][0]["estimate"] == pytest.approx(
        -pd.read_csv("out/change.csv")["estimate"][0], abs=0.01
    )
    assert pd.read_csv("out/change_persons.csv")["reliable"].count() == 260
    assert {"Measurement invariance", "Items freed", "Change"} <= sheets("out/tables.xlsx").keys()


def test_a_skip_rule_is_shown(mixirt, people):
    people.loc[people["interest"] + people["mood"] == 0, ["energy", "appetite"]] = 0
    people.to_csv("people.csv", index=False)
    words = mixirt(f"fit {DATA} --asked-if energy,appetite=interest,mood").words
    rule = "energy and appetite only if interest or mood is above its lowest answer"
    assert f"Asked: {rule}" in words and f"Skip rule: {rule}" in words


def test_tables_by_group_cannot_be_misread(mixirt):
    line = (
        "fit people.csv --items interest:appetite --zero-inflated --groups female --above-score 5 --by female"
    )
    words = mixirt(f"{line} --out out").words
    overall = pd.read_csv("out/prevalence.csv").iloc[0]
    assert f"overall 400 5 {overall.estimate:.1%} ({overall.se:.1%})" in words
    assert "p (any difference)" in words and "trend" not in words
    note = "share leaves out its members in the zero class"
    assert note in str(sheets("out/tables.xlsx")["Class shares"])
    assert note in Path("out/report.html").read_text("utf-8")


def test_a_testlets_column_is_not_numbered_as_a_factor(mixirt):
    line = "fit people.csv --items interest:appetite --specific a=interest,mood --specific b=sleep,energy"
    words = mixirt(f"{line} --check").words
    assert "discrimination (its other factor)" in words
    assert "e-" not in words.split("Reliability")[1].split("Notes")[0]


def test_the_findings_on_one_misfitting_item_are_in_the_singular():
    items = pd.DataFrame(
        {"item": ["a", "b"], "p": [0.001, 0.5], "p_holm": [0.002, 0.5], "rmsd": [0.03, 0.04]}
    )
    assert check_text._items(SimpleNamespace(items=items)).endswith("1 of 2 items: a. Its RMSD is 0.030.")
