"""The options for factors and special classes, and the tables that come of them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mixirt as mx
from mixirt.cli.results import file_names

STORED = Path(__file__).parent / "stored"
DATA = "people.csv --items interest:appetite"
FACTORS = "--factors a=interest,mood --factors b=sleep:appetite"
AS_MAPPING = {"a": ["interest", "mood"], "b": ["sleep:appetite"]}


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        (FACTORS, {"factors": AS_MAPPING}),
        ("--factors a=interest,b=sleep:appetite --factors a=mood", {"factors": AS_MAPPING}),
        ("--occasions 'a=*_1' --occasions 'b=*_2'", {"occasions": {"a": "*_1", "b": "*_2"}}),
        ("--factors 3", {"factors": 3}),
        ("--specific s=mood,sleep --specific 't=q*'", {"specific": {"s": ["mood", "sleep"], "t": "q*"}}),
        ("--specific s=mood@1,sleep@-1", {"specific": {"s": {"mood": 1, "sleep": -1}}}),
        ("--specific s=mood:energy@free", {"specific": {"s": {"mood:energy": "free"}}}),
        ("--style --careless --speeded", {"style": True, "careless": True, "speeded": True}),
        ("--zero-inflated", {"zero_inflated": True}),
        ("--zero-inflated each", {"zero_inflated": "each"}),
        ("--zero-inflated=each", {"zero_inflated": "each"}),
        ("--trait none --classes 2", {"trait": "none", "classes": 2}),
        ("--family nominal", {"family": "nominal"}),
    ],
)
def test_options_just_before_the_file_state_the_model(mixirt, monkeypatch, options, keywords):
    def refuse(model, *_, **__):
        raise mx.MixirtError(f"{model == mx.Model(**keywords)}")

    monkeypatch.setattr(mx, "fit", refuse)
    assert mixirt(f"fit {options} {DATA}").refusal == "Error: True"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--second-factor mood:energy", "--specific second=q5:q9@free"),
        ("--factors mood,sleep", "a number alone, or NAME=ITEMS"),
        ("--factors 2 --factors a=mood", "a number alone, or NAME=ITEMS"),
        ("--specific s=mood@high", "needs a number"),
        ("--zero-inflated=all", "'each'"),
    ],
)
def test_mistakes_are_refused_with_the_right_spelling(mixirt, options, words):
    assert words in mixirt(f"fit {DATA} {options}").refusal


@pytest.mark.parametrize(
    "options",
    [
        f"{FACTORS} --zero-inflated each --zero-on female",
        "--groups female --classes 2 --family rsm",
        "--trait none --classes 2",
        "--specific s=mood,sleep",
    ],
)
@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
def test_every_table_with_a_row_is_written_and_later_cleared(mixirt, plain_report, options):
    result = mixirt(f"fit {DATA} {options} --starts 1 --out results --json").json
    fit, written = mx.load("results/model.json"), {path.name for path in Path("results").glob("[!.]*")}
    assert written == set(file_names(fit.model))
    for name in ("classes", "factors", "correlations", "zero_patterns", "effects", "groups", "guessing"):
        assert (f"{name}.csv" in written) == bool(result[name])
        if result[name]:
            expected = getattr(fit, name).select_dtypes("number")
            assert pd.read_csv(f"results/{name}.csv")[list(expected)].to_numpy() == pytest.approx(
                expected.to_numpy(), nan_ok=True, rel=1e-4, abs=1e-8
            )
    assert mixirt(f"fit {DATA} --out results").status == 0
    assert {path.name for path in Path("results").glob("[!.]*")} == set(file_names(mx.Model()))


def test_a_users_own_table_is_in_the_way_only_if_the_model_has_one_of_that_name(mixirt, plain_report):
    Path("groups.csv").write_text("mine")
    assert mixirt(f"fit {DATA} --out .").status == 0
    assert "overwrite groups.csv" in mixirt(f"fit {DATA} --groups female --out .").refusal
    assert Path("groups.csv").read_text() == "mine"


def test_a_saved_fit_of_format_1_states_a_model(mixirt):
    result = mixirt(f"fit {DATA} --model {(STORED / 'model_format_1.json').as_posix()} --json").json
    assert list(result["model"]["specific"]) == ["second"]
    assert result["loglik"] == pytest.approx(_stored(1)["loglik"], abs=0.05)


def _stored(version):
    """The output of `mixirt fit people.csv --json`, with a second factor on three items."""
    return json.loads((STORED / f"result_version_{version}.json").read_text())


def _keys(result):
    rows = {name: value[0] for name, value in result.items() if isinstance(value, list) and value}
    parts = {name: part for name, part in (result | rows).items() if isinstance(part, dict)}
    return {*result, *(f"{name}.{key}" for name, part in parts.items() for key in part)}


def test_the_json_keeps_the_shape_of_its_version(mixirt):
    result = mixirt(f"fit {DATA} --specific second=mood:energy@free --json").json
    assert result["version"] == 2 and _keys(_stored(2)) <= _keys(result)
    assert _keys(_stored(1)) - _keys(result) == {"model.second_factor"}


def test_simulate_takes_the_parameters_of_several_factors(mixirt):
    Path("truth.toml").write_text(
        "difficulty = [0, 0, 0, 0]\ndiscrimination = 2\ncorrelations = 0.5\nzero_share = {a = 0.1, b = 0.4}\n"
    )
    options = "--family 2pl --factors a=item1,item2 --factors b=item3,item4 --zero-inflated each"
    table = pd.DataFrame(mixirt(f"simulate truth.toml {options} -n 4000 --truth --json").json["table"])
    truth = table[["true_theta_a", "true_theta_b"]]
    assert truth.isna().mean().tolist() == pytest.approx([0.1, 0.4], abs=0.03)
    assert truth.corr().iloc[0, 1] == pytest.approx(0.5, abs=0.05)
