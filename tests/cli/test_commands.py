"""Each command gives what the library gives."""

from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixirt as mx
from mixirt.cli.app import command

DATA = "people.csv --items interest:appetite"
ITEMS = ["interest", "mood", "sleep", "energy", "appetite"]


def assert_same(rows, table):
    shown = pd.DataFrame(rows)[table.columns].astype(dict.fromkeys(table.select_dtypes(float), float))
    pd.testing.assert_frame_equal(shown, table.reset_index(drop=True), check_dtype=False)


def test_the_main_job_prints_the_verdict_and_writes_its_files(mixirt, people):
    line = f"analyze {DATA} --id id --max-classes 2 --family graded --out results"
    printed = mixirt(line).words
    analysis = mx.analyze(mx.Responses(people, ITEMS, id="id"), max_classes=2, family="graded")
    assert " ".join(analysis.verdict.text.split()[:40]) in printed
    assert "400 rows; 400 people used" in printed and "appetite (5 in all) Codes: 0 to 3" in printed
    written = {path.name for path in Path("results").glob("[!.]*")}
    tables = ("items", "scores", "comparison", "classes", "trait", "factors")
    assert written == {"report.html", "tables.xlsx", "model.json", *(f"{name}.csv" for name in tables)}
    assert_same(pd.read_csv("results/scores.csv"), analysis.best.score())
    assert_same(pd.read_csv("results/items.csv"), analysis.best.items)
    assert_same(pd.read_csv("results/comparison.csv"), analysis.table[["model", "bic", "best"]])
    assert mx.load("results/model.json").loglik == analysis.best.loglik
    assert f"mixirt {line.replace('results', 'DIR')}" in Path("results/report.html").read_text("utf-8")


def test_analyze_takes_a_design_covariates_and_a_bootstrap(mixirt, people):
    people[ITEMS] = people[ITEMS].clip(upper=1)
    people[:200].to_csv("people.csv", index=False)
    options = (
        "--weight weight --workers 1 --zero-on female --family rasch --max-classes 2 --bootstrap-draws 19"
    )
    result = mixirt(f"analyze {DATA} {options} --json").json
    assert result["verdict"]["finding"] == "one population"
    assert result["data"]["design"] == {"weight": "weight"} and "design_aic" in result
    assert any(row["zero_share"] for row in result["comparison"])
    assert 0 < result["bootstrap"][0]["p_value"] <= 1


@pytest.mark.parametrize(
    ("options", "model", "keywords"),
    [
        ("", {}, {}),
        ("--trait mixture:2,free --zero-inflated", {"trait": "mixture:2,free", "zero_inflated": True}, {}),
        (
            "--classes 2 --shared discrimination --shared mood --class-on age",
            {"classes": 2, "shared": ["discrimination", "mood"], "class_on": "age"},
            {},
        ),
        (
            "--family 'interest:mood=pcm,sleep:appetite=gpcm' --fixed sleep.discrimination=1.5",
            {
                "family": {"interest:mood": "pcm", "sleep:appetite": "gpcm"},
                "fixed": {"sleep.discrimination": 1.5},
            },
            {},
        ),
        ("--priors discrimination=lognormal:0,0.2", {"priors": {"discrimination": "lognormal:0,0.2"}}, {}),
        (
            "--trait-on age,region --categorical region=south --weight weight --strata stratum --psu psu",
            {"trait_on": ["age", "region"]},
            {"categorical": {"region": "south"}, "weight": "weight", "strata": "stratum", "psu": "psu"},
        ),
        (
            "--subpopulation female --reverse mood --missing 3",
            {},
            {"subpopulation": "female", "reverse": "mood", "missing": 3},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
def test_options_are_the_librarys_keywords(mixirt, people, options, model, keywords):
    result = mixirt(f"fit {DATA} {options} --starts 2 --seed 5 --json").json
    data = mx.Responses(people, ITEMS, **keywords)
    fit = mx.fit(mx.Model(**{"family": "graded"} | model), data, starts=2, seed=5)
    assert (result["format"], result["version"]) == ("mixirt-result", 2)
    assert (result["loglik"], result["n"]) == (fit.loglik, fit.n)
    assert_same(result["items"], fit.items)


def test_every_keyword_is_an_option():
    def options(name):
        return {parameter.name for parameter in command(name).params}

    def keywords(*functions):
        names = {name for function in functions for name in signature(function).parameters}
        return names - {"frame", "path", "data", "keywords", "unknown", "more"}

    assert keywords(mx.read, mx.Responses, mx.analyze) <= options("analyze")
    assert keywords(mx.read, mx.Responses, mx.fit, mx.Model) <= options("fit")


def test_typed_options_override_a_model_file(mixirt):
    Path("model.toml").write_text('family = "gpcm"\nzero_inflated = true\n')
    model = mixirt(f"fit {DATA} --model model.toml --family pcm --json").json["model"]
    assert mx.Model.from_dict(model) == mx.Model("pcm", zero_inflated=True)


def test_a_problem_is_named_beside_the_estimate_that_it_spoils(mixirt, people, plain_report):
    people.assign(appetite=people.energy).to_csv("people.csv", index=False)
    outcome = mixirt(f"fit {DATA} --out results")
    assert "Problems" in outcome.words and "Problem" not in outcome.err
    problems = (
        pd.read_csv("results/items.csv").query("parameter == 'discrimination'").set_index("item").problem
    )
    assert problems["energy"] == "runaway slope" and pd.isna(problems["mood"])


@pytest.mark.filterwarnings("ignore::mixirt.FitWarning")
def test_questions_are_answered_in_text_json_and_files(mixirt, people, plain_report):
    asked = "--check --above 0,1 --by region --predictors age --outcomes days_off"
    result = mixirt(f"fit {DATA} --zero-inflated {asked} --json --out results").json
    fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.Responses(people, ITEMS))
    related = fit.three_step("age", "days_off")
    assert_same(result["prevalence"], fit.prevalence([0, 1], "region"))
    assert_same(result["three_step_effects"], related.effects)
    assert_same(pd.read_csv("results/three_step_means.csv"), related.means[["class", "estimate", "se"]])
    assert_same(pd.read_csv("results/check_score_table.csv"), fit.check().score_table)
    assert result["check"]["overall"]["rmsea"] == fit.check().overall.rmsea
    assert sorted(result["files"]) == sorted(map(str, Path("results").glob("[!.]*")))
    printed = mixirt(f"fit {DATA} --groups female --dif --anchors mood,sleep --above-score 5").words
    assert "differs between the groups" in printed and "above an expected sum score" in printed


def test_a_question_without_an_answer_loses_nothing_else(mixirt, plain_report):
    outcome = mixirt(f"fit {DATA} --outcomes days_off --above 1 --out results")
    assert outcome.status == 2 and "class" in outcome.err and "Log-likelihood" in outcome.out
    assert Path("results/prevalence.csv").exists() and not Path("results/three_step_means.csv").exists()


def test_score_reads_new_rows_as_the_fitted_ones_were(mixirt, people, plain_report):
    people.loc[3, "sleep"], people["mood"] = 9, 3 - people.mood
    people.to_csv("people.csv", index=False)
    people.iloc[:6, ::-1].to_csv("new.csv", index=False, sep=";")
    assert mixirt(f"fit {DATA} --id id --missing 9 --reverse mood --out results").status == 0
    outcome = mixirt("score results/model.json new.csv")
    Path("printed.csv").write_text(outcome.out)
    assert_same(pd.read_csv("printed.csv"), pd.read_csv("results/scores.csv")[:6])
    assert "6 rows" in outcome.err
    table = mixirt("score results/model.json new.csv --method wle --plausible-values 2 --json").json["table"]
    assert table[0]["theta"] == pytest.approx(mx.load("results/model.json").score(people, "wle").theta[0])
    assert table[0]["theta_1"] != table[0]["theta_2"]
    assert "did not reverse sleep" in mixirt("score results/model.json new.csv --reverse sleep").refusal


def test_simulate_from_a_saved_model_a_table_or_parameters(mixirt, plain_report):
    assert mixirt(f"fit {DATA} --out results").status == 0
    Path("params.toml").write_text('difficulty = [-1, 0, 1]\n[model]\nfamily = "rasch"\n')
    saved = mixirt("simulate results/model.json -n 50 --seed 3 --truth --json").json["table"]
    drawn = mx.load("results/model.json").simulate(50, seed=3)
    assert_same(saved, drawn.frame[ITEMS].assign(true_theta=drawn.truth.theta))
    assert mixirt("simulate results/items.csv --family graded -n 50 --json").json["items"] == ITEMS
    assert mixirt("simulate params.toml -n 4000 --out drawn.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("drawn.csv").mean(), [0.697, 0.5, 0.303], atol=0.025)


def test_the_ramsay_search_and_the_screen(mixirt, people, plain_report):
    people[ITEMS].clip(upper=1).to_csv("binary.csv", index=False)
    assert mixirt("ramsay binary.csv --family rasch --out curves").status == 0
    curves = pd.read_csv("curves/comparison.csv")
    assert len(curves) == 25 and {"bic", "skewness", "kurtosis"} <= set(curves)
    assert mixirt("dimensionality binary.csv --out screen").status == 0
    screen = mx.dimensionality(mx.read("binary.csv"))
    np.testing.assert_allclose(pd.read_csv("screen/eigenvalues.csv").eigenvalue, screen.eigenvalues)


def test_the_example_says_that_it_is_simulated_even_from_a_file(mixirt):
    assert "Simulated data" in mixirt("example classes --out pupils.csv").words
    assert "Simulated data" in mixirt("fit pupils.csv --items q1:q20").words


def test_the_number_of_workers_changes_nothing(mixirt):
    one, two = (mixirt(f"fit {DATA} --classes 2 --starts 4 --workers {n} --json").json for n in (1, 2))
    assert one | {"command": ""} == two | {"command": ""}
