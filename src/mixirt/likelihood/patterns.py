"""Answers as the kernel reads them: distinct patterns, with their weights and covariates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.kernel import Tree


@dataclass(frozen=True)
class Covariates:
    """Centred and scaled terms, each [row, term], and each row's known group."""

    trait: Floats
    classes: Floats
    zero: Floats
    group: Ints

    @classmethod
    def none(cls, rows: int) -> Self:
        empty = np.empty((rows, 0))
        return cls(empty, empty, empty, np.zeros(rows, np.intp))

    def __len__(self) -> int:
        return len(self.group)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(self.trait[rows], self.classes[rows], self.zero[rows], self.group[rows])

    @property
    def columns(self) -> Floats:
        return np.column_stack([self.group, self.trait, self.classes, self.zero])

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
    tree: Tree
    of_row: Ints  # [row]: its pattern

    @classmethod
    def collapse(cls, codes: Ints, sizes: Ints, weight: Floats, covariates: Covariates) -> Self:
        """The result is in a canonical order, so the order of the rows changes nothing."""
        profile: Ints = np.zeros(len(codes), np.int64)
        for column in covariates.columns.T:
            if column.min() < column.max():
                level, levels = pd.factorize(column, sort=True)
                profile = _ranks(profile * len(levels) + level)
        key, room, first = profile.copy(), int(profile.max()) + 1, 0
        codes, bases = np.ascontiguousarray(codes, np.int8), sizes.astype(np.int64) + 1
        for item, base in enumerate(bases.tolist()):
            if room * base >= 2**63:
                key = _ranks(_append_digits(key, codes, bases, first, item))
                room, first = int(key.max()) + 1, item
            room *= base
        of_row = _ranks(_append_digits(key, codes, bases, first, len(bases)))
        example = _examples(of_row)
        codes = codes[example]
        return cls(
            codes,
            _totals(of_row, weight),
            profile[example],
            covariates[_examples(profile)],
            sizes,
            Tree.grow(codes, sizes),
            of_row,
        )

    def __len__(self) -> int:
        return len(self.weight)

    def reweighted(self, weight: Floats) -> Self:
        return replace(self, weight=weight)

    @cached_property
    def profile_weight(self) -> Floats:
        return _totals(self.profile, self.weight)

    @cached_property
    def category_counts(self) -> list[Floats]:
        """Per item, the weight of each category."""
        counts = _count_answers(self.codes, self.weight, int(self.sizes.max()))
        return [own[:size] for own, size in zip(counts, self.sizes, strict=True)]

    def extreme(self, top: bool) -> Bools:
        """[pattern]: it holds only the lowest answers, or only the highest."""
        end = (top * (self.sizes - 1)).astype(np.int8)
        extreme: Bools = ((self.codes < 0) | (self.codes == end)).all(axis=1)
        return extreme

    @cached_property
    def most_answers(self) -> int:
        return int(np.count_nonzero(self.codes >= 0, axis=1).max())


@compiled
def _append_digits(key: Ints, codes: Ints, bases: Ints, first: int, last: int) -> Ints:
    for row in range(len(key)):
        number = key[row]
        for item in range(first, last):
            number = number * bases[item] + codes[row, item] + 1
        key[row] = number
    return key


@compiled
def _count_answers(codes: Ints, weight: Floats, most: int) -> Floats:
    counts = np.zeros((codes.shape[1], most + 1))  # no answer, -1, lands in the last column
    for row in range(len(codes)):
        for item in range(codes.shape[1]):
            counts[item, codes[row, item]] += weight[row]
    return counts


def _totals(bins: Ints, weight: Floats) -> Floats:
    return np.bincount(bins, weight).astype(float, copy=False)


def _ranks(keys: Ints) -> Ints:
    ranks: Ints = np.unique(keys, return_inverse=True)[1]
    return ranks


def _examples(ranks: Ints) -> Ints:
    """For each rank, a position that holds it."""
    positions = np.empty(ranks.max() + 1, np.intp)
    positions[ranks] = np.arange(len(ranks))
    return positions
