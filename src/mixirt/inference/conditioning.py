"""The conditioning variables of plausible values: a table's background columns, as regressors.

As in large-scale assessments, categories and missing values become indicators, and many terms are reduced
to principal components. The user need not have named these columns, so nothing in them is refused.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtri

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data import Responses
from mixirt.data.cells import shown
from mixirt.data.missing_codes import is_customary_code
from mixirt.errors import DataError, listing

_FEW_VALUES = 12  # numbers with no more values than this are taken as categories too
_FEWEST_PEOPLE = 5  # for a category to have an indicator
_MOST_LEVELS = 500
_FARTHEST = 5.0  # in SDs, so that no one person decides a slope
_DETERMINED = 0.03  # a term with less than this share of its variance left follows from the answers
_ROWS_TESTED = 10_000
_PEOPLE_A_TERM = 20

# Names, in lower case with their words joined by underscores
_IDS = re.compile(
    r"(.*_)?(id|uid|uuid)(_.*|\d*)|(case|stud|stu|subj|resp|p|hh)id|id(stud|school|class|teach)\w*"
    r"|seqn|index|row|unnamed.*|person|subject|respondent|participant"
)
_DESIGN = re.compile(
    r"(?!.*(birth|body|kg|lb))((.*_)?(weights?|replicates?|psu|strat(a|um))\d*(_.*)?|.*wgt.*|.*wts?\d*(_.*)?"
    r"|w|rep_?\d.*|(wt|jk|brr|sdmv|repw|w_fst).*|(p|f|sampl\w*|survey|person|final)weights?\d*)"
)
_DRAWS = re.compile(r"(theta(_.*)?|class)_\d+|pv_?\d+.*")
_GROUPS = re.compile(r"school|site|clinic|cent(re|er)|country|state|region|district|booklet")


@dataclass(frozen=True)
class Background:
    """The usable columns as terms: standardised numbers, and indicators."""

    terms: Mapping[str, Floats]  # by column, [row, term]
    left_out: Mapping[str, str]  # by column, the reason

    @classmethod
    def of_table(cls, data: Responses, rows: Bools, codes: Ints, taken: Collection[str]) -> "Background":
        """Every usable column but those `taken`. `codes[row, item]` are the answers in `rows`."""
        terms, left_out = {}, {}
        names = [name for name in data.table.names if name not in taken]
        replicates = set(_replicate_weights(data, names))
        for name in names:
            if name in replicates:
                left_out[name] = "weights or design"
            elif reason := _reason_in_name(name):
                left_out[name] = reason
            elif (own := _terms(data, name, rows)).size:
                terms[name] = own
            else:
                left_out[name] = "ids, free text or constant"
        left_out |= dict.fromkeys(_made_from_answers(terms, codes), "made from the items")
        return cls({name: own for name, own in terms.items() if name not in left_out}, left_out)

    @classmethod
    def of_columns(cls, data: Responses, rows: Bools, names: Iterable[str]) -> "Background":
        terms = {name: _terms(data, name, rows, named=True) for name in names}
        if unusable := [repr(name) for name, own in terms.items() if not own.size]:
            raise DataError(
                f"Plausible values cannot be conditioned on {listing(unusable)}: a column must hold numbers "
                f"that vary, or categories of at least {_FEWEST_PEOPLE} people. Leave it out."
            )
        return cls(terms, {})

    def regressors(self, weight: Floats, scores: Floats, most: int) -> Floats:
        """[row, regressor], centred: the terms themselves, or if they are too many, a reduction of them.

        Principal components can miss a term that is unrelated to the rest, such as sex. So the terms that go
        clearly with scores[row, feature] are kept whole, and the components are those of what they leave.
        """
        terms, share = np.hstack(list(self.terms.values()), dtype=float), weight / weight.sum()
        terms -= share @ terms
        # Rows of weight 0 may differ in ways that the others do not, and no coefficient is known for those.
        if not share.all():
            values, axes = np.linalg.eigh((terms.T * share) @ terms)
            terms -= terms @ axes[:, values < 1e-10] @ axes[:, values < 1e-10].T
        most = min(most, max(int(weight.sum() / _PEOPLE_A_TERM), 2))
        if terms.shape[1] <= most:
            return terms
        scores = scores - share @ scores
        variance = (terms**2).T @ (share[:, None] * scores) ** 2
        z = (np.abs((terms.T * share) @ scores) / np.sqrt(variance + 1e-300)).max(axis=1)
        clear = np.count_nonzero(z > -ndtri(0.025 / variance.size))  # Bonferroni
        kept = terms[:, np.argsort(-z, kind="stable")[: min(clear, most // 2)]]
        root = np.sqrt(share)[:, None]
        terms -= kept @ np.linalg.lstsq(root * kept, root * terms)[0]
        axes = np.linalg.eigh((terms.T * share) @ terms)[1][:, kept.shape[1] - most :]
        return np.hstack([kept, terms @ (axes * np.sign(axes.sum(axis=0)))])


def _reason_in_name(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).casefold()
    reasons = {_IDS: "ids, free text or constant", _DESIGN: "weights or design", _DRAWS: "plausible values"}
    return next((reason for pattern, reason in reasons.items() if pattern.fullmatch(words)), None)


def _replicate_weights(data: Responses, names: list[str]) -> Iterator[str]:
    """Undeclared ones: any long numbered series of fractions that are never negative."""
    stems = {name: re.sub(r"\d+", "", name) for name in names}
    sizes = Counter(stems.values())
    for name in names:
        if sizes[stems[name]] >= 20 and pd.api.types.is_float_dtype(data.frame[name]):
            values = data.frame[name].to_numpy(float, na_value=0.0)
            if values.min() >= 0 and len(np.unique(values[np.floor(values) != values])) > 50:
                yield name


def _terms(data: Responses, name: str, rows: Bools, named: bool = False) -> Floats:
    """[row, term]: a column's numbers, and an indicator for each category, missing code and blank."""
    if data.frame[name].dtype == object and not all(map(pd.api.types.is_hashable, data.frame[name])):
        return np.empty((np.count_nonzero(rows), 0))  # lists, as Parquet files may hold
    cells, positions = data.table.cells(name)
    positions = positions[rows]
    level = pd.factorize(np.array([shown(cell).casefold() for cell in cells]))[0][positions]
    numbers = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])[positions]
    is_text = np.array([isinstance(cell, str) for cell in cells])[positions]
    sizes, known = np.bincount(level), np.isfinite(numbers)
    is_nominal = name in data.recipe.categorical or _GROUPS.fullmatch(name.casefold())
    linear = []
    if is_nominal or is_text.sum() > known.sum():
        known[:] = False
        if (sizes[level] < _FEWEST_PEOPLE).sum() > (is_text | np.isfinite(numbers)).sum() / 2:
            return np.empty((len(level), 0))
    elif not named and _is_serial_number(numbers):
        return np.empty((len(level), 0))
    else:
        known &= ~np.isin(numbers, _missing_codes(numbers[known]))
    if (count := len(np.unique(numbers[known]))) > 2:
        values = np.clip(numbers[known], *_fences(numbers[known]))
        linear = [np.zeros(len(level))]
        linear[0][known] = np.clip((values - values.mean()) / values.std(), -_FARTHEST, _FARTHEST)
        if count > _FEW_VALUES and not data.table.level_labels(name):
            level = np.where(known, len(sizes), level)
    level = np.where(np.bincount(level)[level] < _FEWEST_PEOPLE, len(sizes) + 1, level)  # rare ones together
    sizes = np.bincount(level)
    others = np.argsort(-sizes, kind="stable")[1:_MOST_LEVELS]
    return np.column_stack([*linear, level[:, None] == others[sizes[others] >= _FEWEST_PEOPLE]]).astype("f4")


def _is_serial_number(numbers: Floats) -> bool:
    """Whole numbers that all differ, and are in order, nearly consecutive, or long and of one length."""
    if not np.isfinite(numbers).all() or (numbers % 1).any() or len(np.unique(numbers)) < 0.99 * len(numbers):
        return False
    low, high = numbers.min(), numbers.max()
    is_long = low >= 1e5 and high < 10 * low
    return bool((np.diff(numbers) >= 0).all() or high - low < 3 * len(numbers) or is_long)


def _missing_codes(numbers: Floats) -> Floats:
    """Values such as -9, 77 or 999 at either end, and common values far from the rest.

    A true value that is taken for a code does no harm, since it gets an indicator of its own.
    """
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) < 3:
        return values[:0]
    customary = np.zeros(len(values), bool)
    for end in (slice(6), slice(-6, None)):
        customary[end] = [is_customary_code(value) for value in values[end]]
    plain = values[~customary] if (~customary).any() else values
    low, high = _fences(plain)
    apart = (values < plain[0] - 1) | (values > plain[-1] + 1) | ((values < 0) & (plain[0] >= 0))
    far = ((values < low) | (values > high)) & (counts >= _FEWEST_PEOPLE)
    codes: Floats = values[(customary & apart) | far]
    return codes


def _fences(numbers: Floats) -> tuple[float, float]:
    """Limits for outliers. They come from the distinct values, as most people may share one."""
    low, high = np.quantile(np.unique(numbers), [0.2, 0.8], method="nearest")
    margin = 5 * (high - low) or np.inf
    return low - margin, high + margin


def _made_from_answers(terms: Mapping[str, Floats], codes: Ints) -> list[str]:
    """Totals, cut-offs, recoded items and follow-up questions, which would count the answers twice.

    Each has a term that the answers all but determine, beyond what follows from which items were answered.
    """
    if not terms:
        return []
    rows = slice(None, None, 1 + len(codes) // _ROWS_TESTED)
    owners = np.array([name for name, own in terms.items() for _ in own.T])
    values, codes = np.hstack([own[rows] for own in terms.values()], dtype=float), codes[rows]
    booklet = np.unique(codes < 0, axis=0, return_inverse=True)[1].ravel()
    pattern = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    total = np.unique(booklet + 1j * codes.sum(axis=1), return_inverse=True)[1]
    made = _is_constant_within(values, pattern, booklet) | _is_constant_within(values, total, booklet)

    indicators = np.hstack([item[:, None] == np.arange(1, item.max() + 1) for item in codes.T])
    answers = indicators if indicators.shape[1] < len(codes) / 5 else np.maximum(codes, 0)
    asked = np.column_stack([np.ones(len(codes)), codes < 0])
    if len(codes) > 2 * (answers.shape[1] + asked.shape[1]):
        before, after = (
            values - given @ np.linalg.lstsq(given, values)[0]
            for given in (asked, np.hstack([asked, answers]))
        )
        left = (after.var(axis=0) + 1e-9) / (before.var(axis=0) + 1e-9)
        made |= left < _DETERMINED
        firsts = np.array([k for k in np.sort(np.unique(owners, return_index=True)[1]) if not made[k]], int)
        if 0 < len(firsts) < len(codes) / 5:
            made[firsts] = _is_grand_total(before[:, firsts], after[:, firsts], left[firsts])
    return list(dict.fromkeys(owners[made].tolist()))


def _is_constant_within(values: Floats, groups: Ints, booklet: Ints) -> Bools:
    """[term]: among people who share a group with others, it varies within booklets but not within groups."""
    shared = np.bincount(groups)[groups] > 1

    def variance_within(labels: Ints) -> Floats:
        index = np.unique(labels[shared], return_inverse=True)[1]
        sums = csr_array((np.ones(len(index)), (index, np.arange(len(index))))) @ values[shared]
        squares: Floats = (values[shared] ** 2).sum(axis=0) - (1 / np.bincount(index)) @ sums**2
        return squares / (len(index) - len(sums))

    if shared.sum() < 40:
        return np.zeros(values.shape[1], bool)
    varies = (values[shared] != np.median(values[shared], axis=0)).sum(axis=0) >= 2 * _FEWEST_PEOPLE
    constant: Bools = variance_within(groups) + 1e-9 < _DETERMINED * variance_within(booklet)
    constant &= varies
    return constant


def _is_grand_total(before: Floats, after: Floats, left: Floats) -> Bools:
    """[term]: a sum of these items and other columns, from its residuals before and after the answers.

    Each part of such a sum follows from the rest too, so the term that is closest to the answers is taken.
    """
    found = np.zeros(len(left), bool)
    while len(rest := np.flatnonzero(~found)):
        precision_before, precision_after = (
            np.diag(np.linalg.inv(part[:, rest].T @ part[:, rest] / len(part) + 1e-8 * np.eye(len(rest))))
            for part in (before, after)
        )
        if not len(suspects := rest[precision_before < _DETERMINED * precision_after]):
            break
        found[suspects[left[suspects].argmin()]] = True
    return found
