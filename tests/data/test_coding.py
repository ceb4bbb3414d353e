import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, logsumexp

import mixirt as mx
from mixirt.data import Coding, Responses
from mixirt.errors import DataError, DataNotice


def learned(frame, **keywords):
    data = Responses(frame, "q*", **keywords)
    return Coding.learn(data, np.ones(len(frame), bool)), data


@pytest.fixture
def answers(people):
    return people.filter(regex="^q")


def test_codes_from_one_equal_codes_from_zero(answers):
    (zero, from_zero), (one, from_one) = learned(answers), learned(answers + 1)
    assert zero.steps == one.steps == ((1, 2, 3),) * 5
    assert zero.notices == ()
    np.testing.assert_array_equal(zero.encode(from_zero), one.encode(from_one))


def test_an_unchosen_category_shifts_no_label(answers):
    coding, _ = learned(answers.replace({"q1": {1: 0}, "q2": {0: 1}}))
    assert coding.steps[:3] == ((2, 3), (2, 3), (1, 2, 3))
    assert "1 in q1; 0 in q2" in coding.notices[0]


def test_binary_items_keep_their_own_scale(answers):
    coding, _ = learned(answers.assign(q1=1 - answers.q1 // 2, q2=answers.q2 // 2), reverse="q1")
    assert coding.steps[:3] == ((1,), (1,), (1, 2, 3))
    assert coding.notices == ()


def test_an_opposed_item_is_named_and_reverse_mends_it(answers):
    flipped = answers.assign(q2=3 - answers.q2, q4=3 - answers.q4)
    assert "q2 and q4 run against" in learned(flipped)[0].notices[0]
    coding, data = learned(flipped, reverse=["q2", "q4"])
    assert coding.notices == ()
    np.testing.assert_array_equal(coding.encode(data), answers)


@pytest.mark.parametrize(("codes", "named"), [([4], "code 4"), ([0], "code 0"), ([4, 5], "codes 4 and 5")])
def test_a_missing_code_that_adjoins_the_scale_is_refused(codes, named):
    rng = np.random.default_rng(1)
    honest = np.digitize(rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 8)), [-0.8, 0.8]) + 1
    honest[:, 2] = 4 - honest[:, 2]
    typed = np.where(rng.random(honest.shape) < 0.03, rng.choice(codes, honest.shape), honest)
    frame = pd.DataFrame(typed).add_prefix("q")
    with pytest.raises(DataError, match=f"The {named} may not belong"):
        learned(frame, reverse="q2")
    for keywords in ({"missing": codes}, {"codes": sorted({1, 2, 3, *codes})}):
        assert learned(frame, reverse="q2", **keywords)[0].notices == ()


def test_constant_items_are_set_aside(answers):
    coding, _ = learned(answers.assign(q1=2, q3=np.nan))
    assert (coding.items, coding.set_aside) == (("q2", "q4", "q5"), ("q1", "q3"))
    with pytest.raises(DataError, match="No item has two different answers"):
        learned(answers * 0)


def test_only_the_fitted_rows_count(answers):
    coding = Coding.learn(Responses(answers), (answers.q1 < 3).to_numpy())
    assert coding.categories[0] == (0, 1, 2)


def test_decode_undoes_encode_after_saving(answers):
    frame = (answers + 1).astype("Int64").mask(answers == 2)
    coding, data = learned(frame, reverse="q3")
    coding = Coding.model_validate_json(coding.model_dump_json())
    pd.testing.assert_frame_equal(coding.decode(coding.encode(data)), frame)


def test_new_rows(answers):
    coding, _ = learned(answers.replace({"q1": {3: 2}}))
    row = {"Q5": 0, "q4": 1, "q3": None, "q2": 3, "q1": 2}
    assert coding.encode(Responses(row)).tolist() == [[2, 3, -1, 1, 0]]
    assert coding.encode(Responses(dict.fromkeys(row))).tolist() == [[-1] * 5]
    with pytest.warns(DataNotice, match="3 as 2 in q1"):
        assert coding.encode(Responses(row | {"q1": 3}))[0, 0] == 2
    with pytest.raises(DataError, match="'q1' has the code 4 in row 1"):
        coding.encode(Responses(row | {"q1": 4}))
    with pytest.raises(DataError, match="'q5', which these data lack"):
        coding.encode(Responses(row, "q4:q1"))


def test_rating_scale_items_keep_the_categories_that_other_items_have(answers):
    frame = answers.assign(q1=answers.q1.clip(upper=2), q2=3 - answers.q2.clip(upper=2))
    data = Responses(frame, reverse="q2", codes="0:3")
    assert "Nobody chose 3 in q1; 0 in q2" in Coding.learn(data, data.answered).notices[0]
    coding = Coding.learn(data, data.answered, rated=[data.items])
    assert coding.categories[:2] == ((0, 1, 2, 3), (3, 2, 1, 0))
    assert coding.notices == ()
    keyed = Responses(frame.assign(q2=3 - frame.q2), codes="0:3")
    assert mx.fit("rsm", data).loglik == pytest.approx(mx.fit("rsm", keyed).loglik, abs=1e-6)


def test_a_rating_that_nobody_chose_is_named_by_each_item_s_own_code(answers):
    data = Responses(answers.assign(q2=4 - answers.q2), reverse="q2", codes="0:4")
    (notice,) = Coding.learn(data, data.answered, rated=[data.items]).notices
    assert notice.startswith("Nobody chose 4 in q1, q3, q4 and q5; 0 in q2.")


def test_lettered_options_fit_as_nominal_items_and_no_others(answers):
    letters = answers.replace({0: "c", 1: "A", 2: "D", 3: "B"})
    fit = mx.fit("nominal", letters)
    assert fit.loglik == pytest.approx(mx.fit("nominal", answers).loglik, abs=1e-3)
    assert fit.score(letters.head(1)).theta.item() == pytest.approx(fit.score().theta[0])
    with pytest.raises(DataError, match=r"letters, which have no order.*`key`.*'nominal'.*`order`"):
        mx.fit("graded", letters)
    assert learned(letters, order=list("CADB"))[0].categories == learned(answers)[0].categories


@pytest.mark.parametrize("name", ["sat12", "icar16"])
def test_raw_options_are_oriented_by_the_right_answers(shared, name):
    data = mx.read(shared / "data" / f"{name}_raw.csv")
    key = pd.read_csv(shared / "data" / f"{name}_key.csv").set_index("item").key
    fit = mx.fit("nominal", data)
    assert fit.score().theta.corr((data.frame == key).sum(axis=1)) > 0.9
    nodes = np.linspace(-8, 8, 321)
    log_joint = np.tile(log_softmax(-(nodes**2) / 2), (len(data.frame), 1))  # [person, node]
    for item, own in fit.items.groupby("item"):
        slopes, intercepts = (
            np.append(0, own.estimate[own.parameter.str.startswith(kind)]) for kind in ("disc", "intercept")
        )
        chosen = pd.factorize(data.frame[item], sort=True)[0]
        log_p = log_softmax(np.outer(slopes, nodes) + intercepts[:, None], axis=0)
        log_joint[chosen >= 0] += log_p[chosen[chosen >= 0]]
    assert fit.loglik == pytest.approx(logsumexp(log_joint, axis=1).sum(), abs=0.05)
