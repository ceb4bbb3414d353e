"""Structures that no data could determine are refused with the reason, and the others are not."""

import numpy as np
import pytest
from structures import THREE, TWO, data_for

import mixirt as mx
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.parameterisation import Parameterisation


def check(options):
    model = mx.Model(**{"family": "graded"} | options)
    parameterisation = Parameterisation(model, EstimationData.prepare(data_for("two factors"), model).schema)
    parameterisation.check_identifiable()
    return len(parameterisation)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"factors": {"a": "item*", "b": "item*"}}, "not identified"),
        ({"factors": {"a": "item*", "b": "item6:item9"}}, "not identified"),
        ({"factors": {"a": "item1:item8", "b": "item9"}}, "'b' has fewer than two items"),
        ({"factors": {"a": "item1:item4", "b": "item5:item8"}}, "no factor for item9"),
        ({"factors": 6}, "not identified"),  # past Ledermann's bound, which is 5 for nine items
        ({"specific": {"s": "item*"}}, "not identified"),
        ({"specific": {"s": "item1:item4", "t": "item1:item4"}}, "not identified"),
        ({"specific": {"s": {"item1": "free", "item2": "free"}}}, "not identified.*'s'"),
        ({"specific": {"s": "item1"}}, "not identified|two items"),
        (
            {"factors": TWO, "specific": {"s": "item1:item5", "t": "item6:item9"}, "family": "pcm"},
            "not identified",
        ),
        ({"factors": 2, "family": "pcm"}, "need free discriminations"),
        ({"factors": 2, "zero_inflated": "each"}, "each factor's items"),
        ({"trait": "none", "style": True}, "no trait"),
    ],
    ids=str,
)
def test_refused(options, reason):
    with pytest.raises(mx.ModelError, match=reason):
        check(options)


@pytest.mark.parametrize(
    ("options", "beyond_the_thresholds"),
    [
        ({"factors": THREE}, 9 + 3),
        ({"factors": {"a": "item1:item7", "b": "item8:item9"}}, 9 + 1),
        ({"factors": {"a": "item1:item6", "b": "item4:item9"}}, 12 + 1),
        ({"factors": TWO, "family": "pcm"}, 2 + 1),
        ({"factors": 2}, 18 - 1),
        ({"factors": 5}, 45 - 10),
        ({"specific": THREE}, 9 + 9),
        ({"specific": THREE, "family": "pcm"}, 1 + 3),
        ({"specific": {"s": "item1:item2"}}, 9 + 1),
        ({"factors": TWO, "specific": {"s": ["item1", "item6"]}}, 9 + 1 + 1),
        ({"style": True}, 9 + 2),
        ({"factors": THREE, "zero_inflated": "each"}, 9 + 3 + 3 + 3),
    ],
    ids=str,
)
def test_allowed_with_the_textbook_s_count_of_parameters(options, beyond_the_thresholds):
    assert check(options) == 27 + beyond_the_thresholds


def test_groups_that_no_item_links_are_refused():
    frame = data_for("two factors").frame.copy()
    frame.loc[frame["woman"] == 0, "item1":"item5"] = frame.loc[frame["woman"] == 1, "item6":"item9"] = np.nan
    with pytest.raises(mx.ModelError, match="No shared item links"):
        mx.fit(mx.Model("graded", groups="woman"), mx.Responses(frame, "item*"))
