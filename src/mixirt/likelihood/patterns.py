"""Answers as the E-step reads them: distinct patterns, with their weights and covariates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled_unlocked
from mixirt.likelihood.pattern_trie import PatternTrie
from mixirt.model import Model
from mixirt.parallel import in_slices

_BAND = 2048  # rows whose hashes stay in the cache
_SCRAMBLE = 0x5851F42D4C957F2D


@dataclass(frozen=True)
class Covariates:
    """Centred and scaled terms[row, term], by the option of `Model` that names them, and each row's group."""

    terms: Mapping[str, Floats]
    group: Ints

    @classmethod
    def none(cls, rows: int) -> Self:
        return cls({}, np.zeros(rows, np.intp))

    def __len__(self) -> int:
        return len(self.group)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)({option: values[rows] for option, values in self.terms.items()}, self.group[rows])

    def of(self, model: Model, option: str | None) -> Floats:
        """[row, term]: those that this model uses, which may be none."""
        return self.terms[option] if option and option in model.covariates else np.empty((len(self), 0))

    @property
    def columns(self) -> Floats:
        return np.column_stack([self.group, *self.terms.values()])

    @property
    def complete(self) -> Bools:
        return (self.group >= 0) & ~np.isnan(self.columns).any(axis=1)


@dataclass(frozen=True)
class Patterns:
    """Distinct rows, sorted by profile: a profile is one combination of covariate values."""

    codes: Ints  # [pattern, item]; -1 is no answer
    weight: Floats  # [pattern]
    profile: Ints  # [pattern]
    profiles: Covariates
    sizes: Ints  # [item]
    trie: PatternTrie
    of_row: Ints  # [row]: its pattern

    @classmethod
    def collapse(
        cls, codes: Ints, sizes: Ints, weight: Floats, covariates: Covariates, workers: int | None = 1
    ) -> Self:
        """From codes[row, item]. The result is in a canonical order, so that of the rows changes nothing."""
        profile: Ints = np.zeros(len(codes), np.int64)
        for column in covariates.columns.T:
            if column.min() < column.max():
                profile = _ranks(profile * len(column) + _ranks(column))
        by_item, sizes = np.ascontiguousarray(codes.T, np.int8), sizes.astype(np.int64)
        key = _sort_keys(by_item, profile, int(profile.max()).bit_length(), len(sizes).bit_length())
        of_row, example = _number_distinct(by_item, key, (2 * len(key)).bit_length())
        order, rank = np.argsort(key[example]), np.empty(len(example), np.int32)
        rank[order] = np.arange(len(order))
        of_row, example = rank.take(of_row), example.take(order)
        distinct, profile = np.empty((len(sizes), len(example)), np.int8), profile[example]
        in_slices(
            lambda items: _copy_columns(by_item[items], example, distinct[items]), *distinct.shape, workers
        )
        return cls(
            distinct.T,
            _totals(of_row, weight),
            profile,
            covariates[example[np.searchsorted(profile, np.arange(profile[-1] + 1))]],
            sizes,
            PatternTrie.grow(distinct, sizes, workers),
            of_row,
        )

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def profile_weight(self) -> Floats:
        return _totals(self.profile, self.weight)

    @cached_property
    def category_counts(self) -> Floats:
        """[item, category]: its weight, padded with zeros."""
        counts = np.zeros((len(self.sizes), self.sizes.max()))
        _count_answers(np.ascontiguousarray(self.codes.T), self.sizes, self.weight, counts)
        return counts

    def extreme(self, top: bool) -> Bools:
        """[pattern]: it holds only the lowest answers, or only the highest."""
        end = (top * (self.sizes - 1)).astype(np.int8)
        extreme: Bools = ((self.codes < 0) | (self.codes == end)).all(axis=1)
        return extreme

    @cached_property
    def most_answers(self) -> int:
        return int(_most_answers(np.ascontiguousarray(self.codes.T)))


@compiled_unlocked
def _sort_keys(by_item: Ints, profile: Ints, profile_bits: int, item_bits: int) -> Ints:
    """[row]: its profile, then its first answered item, to keep booklets together, then a hash."""
    n_items, n_rows = by_item.shape
    key, first = np.zeros(n_rows, np.uint64), np.zeros(n_rows, np.int16)
    for start in range(0, n_rows, _BAND):
        hashes, firsts, factor = key[start : start + _BAND], first[start : start + _BAND], np.uint64(0)
        for item in range(n_items - 1, -1, -1):
            codes = by_item[item, start : start + _BAND]
            factor = (factor ^ factor >> np.uint64(29)) * np.uint64(_SCRAMBLE) + np.uint64(_SCRAMBLE)
            for row in range(len(codes)):
                hashes[row] += factor * np.uint64(codes[row] + 1)
            for row in range(len(codes)):
                firsts[row] = item if codes[row] >= 0 else firsts[row]
    for row in range(n_rows):
        lead = np.uint64(profile[row] << item_bits | first[row])
        key[row] = lead << np.uint64(64 - profile_bits - item_bits) | key[row] >> np.uint64(
            profile_bits + item_bits
        )
    return key


@compiled_unlocked
def _number_distinct(by_item: Ints, key: Ints, bits: int) -> tuple[Ints, Ints]:
    """Each row's pattern, and a row for each pattern, by a hash table with 2 ** bits places.

    Equal keys are not trusted to mean equal answers.
    """
    of_row, example = np.empty(len(key), np.int32), np.empty(len(key), np.int32)
    table, count = np.zeros(1 << bits, np.int32), 0  # a pattern's number from 1, or 0
    for row in range(len(key)):
        place = np.int64(key[row] * np.uint64(_SCRAMBLE) >> np.uint64(64 - bits))
        while table[place]:
            other, differences = example[table[place] - 1], 0
            if key[other] == key[row]:
                for item in range(len(by_item)):
                    differences += by_item[item, row] != by_item[item, other]
                if not differences:
                    break
            place = (place + 1) & (len(table) - 1)
        if not table[place]:
            example[count], count = row, count + 1
            table[place] = count
        of_row[row] = table[place] - 1
    return of_row, example[:count]


@compiled_unlocked
def _copy_columns(by_item: Ints, which: Ints, chosen: Ints) -> None:
    for item in range(len(by_item)):
        codes, own = by_item[item], chosen[item]
        for at in range(len(which)):
            own[at] = codes[np.uint32(which[at])]


@compiled_unlocked
def _most_answers(by_item: Ints) -> int:
    answers, most = np.zeros(by_item.shape[1], np.int16), 0
    for item in range(len(by_item)):
        codes = by_item[item]
        for pattern in range(len(codes)):
            answers[pattern] += codes[pattern] >= 0
    for count in answers:
        most = max(most, int(count))
    return most


@compiled_unlocked
def _count_answers(by_item: Ints, sizes: Ints, weight: Floats, counts: Floats) -> None:
    for item in range(len(sizes)):
        codes = by_item[item]
        for category in range(sizes[item]):
            total = 0.0
            for pattern in range(len(codes)):
                total += weight[pattern] if codes[pattern] == category else 0.0
            counts[item, category] = total


def _totals(bins: Ints, weight: Floats) -> Floats:
    return np.bincount(bins, weight).astype(float, copy=False)


def _ranks(keys: Ints | Floats) -> Ints:
    ranks: Ints = np.unique(keys, return_inverse=True)[1]
    return ranks
