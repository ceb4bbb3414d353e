"""What the HTML says."""

import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import pyplot

import mixirt as mx
from mixirt.report.page.references import REFERENCES


def _figure_texts(report):
    trees = map(ElementTree.fromstring, report.figures)
    return {element.text for tree in trees for element in tree.iter("{http://www.w3.org/2000/svg}text")}


def _shown(value, digits=2):
    return f"{value:z,.{digits}f}".replace("-", "−")


def test_an_analysis_opens_with_its_verdict_and_goes_on_in_order(analysis, reports):
    report = reports["analysis"]
    assert "<h1>One population, with a zero class</h1>" in report.html
    assert all(
        0 < report.text.find(part) < report.text.find("Model comparison")
        for part in analysis.verdict.paragraphs
    )
    order = "comparison trait curves parameters information estimates checks problems methods"
    assert report.sections == order.split()
    assert all(name in report.text for name in analysis.table["model"])


def test_the_tables_hold_the_results_own_numbers(analysis, posterior, reports):
    for result, report in ((analysis.best, reports["analysis"]), (posterior, reports["posterior"])):
        for item, rows in result.items.groupby("item"):
            cells = [
                f"{_shown(r.estimate)} {_shown(r.se)} {_shown(r.lower)} to {_shown(r.upper)}"
                for r in rows.itertuples()
            ]
            assert " ".join([item, *cells]) in report.text
        assert f"Zero class {result.zero_share:.1%}" in report.text
    assert f"RMSEA {analysis.best.check().overall.rmsea:.3f}" in reports["analysis"].text
    assert _shown(posterior.criteria["loo"], 1) in reports["posterior"].text


def test_methods_give_the_version_seed_and_command(reports):
    text = reports["analysis"].text
    assert f"Software mixirt {mx.__version__} Seed 1" in text
    assert "Command mixirt analyze 'a b.csv' --out DIR" in text
    assert "Command" not in reports["posterior"].text


@pytest.mark.parametrize("kind", ["analysis", "posterior", "long"])
def test_the_references_are_exactly_the_works_cited(reports, kind):
    prose, _, listed = reports[kind].text.rpartition("We analysed")[2].partition(" References ")
    cited = set(re.findall(r"[(;] ?([A-Z][^();]*, \d{4})\)", prose))
    assert len(cited) >= 4
    assert listed == " ".join(REFERENCES[citation] for citation in REFERENCES if citation in cited)
    assert cited <= set(REFERENCES)


def test_users_text_stays_text(awkward, reports):
    report, names = reports["awkward"], [*awkward.items["item"].unique()[1:6], "bell\\x07", "Group <b>$x"]
    for html in (report.html, awkward._repr_html_()):
        assert not any(markup in html for markup in ("<script", "<img src=x", "<b>$x", "<i>", "\x07"))
    assert all(name in report.text for name in [*names, "<script>alert(1)</script>", "</p><img src=x>"])
    assert {*names, "Group y$^$"} <= _figure_texts(report)


def test_the_bytes_do_not_depend_on_the_run_or_on_matplotlib_settings(answers, write):
    first = write(mx.fit("rasch", answers(200, 4), workers=1))
    with matplotlib.rc_context({"font.size": 20, "axes.facecolor": "red", "text.usetex": True}):
        second = write(mx.fit("rasch", answers(200, 4), workers=2))
        assert matplotlib.rcParams["font.size"] == 20
    assert first.html == second.html
    assert pyplot.get_fignums() == []


def test_saved_results_give_reports_without_answers(classes, posterior, write, tmp_path):
    for result in (classes, posterior):
        result.save(tmp_path / "saved.json")
        loaded = mx.load(tmp_path / "saved.json")
        report = write(loaded)
        assert "Checks need the answers" in report.text and "no observed points" in report.text
        assert _shown(result.items["upper"].iloc[-1]) in report.text
        assert ("profiles" in report.sections) == (result is classes)
        with pytest.raises(mx.MixirtError, match="needs the answers"):
            loaded.plot_sum_scores()


def test_a_problem_is_announced_at_the_top_and_marks_its_estimates(answers, write):
    frame = answers(300, 5)
    fit = mx.fit("2pl", frame.assign(twin=frame["q3"]), workers=1)
    text = write(fit).text
    assert "runaway slope" in text.partition("Likelihood and criteria")[0]
    assert all(problem.detail in text for problem in fit.problems)
    assert re.search(r"twin † [\d.]+ unreliable", text)


def test_variable_labels_and_the_design_reach_the_report_but_ids_and_folders_do_not(answers, write, tmp_path):
    import pyreadstat

    rows = np.arange(400)
    frame = answers(400, 5).assign(id=[f"person-{k}" for k in rows], w=1 + rows % 3, area=rows // 10)
    pyreadstat.write_sav(frame, tmp_path / "survey.sav", column_labels={"q2": "Trouble <sleeping>"})
    data = mx.read(tmp_path / "survey.sav", items="q1:q5", id="id", weight="w", psu="area")
    fit = mx.fit("2pl", data, workers=1)
    text = write(fit).text
    assert (
        "q2 Trouble <sleeping>" in text and "weight: w; PSU: area" in text and "39 degrees of freedom" in text
    )
    assert "survey.sav" in text and "person-" not in text and str(tmp_path) not in text

    before = data.paths[0].read_bytes()
    for path, message in ((data.paths[0], "read from"), (None, "path of the file")):
        with pytest.raises(mx.MixirtError, match=message):
            fit.report(path)
    assert data.paths[0].read_bytes() == before


def test_groups_that_share_every_item_are_not_said_to_have_been_compared(reports):
    text = reports["awkward"].text
    assert "gives every group the same item parameters" in text and "differs clearly" not in text
    assert len(re.findall(r"Table \d+\. Item parameters", text)) == 1


def test_notebooks_get_a_fragment_whose_styles_stay_inside(analysis, classes, posterior):
    expected = {analysis: "One population", classes: "Item parameters: Class 2", posterior: "Largest R-hat"}
    for result, words in expected.items():
        html = result._repr_html_()
        rules = html.partition("<style>")[2].partition("</style>")[0].strip().splitlines()
        assert words in html and "<html" not in html
        assert all(
            part.strip().startswith(".mixirt") for rule in rules for part in rule.split("{")[0].split(",")
        )


_FACTORS = {"body": "interest:appetite", "mind": "guilt:despair"}
_MODELS = {
    "mixed families": mx.Model({"interest:energy": "gpcm", "appetite:despair": "graded"}, trait="davidian:3"),
    "everything": mx.Model(
        "graded", classes=2, trait="mixture:2", own_shapes=True, zero_inflated=True, ceiling_inflated=True,
        trait_on="age", class_on="female", zero_on="region",
    ),
    "groups": mx.Model("pcm", groups="region", zero_inflated=True, trait="histogram"),
    "second factor": mx.Model("graded", specific={"body": ["sleep", "energy", "appetite"]}),
    "zero states": mx.Model("graded", factors=_FACTORS, zero_inflated="each", zero_on="female"),
    "exploratory": mx.Model("gpcm", factors=2),
    "nominal classes": mx.Model("nominal", classes=2),
    "crossed": mx.Model("rsm", classes=2, groups="female", factors=_FACTORS),
    "guessers": mx.Model("grsm", careless=True, speeded=True),
    "style": mx.Model("monotone", style=True),
    "sum-zero": mx.Model("pcm", classes=2, scale="sum-zero"),
    "raw": mx.Model("gpcm", classes=3, scale="raw"),
    "anchored": mx.Model(
        "graded", scale="anchored",
        fixed={"mood.discrimination": 2} | {f"mood.threshold_{k}": k for k in (1, 2, 3)}
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", [name if name == "everything" else pytest.param(name, marks=pytest.mark.slow) for name in _MODELS]
)
def test_every_kind_of_model_gets_a_whole_report(name, write):
    report = write(mx.fit(_MODELS[name], mx.example(), starts=1, workers=1))
    assert {"trait", "curves", "information", "estimates", "checks"} <= set(report.sections)
    assert ("parameters" in report.sections) == (name != "exploratory")
    assert not re.search(
        r"\b(nan|inf|None(?! of)|True|False)\b", report.text.partition("Data and settings")[0]
    )
    assert "nan" not in re.sub(r"base64,[^\"]+|[a-z]nan|nan[a-z]", "", report.html)


def test_a_workbook_of_given_parameters_claims_no_people_and_no_problem(tmp_path):
    mx.calibrated({"item": ["sad", "tired"], "a": [3.1, 1.8], "b": [0.2, -0.6]}).workbook(tmp_path / "t.xlsx")
    sheets = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(tmp_path / "t.xlsx")}
    assert sheets["The model"][1] == ("Model", "Parameters")
    assert sheets["Item parameters"][2:4] == [("sad", "3.10", "0.20"), ("tired", "1.80", "−0.60")]
    assert not any(words in str(sheets) for words in ("†", "standard error", "(SE)", "interval"))


def test_a_workbook_keeps_rows_columns_and_sheets_that_have_the_same_label(answers, tmp_path):
    labels = {"q1": "Sad", "q2": "Sad", "q3": "Tired", "q4": "Tired"}
    answers(200, 4).to_stata(tmp_path / "a.dta", write_index=False, variable_labels=labels)
    further = [pd.DataFrame([[k, 20 + k]], columns=["count", "count"]) for k in range(12)]
    for table in further:
        table.attrs["caption"] = "A caption that is too long for the name of a sheet"
    mx.fit("2pl", mx.read(tmp_path / "a.dta"), workers=1).workbook(tmp_path / "t.xlsx", also=further)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert [row[:2] for row in book["Item parameters"].values][2:6] == list(labels.items())
    sheets = [list(sheet.values)[1:] for sheet in book.worksheets[-12:]]
    assert sheets == [[("Count", "Count"), (k, 20 + k)] for k in range(12)]
    assert len(set(book.sheetnames)) == len(book.sheetnames) and max(map(len, book.sheetnames)) <= 31


@pytest.mark.parametrize("design", [{"psu": "area"}, {"psu": "area", "weight": "w"}])
def test_methods_speak_of_weights_only_if_there_are_any(answers, write, design):
    frame = answers(200, 4).assign(area=np.arange(200) // 10, w=1 + np.arange(200) % 3)
    text = write(mx.fit("rasch", mx.Responses(frame, "q1:q4", **design), workers=1)).text
    assert "design-based sandwich" in text and ("sampling weight" in text) == ("weight" in design)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"groups": "form", "shared": "sd"}, "groups of form shared all item parameters."),
        ({"groups": "form", "shared": ["sd", "q1:q2"]}, "groups of form shared q1:q2."),
        ({"classes": 2, "shared": "sd"}, "had its own item parameters."),
        ({"classes": 2, "groups": "form", "shared": "sd"}, "had their own class shares and means."),
    ],
)
def test_methods_tell_a_shared_sd_from_shared_items(answers, write, options, said):
    data = mx.Responses(answers(200, 4).assign(form=np.arange(200) % 2), "q1:q4")
    text = write(mx.fit(mx.Model("rasch", **options), data, starts=1, workers=1)).text
    assert said in text and "They were given the same latent SD." in text
