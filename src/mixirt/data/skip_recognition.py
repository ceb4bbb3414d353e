"""Recognising a skip rule that the user has not declared.

A candidate is a set of stems, and the items that are (nearly) always blank or at their lowest when all the
stems are at theirs. Steep items, rare symptoms and a zero class give such patterns too, so a candidate must
pass one of three tests, none of which assumes a distribution for the trait:

- Blank skips: an item is answered by most people above the stems' lowest answer, and by none of the others.
- Several stems: under any monotone model of one trait, two stems are positively associated among the people
  who endorse a gated item and no other stem (Holland and Rosenbaum 1986), so n₀₀ ≥ n₁₀·n₀₁ / n₁₁. A rule
  makes n₀₀ zero.
- One stem: at equal scores on the other items, its odds ratio with the gated items is far beyond those of
  the test's other pairs (Mantel and Haenszel 1959).
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
from scipy.special import bdtr, comb

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.data.cells import subsample
from mixirt.data.skip_candidates import ERROR_RATE, candidate_stems, on_all, people, rows_of
from mixirt.data.skip_rules import SkipRule
from mixirt.data.whole_numbers import NO_ANSWER

_P_VALUE = 1e-4  # of tests that are themselves conservative
_MARGIN = 20  # how many times as many contradictions must be expected as are found
_LEAST_ODDS_RATIO = 20


class SkipSearch:
    """From values[row, item], with the rules known so far applied, and each item's lowest code."""

    def __init__(self, values: Ints, lowest: Sequence[int], counts: Floats) -> None:
        rows = subsample(counts > 0, values.shape[1])
        by_item = np.ascontiguousarray(values.T if len(rows) == len(values) else values[rows].T)
        self.counts = np.asarray(counts[rows], float)
        # Each is [item, row].
        self.answered: Bools = by_item != NO_ANSWER
        self.at_lowest: Bools = by_item == np.array(lowest, by_item.dtype)[:, None]
        self.above: Bools = self.answered & ~self.at_lowest

    def rules(self, always_asked: Collection[int]) -> list[tuple[list[int], list[int]]]:
        """The gated items and the stems of each rule that passes a test, those that gate the most first."""
        flags, found = (self.answered, self.above, self.at_lowest, self.counts), []
        for stems in map(np.array, candidate_stems(*flags)):
            is_free = np.ones(len(self.above), bool)
            is_free[stems] = is_free[list(always_asked)] = False
            is_blank, are_skips, is_lowest = _behind(stems, is_free, *flags)
            if self._are_filled(stems, is_lowest.nonzero()[0]):
                found.append((np.flatnonzero(is_blank | is_lowest).tolist(), stems.tolist()))
            elif are_skips:
                found.append((np.flatnonzero(is_blank).tolist(), stems.tolist()))
        return sorted(found, key=lambda rule: (-len(rule[0]), len(rule[1])))

    def _are_filled(self, stems: Ints, gated: Ints) -> bool:
        """Whether these items' lowest answers, where the stems are at theirs, stand for skips."""
        if not len(gated):
            return False
        against, endorse_none, p_value = _stem_tests(
            stems, gated, self.answered, self.above, self.at_lowest, self.counts
        )
        if len(gated) < 4 and endorse_none < 5 + _MARGIN * against:  # a copy of a stem, or their total
            return False
        if len(stems) == 1:
            expected, found = self._expected_if_steep(stems[0], gated)
            share = expected / (expected + found + 1)
            is_telling = ERROR_RATE * expected >= against
            p_value = float(bdtr(against, int(found + against) + 1, share)) if is_telling else 1.0
        if p_value >= _P_VALUE:
            return False
        # Stems that stand together before their items are expected. Others were picked from many.
        is_usual = stems[-1] - stems[0] < len(stems) and gated[0] > stems[0]
        choices = 1 if is_usual else comb(len(self.above), len(stems)) * comb(len(self.above), len(gated))
        return bool(p_value < _P_VALUE / choices)

    def _expected_if_steep(self, stem: int, gated: Ints) -> tuple[float, float]:
        """The answers expected to contradict the rule, and those above the lowest among comparable people.

        The odds ratio with the stem is taken to be the square of the test's usual one, and at least 20.
        """
        asked, skipped, is_asked = self.above[stem], self.at_lowest[stem], self.answered.copy()
        is_asked[gated] &= ~skipped
        ratio = max(_LEAST_ODDS_RATIO, self._usual_odds_ratio(is_asked) ** 2)
        score, expected, found = self.above.sum(axis=0) - asked, 0.0, 0.0
        for above, answered in zip(self.above[gated], self.answered[gated], strict=True):
            counts = self.counts * answered
            yes, no, others = (
                np.bincount(score - above, counts * rows) for rows in (asked & above, asked & ~above, skipped)
            )  # [rest score]
            others[0] = min(others[0], counts @ asked)  # the rest may be a zero class
            expected += float(others @ (yes / (yes + ratio * (no + 1))))
            found += float(yes @ (others > 0))
        return expected, found

    def _usual_odds_ratio(self, is_asked: Bools) -> float:
        """The median, over items that are neighbours in difficulty, of the ratio given the rest score."""
        score, ratios = self.above.sum(axis=0), []
        for j, k in pairwise(np.argsort(self.above @ self.counts)):
            first, second = self.above[j], self.above[k]
            cells, counts = 4 * (score - first - second) + 2 * first + second, self.counts * is_asked[j]
            n00, n01, n10, n11 = np.bincount(cells, counts * is_asked[k], 4 * len(is_asked)).reshape(-1, 4).T
            size = np.maximum(n00 + n01 + n10 + n11, 1)
            ratios.append((n00 * n11 / size).sum().clip(0.5) / (n01 * n10 / size).sum().clip(0.5))
        return float(np.median(ratios))


@compiled
def _behind(
    stems: Ints, is_free: Bools, answered: Bools, above: Bools, at_lowest: Bools, counts: Floats
) -> tuple[Bools, bool, Bools]:
    """Where all stems are at their lowest: the blank items, whether those are skips, and the lowest items."""
    asked, skipped = _on_any(above, stems), on_all(at_lowest, stems)
    n_asked, n_skipped, rows = (
        people(counts, asked, asked),
        people(counts, skipped, skipped),
        rows_of(skipped),
    )
    is_blank, are_skips, is_lowest = np.zeros(len(above), np.bool_), False, np.zeros(len(above), np.bool_)
    for item in range(len(above)):
        if not is_free[item]:
            continue
        given = against = 0.0
        for row in rows:
            given += counts[row] * answered[item, row]
            against += counts[row] * above[item, row]
        if given <= ERROR_RATE * n_skipped:
            taken = people(counts, asked, answered[item])
            if taken > 0 and given <= ERROR_RATE * taken:
                is_blank[item] = _fisher_p(given, n_skipped - given, taken, n_asked - taken) < _P_VALUE**2
                are_skips |= is_blank[item] and taken >= 0.8 * n_asked
        elif given > n_skipped / 2 and against <= ERROR_RATE * n_skipped:
            endorsed = people(counts, asked, above[item])
            is_lowest[item] = endorsed > 0 and against <= ERROR_RATE * endorsed
    return is_blank, are_skips, is_lowest


@compiled
def _stem_tests(
    stems: Ints, gated: Ints, answered: Bools, above: Bools, at_lowest: Bools, counts: Floats
) -> tuple[float, float, float]:
    """Those who contradict the rule, those asked who endorse no gated item, and two stems' least p-value."""
    asked, endorses, is_complete = _on_any(above, stems), _on_any(above, gated), on_all(answered, stems)
    against = people(counts, on_all(at_lowest, stems), endorses)
    alone, pairs = np.zeros(len(stems)), np.zeros((len(stems), len(stems)))
    for row in rows_of(endorses):
        how_many = first = last = 0
        for k in range(len(stems)):
            if above[stems[k], row]:
                how_many, first, last = how_many + 1, last, k
        alone[last] += counts[row] * (is_complete[row] and how_many == 1)
        pairs[first, last] += counts[row] * (is_complete[row] and how_many == 2)
    p_value = 1.0
    for k in range(len(stems)):
        for j in range(k):
            p_value = min(p_value, _fisher_p(against, alone[j], alone[k], pairs[j, k]))
    return against, people(counts, asked, asked) - people(counts, asked, endorses), p_value


@compiled
def _on_any(flags: Bools, items: Ints) -> Bools:
    holds = np.zeros(flags.shape[1], np.bool_)
    for item in items:
        for row in range(len(holds)):
            holds[row] |= flags[np.uint64(item), row]
    return holds


@compiled
def _fisher_p(n00: float, n01: float, n10: float, n11: float) -> float:
    """Fisher's p-value for so small a first cell under independence; 1 unless it is far too small."""
    if n01 * n10 < _MARGIN * n00 * n11:
        return 1.0
    log_p = -math.lgamma(n00 + n01 + n10 + n11 + 1)  # of the table itself
    for cell, margin in (n00, n00 + n01), (n01, n01 + n11), (n10, n00 + n10), (n11, n10 + n11):
        log_p += math.lgamma(margin + 1) - math.lgamma(cell + 1)
    term = total = 1.0
    for k in range(int(min(n00, n11))):
        term *= (n00 - k) * (n11 - k) / ((n01 + k + 1) * (n10 + k + 1))
        total += term
    return math.exp(log_p) * total


def recognition_notice(rules: Sequence[SkipRule], every: Sequence[SkipRule], items: Sequence[str]) -> str:
    """It names the recognised `rules`, and the keyword that declares `every` rule."""
    typed = ", ".join(
        f'"{gated}": "{",".join(_ranges(rule.stems, items, 3))}"'
        for rule in every
        for gated in _ranges(rule.items, items, 2)
    )
    return (
        f"The data show {'skip rules' if rules[1:] else 'a skip rule'}: people were asked "
        f"{'; '.join(map(str, rules))}. The skipped answers count as missing, as with asked_if={{{typed}}}. "
        'If everybody was asked everything, give asked_if="none".'
    )


def _ranges(chosen: Mapping[str, int], items: Sequence[str], shortest: int) -> list[str]:
    runs = [list(run) for is_chosen, run in groupby(items, chosen.__contains__) if is_chosen]
    return [f"{run[0]}:{run[-1]}" if len(run) >= shortest else ",".join(run) for run in runs]
