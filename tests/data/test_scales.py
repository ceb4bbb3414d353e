"""The direction and the length of each item's scale, in fitted and in new rows."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import mixirt as mx
from mixirt.data import Coding, Responses, read
from mixirt.errors import DataError


def answers(cuts, n=600, items=6, seed=1):
    rng = np.random.default_rng(seed)
    trait = np.random.default_rng(0).normal(size=(n, 1))
    return pd.DataFrame(np.digitize(trait + rng.normal(size=(n, items)), cuts)).add_prefix("q")


def learned(data):
    return Coding.learn(data, data.answered)


def encoded(data):
    return learned(data).encode(data)


@pytest.fixture
def labelled(tmp_path):
    def save(frame, labels):
        by_item = labels if "q0" in labels else dict.fromkeys(frame, labels)
        pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=by_item)
        return tmp_path / "a.sav"

    return save


@pytest.mark.parametrize(
    "labels",
    [
        ["Yes", "No"],
        ["(1) YES", "(2) NO"],
        ["Present", "Absent"],
        ["Sí", "No"],
        ["Yes, a lot", "Yes, a little", "No, not at all"],
        ["All of the time", "Some of the time", "A little", "None of the time"],
        ["Strongly agree", "Agree", "Disagree", "Strongly disagree"],
    ],
)
def test_labels_that_run_down_are_reversed(labelled, labels):
    right = answers(np.linspace(-1, 1, len(labels) + 1)[1:-1])
    data = read(labelled(len(labels) - right, dict(enumerate(labels, 1)) | {9: "Refused"}))
    np.testing.assert_array_equal(encoded(data), right)
    assert f"1 ({labels[0]!r}) is above" in data.notices[0]
    upwards = read(labelled(right + 1, dict(enumerate(labels[::-1], 1))))
    assert upwards.reverse == upwards.notices == []


def test_labels_act_as_words_do(labelled):
    right = answers([0])
    typed = 2 - right.assign(q1=1 - right.q1)
    path = labelled(typed, labels := {1: "Yes", 2: "No"})
    words = typed.replace(labels)
    categories = words.astype(pd.CategoricalDtype(["Yes", "No"], ordered=True))  # as from pandas.read_stata
    for data in (
        read(path, reverse="q1"),
        Responses(words, reverse="q1"),
        Responses(categories, reverse="q1"),
    ):
        np.testing.assert_array_equal(encoded(data), right)
    np.testing.assert_array_equal(encoded(read(path, order=["yes", "no"], reverse="q1")), 1 - right)
    assert read(path, reverse="q*").reverse == list(right)  # it says what the labels say


def test_codes_that_are_already_keyed_stay(labelled):
    labels = {f"q{j}": {0: "No", 1: "Yes"} for j in range(6)} | {"q1": {0: "Yes", 1: "No"}}
    right = answers([0])
    for typed in (right, right.assign(q1=1 - right.q1)):
        np.testing.assert_array_equal(encoded(read(labelled(typed, labels))), right)


def test_labels_out_of_order_need_an_order(labelled):
    right = answers([-0.5, 0.5])
    path = labelled(right.replace({0: 2, 1: 3, 2: 1}), {1: "Yes", 2: "No", 3: "Sometimes"})
    with pytest.raises(DataError, match="not in order"):
        read(path)
    np.testing.assert_array_equal(encoded(read(path, order="No,Sometimes,Yes")), right)


def test_bare_ones_and_twos_get_a_note():
    assert "2 counts as higher" in Responses(answers([0]) + 1).notices[0]
    assert Responses(answers([0]) + 1, reverse="q*").notices == Responses(answers([0])).notices == []


@pytest.mark.parametrize("keywords", [{}, {"codes": "1:7"}, {"codes": {"r*": "1:4"}}])
@pytest.mark.parametrize("short_items", [1, 3])
def test_an_item_is_reversed_on_its_own_scale(keywords, short_items):
    short = answers([-1, 0, 1], items=short_items, seed=2).add_prefix("r")
    right = answers(np.linspace(-2, 2, 6)).join(short) + 1
    data = Responses(right.assign(rq0=5 - right.rq0), reverse="rq0", **keywords)
    coding = learned(data)
    assert (coding.steps[6], coding.notices) == ((1, 2, 3), ())
    np.testing.assert_array_equal(coding.encode(data), right - 1)
    with pytest.raises(DataError, match="knows the codes 1 to 4"):
        coding.encode(Responses(right[:1].assign(rq0=7)))


def test_a_reversed_item_whose_top_is_unchosen(labelled):
    frame = answers([-1.5, -0.5, 0.5, 1.5]) + 1
    rare = frame.assign(q0=np.r_[[4] * 3, (6 - frame.q0[3:]).clip(upper=3)])
    assert learned(Responses(rare, reverse="q0")).steps[0] == (2, 3, 4)
    rare["q0"] = np.r_[[3] * 3, (6 - frame.q0[3:]).clip(upper=2)]
    with pytest.raises(DataError, match="on which scale to reverse"):
        learned(Responses(rare, reverse="q0"))
    assert learned(read(labelled(rare, dict(enumerate("abcde", 1))), reverse="q0")).steps[0] == (3, 4)


@pytest.mark.parametrize(("fitted_from", "shift", "word"), [(0, 1, "higher"), (1, -1, "lower")])
def test_new_rows_on_a_shifted_coding_are_refused(fitted_from, shift, word):
    cuts = shift * np.arange(4.0)[::shift]
    coding = learned(Responses(answers(cuts, 2000, 10) + fitted_from))
    new = answers(cuts, 25, 10, seed=2) + fitted_from
    shifted = (new + shift).clip(fitted_from, fitted_from + 4)
    with pytest.raises(DataError, match=f"coded one {word}"):
        coding.encode(Responses(shifted))
    for data in (Responses(new), Responses(shifted[:2]), Responses(shifted, codes="0:5")):
        assert coding.encode(data).min() >= 0


def test_a_severe_clinic_is_not_taken_for_a_shift():
    frame = answers([-1, 0, 1, 2], 3000, 10)
    severe = frame.loc[frame.sum(axis=1).nlargest(40).index]
    assert severe.min(axis=None) > 0
    np.testing.assert_array_equal(learned(Responses(frame)).encode(Responses(severe)), severe)


def test_a_coding_of_format_1_reads_labelled_rows_as_it_did(labelled):
    saved = Coding(items=("q0", "q1"), categories=((1, 2, 3), (1, 2)), steps=((1, 2), (1,)))
    path = labelled(pd.DataFrame({"q0": [1, 2, 3], "q1": [1, 2, 1]}), {1: "Yes", 2: "No", 3: "Unknown"})
    assert saved.encode(read(path)).tolist() == [[0, 0], [1, 1], [2, 0]]


@pytest.mark.parametrize("keywords", [{}, {"codes": [0, 1]}])
@pytest.mark.parametrize("code", [0, 1])
def test_an_item_that_everybody_answers_alike_is_set_aside_among_binary_ones(code, keywords):
    frame = answers([0])
    with pytest.warns(mx.DataNotice, match="q9"):
        fit = mx.fit("2pl", mx.Responses(frame.assign(q9=code), **keywords))
    assert fit.loglik == pytest.approx(mx.fit("2pl", frame).loglik)


def test_items_that_all_have_one_answer_are_refused():
    with pytest.raises(mx.MixirtError):
        mx.fit("2pl", answers([0]) * 0)


def test_a_rating_scale_model_says_when_an_item_gets_steps_of_its_own():
    frame = mx.simulate("rsm", {"thresholds": [[-1, 0, 1]] * 4}, 500).frame
    frame["item1"] = frame["item1"].clip(upper=2)
    with pytest.warns(mx.MixirtWarning, match="The rating scales differ: 0 to 2 for item1; 0 to 3 for item2"):
        assert mx.fit("rsm", frame).n_params == 4 + 1 + 2 + 1


def test_an_items_direction_is_judged_within_its_own_factor():
    model = mx.Model("2pl", factors={"a": "item1:item5", "b": "item6:item9"})
    truth = {"difficulty": np.zeros(9), "discrimination": 2, "correlations": -0.5}
    frame = mx.simulate(model, truth, 800).frame
    assert not mx.fit(model, frame).notices
    with pytest.warns(mx.MixirtWarning, match="^item6 runs against"):
        mx.fit(model, frame.assign(item6=1 - frame["item6"]))
