"""A refusal is one message, exit status 2, and no harm done."""

import os
import re
import shlex
from pathlib import Path

import pytest

import mixirt as mx

FIT = "fit people.csv --items interest:appetite"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyse people.csv", "Did you mean 'analyze'"),
        ("analyze", "Missing argument 'FILE'"),
        ("analyze peple.csv", "Did you mean 'people.csv'"),
        ("analyze .", "is a folder"),
        ("analyze people.csv", '--items "interest:appetite"'),
        ("analyze people.csv --items interest mood", "Separate a list by commas"),
        ("analyze people.csv --items mod,sleep", "Did you mean 'mood'"),
        ("analyze people.csv --items interest:appetite --max-classes 0", "--max-classes must"),
        (f"{FIT} --weights weight", "Did you mean '--weight'"),
        (f"{FIT} --classes two", "--classes"),
        (f"{FIT} --family gradd", "Did you mean 'graded'"),
        (f"{FIT} --family 2pl", "interest"),
        (f"{FIT} --trait mixture", "mixture:"),
        (f"{FIT} --fixed guessing", "--fixed takes NAME=NUMBER"),
        (f"{FIT} --zero-on age", "--zero-inflated"),
        (f"{FIT} --join people.csv", "name it in --id"),
        (f"{FIT} --model people.csv", "not valid JSON or TOML"),
        (f"{FIT} --encoding nonesuch", "--encoding"),
        (f"{FIT} --by region", "needs --above"),
        (f"{FIT} --above high", "--above needs a number"),
        (f"{FIT} --outcomes day_off", "Did you mean 'days_off'"),
        (f"{FIT} --dif", "--groups"),
        (f"{FIT} --out people.csv", "people.csv is a file"),
        (f"{FIT} --out people.csv/results", "people.csv is a file"),
        (f"{FIT} --out report.html", "Try --out report."),
        (f"fit {'long' * 100}.csv", "There is no file"),
        ("score people.csv people.csv", "not a model saved by mixirt"),
        ("example --out simulated.xlsx", "Try simulated.csv"),
    ],
)
def test_the_message_names_the_cause(mixirt, line, message):
    assert message in mixirt(line).refusal
    assert os.listdir() == ["people.csv"]  # noqa: PTH208


def test_a_remedy_can_be_pasted(mixirt, people):
    people.loc[5, "mood"], people.loc[8, "sleep"] = 7, -9
    people.to_csv("people.csv", index=False)
    items = re.search(r'--items ".*"', mixirt("fit people.csv").refusal)[0]
    refusal = mixirt(f"fit people.csv {items}").refusal
    assert "'mood' has the code 7 in row 6 (line 7)" in refusal
    missing = re.search(r"--missing \S+\d", refusal)[0]
    assert "Codes: 0 to 3; no answer: -9 and 7" in mixirt(f"fit people.csv {items} {missing}").words


def test_a_remedy_is_quoted_for_the_shell(mixirt, people):
    people.loc[5, "mood"] = 7
    people.to_csv("people.csv", index=False)
    refusal = mixirt(f'''{FIT} --missing "don't know"''').refusal
    assert shlex.split(re.search("--missing (.*?)[.] ", refusal)[1]) == ["don't know,7"]


def test_a_notice_speaks_of_options_too(mixirt, people):
    people.assign(mood=3 - people.mood).to_csv("people.csv", index=False)
    assert re.search("mood runs against .* belongs in --reverse", mixirt(FIT).words)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("scores.csv", "analyze scores.csv --items interest:appetite --out ."),
        ("scores.csv", "fit scores.csv --items interest:appetite --out symbolic"),
        ("items.csv", f"{FIT} --id id --join items.csv --out ."),
        ("prevalence.csv", "fit prevalence.csv --items interest:appetite --above 1 --out ."),
        ("model.json", f"{FIT} --start model.json --out ."),
        ("model.json", f"{FIT} --model model.json --out ."),
        ("people.csv", "score model.json people.csv --out people.csv"),
        ("people.csv", "score model.json people.csv --out hard.csv"),
        ("people.csv", "simulate model.json --covariates people.csv --out people.csv"),
    ],
)
def test_no_output_overwrites_an_input(mixirt, people, source, line):
    mx.fit("pcm", mx.Responses(people, "interest:appetite")).save("model.json")
    if not Path(source).exists():
        people.to_csv(source, index=False)
    Path("symbolic").symlink_to(".")
    Path("hard.csv").hardlink_to("people.csv")
    before = Path(source).read_bytes()
    assert "would overwrite an input" in mixirt(line).refusal
    assert Path(source).read_bytes() == before


def test_a_key_file_is_an_input_too(mixirt):
    Path("items.csv").write_text("item,key\ninterest,0\nmood,0\nsleep,0\n")
    assert (
        "would overwrite" in mixirt("fit people.csv --items interest:sleep --key items.csv --out .").refusal
    )


def test_a_failed_write_keeps_the_old_files_and_prints_the_result(mixirt, monkeypatch, plain_report):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    assert mixirt(f"{FIT} --out results").status == 0
    before = {path: path.read_bytes() for path in Path("results").iterdir()}
    monkeypatch.setattr(mx.Fit, "save", disk_full)
    outcome = mixirt(f"{FIT} --family pcm --out results")
    assert outcome.status == 2 and "No space left" in outcome.err and "Model: pcm" in outcome.out
    assert {path: path.read_bytes() for path in Path("results").iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="cmd.exe expands no dollar sign")
def test_advice_is_quoted_so_that_a_shell_leaves_a_dollar_sign_alone(mixirt, people):
    people.rename(columns={"interest": "cost$"}).to_csv("people.csv", index=False)
    assert "--items 'cost$:appetite'" in mixirt("analyze people.csv").err
