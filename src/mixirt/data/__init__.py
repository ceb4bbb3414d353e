"""From a file or a table to checked answers, covariates and a survey design."""

from mixirt.data.coding import Coding
from mixirt.data.covariates import (
    Terms,
    complete_rows,
    covariate_columns,
    group_index,
    group_levels,
    non_answer_notices,
)
from mixirt.data.design import Design
from mixirt.data.reading import read
from mixirt.data.recipe import Recipe
from mixirt.data.responses import Responses
from mixirt.data.whole_numbers import NO_ANSWER
from mixirt.data.writing import write_csv, write_text

__all__ = [
    "NO_ANSWER",
    "Coding",
    "Design",
    "Recipe",
    "Responses",
    "Terms",
    "complete_rows",
    "covariate_columns",
    "group_index",
    "group_levels",
    "non_answer_notices",
    "read",
    "write_csv",
    "write_text",
]
