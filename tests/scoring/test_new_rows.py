"""The same answers get the same scores however a file codes them, or else an error that names the cause."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import mixirt as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")

WORDS = ["Never", "Rarely", "Often", "Always"]
KEY = "23412341"


@pytest.fixture(scope="module")
def answers():
    """Five items coded 0 to 3."""
    return mx.example().frame.loc[::4, "interest":"appetite"].dropna().astype(int).reset_index(drop=True)


@pytest.fixture(scope="module")
def scores():
    return mx.simulate("rasch", {"difficulty": np.linspace(-1, 1, 8)}, 300, seed=1).frame


@pytest.fixture(scope="module")
def options(scores):
    right = np.array(list(KEY), int)
    return scores * right + (1 - scores) * (right % 4 + 1)


@pytest.fixture
def labelled(tmp_path):
    def read(frame, labels, **keywords):
        path = tmp_path / "answers.sav"
        pyreadstat.write_sav(frame.astype(float), path, variable_value_labels=dict.fromkeys(frame, labels))
        return mx.read(path, **keywords)

    return read


def worded(frame, words):
    return frame.map(list(words).__getitem__)


def assert_scores(fit, data, expected):
    np.testing.assert_allclose(fit.score(data)["theta"], expected, atol=1e-6)


def test_value_labels_outweigh_codes(answers, labelled, tmp_path):
    fit = mx.fit("graded", labelled(answers + 1, dict(enumerate(WORDS, 1))))
    fit.save(tmp_path / "model.json")
    saved, own = mx.load(tmp_path / "model.json"), fit.score()["theta"]
    assert_scores(saved, labelled(4 - answers, dict(enumerate(WORDS[::-1], 1))), own)
    assert_scores(saved, labelled(answers, {k: f"{k}. {w.upper()}" for k, w in enumerate(WORDS)}), own)
    assert_scores(saved, labelled(answers + 1, dict(enumerate(["Nie", "Selten", "Oft", "Immer"], 1))), own)
    assert_scores(saved, answers + 1, own)
    for labels in ({1: "Always", 4: "Never"}, {1: "A lot", 2: "Rarely", 3: "A little", 4: "Not at all"}):
        with pytest.raises(mx.DataError, match="unclear how the answers to 'interest'"):
            saved.score(labelled(4 - answers, labels))


def test_yes_and_no_in_any_form(scores, labelled):
    fit = mx.fit("2pl", labelled(2 - scores, {1: "Yes", 2: "No"}))
    own = fit.score()["theta"]
    for data in (labelled(1 + scores, {1: "No", 2: "Yes"}), worded(scores, ["no", "yes"]), scores == 1):
        assert_scores(fit, data, own)
    table = mx.calibrated(fit.items)
    assert_scores(table, labelled(2 - scores, {1: "Yes", 2: "No"}), own)
    with pytest.raises(mx.DataError, match="coded the other way round"):
        table.score(labelled(1 + scores, {1: "No", 2: "Yes"}))
    with pytest.raises(mx.DataError, match="unclear how"):
        mx.fit("2pl", scores + 1).score(pd.DataFrame("Yes", [0], scores.columns))


def test_labels_that_run_against_a_model_without_any(answers, labelled):
    fit, down = mx.fit("graded", answers + 1), dict(enumerate(WORDS[::-1], 1))
    with pytest.raises(mx.DataError, match="coded the other way round"):
        fit.score(labelled(4 - answers, down))
    assert_scores(fit, labelled(4 - answers, down, order=WORDS), fit.score()["theta"])


def test_a_skip_rule_goes_by_the_labels_too(answers, labelled):
    asked = answers.astype(float)
    asked.loc[asked["interest"] == 0, "mood":] = None
    fit = mx.fit("graded", labelled(asked + 1, dict(enumerate(WORDS, 1))))
    recipe = fit.record.parameterisation.schema.recipe
    assert recipe.asked_if
    for keywords in ({}, {"recipe": recipe}):
        turned = labelled(4 - asked, dict(enumerate(WORDS[::-1], 1)), **keywords)
        assert_scores(fit, turned, fit.score()["theta"])


def test_words_in_order_take_the_models_codes(answers):
    turned = answers.assign(mood=3 - answers["mood"])
    fit = mx.fit("graded", mx.Responses(turned + 1, reverse="mood"))
    assert_scores(fit, mx.Responses(worded(turned, WORDS)[:3], order=WORDS), fit.score()["theta"][:3])
    with pytest.raises(mx.DataError, match="codes: 1 to 4"):
        fit.score(mx.Responses(worded(turned, WORDS), order=["Not once", *WORDS]))


def test_letters_and_numbers_are_not_taken_for_each_other(answers):
    letters = worded(answers, "ABCD")
    for fitted, new, order in ((letters, answers + 1, "1,2,3,4"), (answers + 1, letters, "A,B,C,D")):
        fit = mx.fit("nominal", fitted)
        with pytest.raises(mx.DataError, match="unclear how"):
            fit.score(new[answers.max(axis=1) < 3][:3])
        assert_scores(fit, mx.Responses(new, order=order), fit.score()["theta"])


def test_scored_answers_are_not_scored_again(scores, options):
    fit = mx.fit("rasch", mx.Responses(options, key=KEY, codes="1:4"))
    own = fit.score()["theta"]
    assert_scores(fit, scores, own)
    np.testing.assert_array_equal(mx.Responses(scores, key=KEY).values, scores)
    ones, recipe = pd.DataFrame(1, [0], scores.columns), fit.record.parameterisation.schema.recipe
    with pytest.raises(mx.DataError, match="may be scores"):
        fit.score(scores[:1].assign(item1=0))
    assert mx.Responses(ones, recipe=recipe, codes="0:1").values.sum() == 8
    assert mx.Responses(ones, recipe=recipe, codes="1:4").values.sum() == KEY.count("1")


def test_a_key_by_position_needs_the_models_order(options):
    fit, backwards = mx.fit("rasch", mx.Responses(options, key=KEY)), options.iloc[:, ::-1]
    with pytest.raises(mx.DataError, match="not in the model's order"):
        fit.score(mx.Responses(backwards, key=KEY))
    assert_scores(fit, mx.Responses(backwards, key=KEY[::-1]), fit.score()["theta"])


def test_a_recipe_keeps_each_answers_direction(answers, labelled):
    data = labelled(answers + 1, dict(enumerate(WORDS, 1)), reverse="mood")
    assert mx.Responses(answers + 1, recipe=data.recipe).reverse == ["mood"]
    assert mx.Responses(answers + 1, "sleep:appetite", recipe=data.recipe).reverse == []
    assert mx.Responses(answers + 1, recipe=data.recipe, reverse="sleep").reverse == ["sleep"]
    turned = labelled(4 - answers, dict(enumerate(WORDS[::-1], 1)), recipe=data.recipe)
    assert turned.reverse == [item for item in answers if item != "mood"]
    assert mx.Responses(worded(answers, WORDS), recipe=data.recipe, order=WORDS[::-1]).reverse == ["mood"]


@pytest.mark.parametrize("other", ["rsm", "pcm", "graded", "grsm"])
@pytest.mark.parametrize("first", ["nominal", "gpcm"])
def test_a_table_of_mixed_families(answers, first, other):
    families = {"interest": first, "mood:appetite": other}
    fit = mx.fit(mx.Model(families), answers)
    assert_scores(mx.calibrated(fit.items, families), answers, fit.score()["theta"])
    if (first, other) == ("gpcm", "graded"):
        with pytest.raises(mx.ModelError, match="do not show the family"):
            mx.calibrated(fit.items)
    else:
        assert_scores(mx.calibrated(fit.items), answers, fit.score()["theta"])


def test_warm_s_estimate_leaves_out_a_speeded_person_s_guesses():
    table = {"item": [f"q{k}" for k in range(20)], "a": [1.5] * 20, "b": np.resize([-1.5, -0.5, 0.5], 20)}
    fit = mx.calibrated(table, population={"speeded_share": 0.3, "onset_mean": 13, "chance": 0.01})
    answers = dict(zip(table["item"], [1] * 11 + [0] * 9, strict=True))
    before = mx.calibrated(table).score(answers, "wle", items=table["item"][:12])
    found = fit.score(answers, "wle")
    assert found["p_speeded"].item() > 0.99
    np.testing.assert_allclose(found[["theta", "se"]], before[["theta", "se"]], atol=1e-3)


def test_a_model_whose_words_fall_takes_numbers_in_turn_and_refuses_words_of_no_known_direction(answers):
    falling = pd.CategoricalDtype(WORDS[::-1], ordered=True)
    fit = mx.fit("graded", worded(answers, WORDS).astype(falling))
    assert_scores(fit, mx.Responses(3 - answers, order="0,1,2,3"), fit.score()["theta"])
    italian = ["Mai", "Raramente", "Spesso", "Sempre"]
    with pytest.raises(mx.DataError, match="Recode them to the model's words"):
        fit.score(mx.Responses(worded(answers, italian), order=italian))


def test_a_label_beyond_the_scale_is_not_saved_and_hides_no_direction(answers, labelled, tmp_path):
    labels = dict(enumerate(WORDS, 1)) | {9: "Ann Lee told me so"}
    mx.fit("graded", labelled(answers + 1, labels, codes="1:4")).save(tmp_path / "model.json")
    assert "Ann Lee" not in (tmp_path / "model.json").read_text()
    with pytest.raises(mx.DataError, match="coded the other way round"):
        mx.fit("graded", answers + 1).score(
            labelled(4 - answers, dict(enumerate(WORDS[::-1], 1)) | {9: "Other"})
        )


def test_a_count_in_a_label_is_part_of_its_meaning(answers, labelled):
    fit = mx.fit(
        "graded", labelled(answers, dict(enumerate(["Never", "1 time", "2 times", "3 or more times"])))
    )
    patient = answers[:1] * 0 + [3, 3, 3, 3, 0]
    reworded = labelled(patient, dict(enumerate(["Never", "Once", "Twice", "3 times or more"])))
    assert_scores(fit, reworded, fit.score(patient)["theta"])


def test_one_pupil_s_options_are_keyed_or_refused(scores, options):
    fit, pupil = mx.fit("rasch", mx.Responses(options, key=KEY)), options[:1] * 0 + 1
    assert_scores(fit, pupil, mx.fit("rasch", scores).score(1 * (pupil == np.array(list(KEY), int)))["theta"])
    with pytest.raises(mx.DataError, match="Give the `key`"):
        fit.score(mx.Responses(pupil, codes="1:4"))


def test_booleans_are_0_and_1_in_a_reversed_model(scores):
    fit = mx.fit("2pl", mx.Responses(scores, reverse="item*"))
    assert_scores(fit, scores == 1, fit.score()["theta"])


def test_words_are_read_though_the_calibration_never_used_an_item_s_lowest_codes(answers):
    answers = answers.assign(appetite=answers["appetite"].clip(lower=2))
    fit = mx.fit("graded", answers)
    assert_scores(fit, mx.Responses(worded(answers, WORDS), order=WORDS), fit.score()["theta"])


def test_simulated_words_keep_their_order_and_numbers_stay_numbers(answers, scores):
    drawn = mx.fit("graded", mx.Responses(worded(answers, WORDS), order=WORDS)).simulate(300).frame
    assert list(drawn["interest"].cat.categories) == WORDS
    drawn = mx.fit("2pl", mx.Responses(2 - scores, order=[2, 1])).simulate(300).frame
    assert set(drawn["item1"]) == {1, 2}


def test_opposed_labels_are_refused_whatever_the_model_reversed(answers, labelled):
    reverse = ["interest", "mood"]
    fit = mx.fit("graded", mx.Responses(answers.iloc[:, :4] + 1, reverse=reverse))
    for keywords in ({}, {"reverse": reverse}):
        with pytest.raises(mx.DataError, match="coded the other way round"):
            fit.score(labelled(4 - answers.iloc[:, :4], dict(enumerate(WORDS[::-1], 1)), **keywords))


def test_one_patient_s_labels_show_a_shifted_coding(scores, labelled):
    with pytest.raises(mx.DataError, match="unclear how the answers"):
        mx.fit("2pl", scores).score(labelled(scores[:1] * 0 + 1, {1: "No", 2: "Yes"}))


def test_a_recipe_that_only_turned_bare_codes_does_not_turn_words(scores):
    recipe = mx.Responses(2 - scores, reverse="item*").recipe
    assert mx.Responses(worded(scores, ["No", "Yes"]), recipe=recipe).reverse == []
    assert len(mx.Responses(2 - scores, recipe=recipe).reverse) == 8


def test_right_and_wrong_are_not_options_of_a_lettered_key(scores):
    with pytest.raises(mx.DataError, match="Its key is A"):
        mx.Responses(worded(scores, ["wrong", "right"]), key="A" * 8)


def test_simulated_words_that_run_downwards_keep_the_models_reversals(answers):
    words = answers.assign(sleep=3 - answers["sleep"]).map(WORDS[::-1].__getitem__)
    data = mx.fit("graded", mx.Responses(words, order=WORDS[::-1], reverse="sleep")).simulate(1000)
    assert data.reverse == ["sleep"]
    assert mx.fit("graded", data).score()["theta"].corr(data.truth["theta"]) > 0.7


def test_a_recipe_reverses_a_selection_of_its_reversed_items_also_as_words(answers):
    turned = list(answers.columns[:3])
    recipe, words = mx.Responses(answers, reverse=turned).recipe, answers.map(WORDS.__getitem__)
    selected = mx.Responses(answers, turned, recipe=recipe)
    for own in (recipe, selected.recipe):
        assert mx.Responses(words, turned, order=WORDS, recipe=own).reverse == turned

    every = mx.Responses(words, order=WORDS, recipe=mx.Responses(answers, reverse="*").recipe)
    assert every.reverse == [] and "reverses the codes of every item" in every.notices[0]
