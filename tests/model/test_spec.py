"""A model as a value."""

import pickle

import pytest

import mixirt as mx


def test_a_model_is_immutable_and_round_trips():
    model = mx.Model(
        {"mc*": "3pl", "cr*": "gpcm"},
        classes=2,
        trait=mx.Ramsay(3, 4),
        shared=["discrimination", "q7"],
        fixed={"guessing": 0.25},
        priors={"discrimination": "lognormal:0,0.5"},
        class_on=["age"],
    )
    copies = [
        mx.Model.from_json(model.to_json()),
        mx.Model.from_toml(model.to_toml()),
        pickle.loads(pickle.dumps(model)),
    ]
    assert {model, *copies} == {model}
    with pytest.raises(AttributeError):
        model.classes = 3
    with pytest.raises(TypeError):
        model.fixed["guessing"] = 0
