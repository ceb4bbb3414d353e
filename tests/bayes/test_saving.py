"""Saved posteriors."""

import json

import pandas as pd
import pytest
from posterior_cases import STORED, two_classes

import mixirt as mx


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    two_classes("rasch").save(path := tmp_path / "posterior.json")
    saved = json.loads(path.read_text())
    changes = [
        ({"version": 3}, "Upgrade"),
        ({"shape": [2, 499]}, "damaged"),
        ({"arrays": {}}, "damaged"),
        ({"criteria": {}}, "damaged"),
        ({"class_order": [0, 0]}, "damaged"),
        ({"model": {"family": "2pl"}}, "damaged"),
    ]
    loaded = mx.load(path)
    for needs_answers in (loaded.score, loaded.check):
        with pytest.raises(mx.MixirtError, match="answers"):
            needs_answers()
    for change, message in changes:
        path.write_text(json.dumps(saved | change))
        with pytest.raises(mx.MixirtError, match=message):
            mx.load(path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_posterior_opens_with_the_numbers_that_it_had(version):
    posterior = mx.load(STORED / f"posterior_format_{version}.json")
    items, scores = (pd.read_csv(STORED / f"posterior_format_{version}_{k}.csv") for k in ("items", "scores"))
    pd.testing.assert_frame_equal(posterior.items[items.columns], items)
    again = posterior.score(scores.drop(columns=["theta", "se"]))
    assert again[["theta", "se"]].to_numpy() == pytest.approx(scores[["theta", "se"]].to_numpy(), abs=1e-4)


def test_a_file_of_format_1_whose_loo_is_missing_opens(tmp_path):
    content = json.loads((STORED / "posterior_format_1.json").read_text())
    content["criteria"]["loo"] = None
    (path := tmp_path / "posterior.json").write_text(json.dumps(content))
    criteria = mx.load(path).criteria
    assert pd.isna(criteria["loo"]) and criteria["waic"] == content["criteria"]["waic"]


def test_a_file_of_format_1_keeps_the_priors_that_it_was_sampled_with():
    assert mx.load(STORED / "posterior_format_1.json").priors["scaled_difficulty"] == "normal:0,4"
