import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.data import NO_ANSWER, Responses
from mixirt.errors import DataError
from mixirt.results.simulation import as_asked

ITEMS = [f"q{j}" for j in range(1, 10)]
RULE = {"q3:q9": "q1,q2"}


def interview(seed=0, n=1500, fill=np.nan):
    """A normal 2PL, with q3 to q9 behind the stems q1 and q2."""
    rng = np.random.default_rng(seed)
    slope, difficulty = np.linspace(2, 1.2, 9), np.array([0.5, 0.7, 0, 0.3, 0.6, 0.9, 1.2, 1.4, 1.6])
    answers = 1.0 * (rng.random((n, 9)) < expit(slope * (rng.standard_normal((n, 1)) - difficulty)))
    answers[answers[:, :2].sum(axis=1) == 0, 2:] = fill
    return pd.DataFrame(answers, columns=ITEMS)


def blanks(data):
    return (data.values == NO_ANSWER).astype(int).tolist()


@pytest.fixture(scope="module")
def fit():
    return mx.fit("2pl", Responses(interview(fill=0), asked_if=RULE))


@pytest.mark.parametrize(
    ("frame", "keywords"),
    [
        (interview(fill=0), {}),
        (interview(fill=8), {"missing": 8}),
        (interview().astype(object).fillna("Not asked"), {}),
        (interview(fill=-1) + 1, {}),  # answers 1 and 2, skips 0
        (2 - interview(fill=0), {"reverse": "q*"}),  # 1 is yes, and skips are 2, for no
        (2 - interview(fill=2), {"reverse": "q*"}),  # skips are 0, which is beyond yes
        (interview(fill=0).replace({0: "No", 1: "Yes"}), {}),
    ],
)
def test_skips_are_missing_however_they_were_coded(frame, keywords):
    data = Responses(frame, asked_if=RULE, **keywords)
    assert blanks(data) == interview().isna().astype(int).to_numpy().tolist()
    assert not any("Against" in notice for notice in data.notices)


def test_the_likelihood_is_that_of_the_answers_asked(fit):
    table = fit.items.pivot(index="item", columns="parameter", values="estimate").loc[ITEMS]
    nodes = np.linspace(-7, 7, 281)
    p = expit(table["discrimination"].to_numpy() * (nodes[:, None] - table["difficulty"].to_numpy()))
    y = interview().to_numpy()
    log_prior = -(nodes**2) / 2 - logsumexp(-(nodes**2) / 2)
    expected = logsumexp((y == 1) @ np.log(p).T + (y == 0) @ np.log1p(-p).T + log_prior, axis=1).sum()
    assert fit.loglik == pytest.approx(expected, abs=0.01)


def test_chains_are_applied_in_order_and_a_missing_stem_loses_no_symptom():
    rows = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [None, 1, 1], [None, 0, 0], [1, None, 1]]
    data = Responses(pd.DataFrame(rows, columns=list("abc")), asked_if={"c": "b", "b": "a"})
    assert blanks(data) == [[0, 1, 1], [0, 0, 1], [0, 0, 0], [1, 0, 0], [1, 1, 1], [0, 1, 0]]


def test_answers_after_a_missing_stem_stand_if_skips_are_blank():
    frame = interview()
    frame.loc[::7, "q1"] = np.nan
    assert blanks(Responses(frame, asked_if=RULE)) == blanks(Responses(frame))


def test_a_few_contradictions_get_a_notice():
    frame = interview(fill=0)
    frame.loc[frame.index[frame.q1 + frame.q2 == 0][:3], "q5"] = 1
    data = Responses(frame, asked_if=RULE)
    assert blanks(data) == blanks(Responses(interview()))
    assert "Against the skip rule, 3 of the" in data.notices[0]


@pytest.mark.parametrize(
    ("frame", "rule", "message"),
    [
        (interview(), {"q3:q9": "q1"}, "lists every stem"),
        (interview().assign(q1=lambda f: 1 - f.q1, q2=lambda f: 1 - f.q2), RULE, "add the stem to `reverse`"),
        (interview(), {"q3": "q4", "q4": "q3"}, "circle"),
        (interview(), {"q3": "q3"}, "other than the stems"),
        (interview(), {"q3": "q10"}, "no column 'q10'"),
        (interview().assign(age=1), {"q3": "age"}, "`items` does not select"),
        (interview(), "q1", "maps items to their stems"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(frame, rule, message):
    with pytest.raises(DataError, match=message):
        Responses(frame, "q*", asked_if=rule)


def test_a_saved_model_applies_its_rule_to_new_rows(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    loaded, expected = mx.load(tmp_path / "model.json"), fit.score().head(40)
    assert json.loads((tmp_path / "model.json").read_text())["data"]["recipe"]["asked_if"]
    rows = interview(fill=0).head(40)
    for new in (rows, Responses(rows), interview().head(40)):
        pd.testing.assert_frame_equal(loaded.score(new), expected)
    for row in (int(expected.theta.argmin()), int(expected.theta.argmax())):
        assert loaded.score(rows.iloc[[row]]).theta.item() == pytest.approx(expected.theta[row])


def test_simulated_people_are_skipped_by_their_own_stems(fit):
    frame = fit.simulate(4000).frame
    assert ((frame.q1 + frame.q2 == 0).to_numpy() == frame[ITEMS[2:]].isna().to_numpy().T).all()
    assert frame.q3.isna().mean() == pytest.approx(interview().q3.isna().mean(), abs=0.03)


def test_a_replicate_keeps_the_blanks_that_have_other_reasons(fit):
    coding = fit.record.parameterisation.schema.coding
    assert coding.skip_rules == [([2, 3, 4, 5, 6, 7, 8], [0, 1])]
    observed = np.array([[0, 0] + [-1] * 7, [1, 0, -1] + [0] * 6, [1, 0] + [1] * 7])
    drawn = np.array([[1] * 9, [1] * 9, [0, 0] + [1] * 7])
    assert as_asked(coding, drawn, observed).tolist() == [[1] * 9, [1, 1, -1] + [1] * 6, [0, 0] + [-1] * 7]


@pytest.mark.parametrize(
    "options", [["q3:q9=q1,q2", "q9=q8"], ["q3:q9=q1,q2,q9=q8"], ["q3,q4:q9=q1,q2", "q9=q8"]]
)
def test_the_command_line_takes_several_rules(options):
    frame = interview(fill=0).assign(q9=lambda f: f.q9 * f.q8)
    data = Responses(frame, **DataOptions(asked_if=options)._keywords())
    assert blanks(data) == blanks(Responses(frame, asked_if=RULE | {"q9": "q8"}))
    with pytest.raises(DataError, match="ITEMS=STEMS"):
        DataOptions(asked_if=["q1,q2"])._keywords()
