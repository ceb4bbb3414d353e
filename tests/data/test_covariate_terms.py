import numpy as np
import pytest

from mixirt.data import Responses, Terms, complete_rows, group_index, group_levels
from mixirt.errors import DataError

EVERYONE = np.ones(200, bool)


def learned(frame, columns, **keywords):
    data = Responses(frame, "q*", **keywords)
    return Terms.learn(data, columns, complete_rows(data, columns), frame.weight.to_numpy()), data


def test_numbers_and_dummies(people):
    terms, data = learned(people, ["age", "region", "psu"], categorical={"region": "nord", "psu": 1.0})
    assert terms.names == ("age", "region[Côte d'Azur]", "region[Süd]", "psu[0]")
    expected = np.column_stack(
        [people.age, people.region == "Côte d'Azur", people.region == "Süd", 1 - people.psu]
    )
    np.testing.assert_array_equal(Terms.model_validate_json(terms.model_dump_json()).matrix(data), expected)
    np.testing.assert_allclose(terms.center, np.average(expected, axis=0, weights=people.weight))
    np.testing.assert_allclose(terms.spread[0] ** 2, np.cov(people.age, aweights=people.weight, ddof=0))


def test_no_columns_give_no_terms(people):
    terms, data = learned(people, [])
    assert terms.matrix(data).shape == (200, 0)


def test_missing_covariates(people):
    people.loc[0, "region"], people.loc[1, "age"] = " ", np.nan
    terms, data = learned(people, ["age", "region"])
    assert complete_rows(data, terms.columns)[:3].tolist() == [False, False, True]
    assert np.isnan(terms.matrix(data)[:2]).tolist() == [[False, True, True], [True, False, False]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["agee"], "Did you mean 'age'"),
        (["age", "one"], "'one' is constant"),
        (["age", "psu", "months"], "'age' and 'months' are collinear"),
        (["infinite"], "infinite value in row 6"),
        (["name"], "like an id"),
        (["typo"], "the text '4o' in row 6"),
        (["age", "empty"], "a value for 'empty'"),
    ],
)
def test_unusable_covariates(people, columns, message):
    sixth = people.index == 5
    frame = people.assign(
        one=0.1,
        months=12 * people.age + 6,
        infinite=np.where(sixth, np.inf, people.age),
        name="p" + people.id,
        typo=people.age.astype(object).mask(sixth, "4o"),
        empty=np.nan,
    )
    with pytest.raises(DataError, match=message):
        learned(frame, columns)


def test_an_unseen_level_is_refused_unless_outside_the_subpopulation(people):
    frame = people.assign(inland=people.region != "Côte d'Azur")
    data = Responses(frame, "q*", subpopulation="inland")
    terms = Terms.learn(data, ["region"], data.design.inside, np.ones(200))
    np.testing.assert_array_equal(np.isnan(terms.matrix(data)[:, 0]), ~frame.inland)
    with pytest.raises(DataError, match="never saw it"):
        terms.matrix(Responses(frame, "q*"))


def test_groups_sort_as_numbers_after_the_reference(people):
    data = Responses(people.assign(g=[10.0, 2.0, np.nan, 3.0] * 50), "q*", categorical={"g": 3})
    levels = group_levels(data, "g", EVERYONE)
    assert levels == ("3", "2", "10")
    assert group_index(data, "g", levels)[:4].tolist() == [2, 1, -1, 0]


@pytest.mark.parametrize("columns", [["age*"], ["age:age2"], ["age,age2"], ["AGE", "a*"]])
def test_patterns_and_ranges(people, columns):
    frame = people.drop(columns="age").assign(age=people.age, age2=people.age**2)
    assert learned(frame, columns)[0].columns == ("age", "age2")


def test_a_pattern_omits_the_items_and_the_design(people):
    design = {"id": "id", "weight": "weight", "strata": "stratum", "psu": "psu"}
    assert learned(people, ["*"], **design)[0].columns == ("age", "region")
    with pytest.raises(DataError, match="selects no column but items"):
        learned(people, ["q*"])
