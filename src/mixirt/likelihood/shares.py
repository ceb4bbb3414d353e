"""The probability of each class given the covariates."""

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.patterns import Covariates


class Shares:
    """Membership is decided in turn: the zero class or not, the ceiling class or not, then which class.

    So a covariate's effect on the zero class is an odds ratio against everyone else.
    """

    def __init__(self, layout: Layout, profiles: Covariates) -> None:
        self.profiles = profiles
        slots, n_classes = layout.slots, layout.n_classes
        intercept = np.ones((len(profiles), 1))
        later_groups = profiles.group[:, None] == np.arange(1, len(layout.groups))
        class_terms = np.hstack([intercept, profiles.classes[:, : slots["class_logit"].shape[1] - 1]])
        # (slots[outcome, term], terms[profile, term]) for the classes, then the zero and ceiling classes
        self._parts = [(slots["class_logit"], class_terms)]
        if layout.model.zero_inflated:
            zero_terms = profiles.zero if layout.model.zero_on else profiles.zero[:, :0]
            self._parts.append((slots["zero_logit"][None], np.hstack([intercept, zero_terms, later_groups])))
        if layout.model.ceiling_inflated:
            self._parts.append((slots["ceiling_logit"][None], np.hstack([intercept, later_groups])))
        self._terms = np.hstack([terms for _, terms in self._parts])
        # One matrix of coefficients[term, outcome] serves all parts; each fills its own corner of it.
        self._shape = (self._terms.shape[1], n_classes + layout.n_special)
        corners, row, column = [], 0, 0
        for which, _ in self._parts:
            outcome, term = np.indices(which.shape)
            corners.append(np.ravel_multi_index((row + term, column + outcome), self._shape).ravel())
            row, column = row + which.shape[1], column + which.shape[0]
        self._places = np.concatenate(corners)
        self._slots = np.concatenate([which.ravel() for which, _ in self._parts])
        self._barred = np.zeros((len(profiles), n_classes))
        if layout.groups:
            self._barred[profiles.group[:, None] != np.arange(n_classes)] = -np.inf

    def forward(self, slots: Floats) -> tuple[Floats, Floats]:
        """share[profile, class and special class], and the same given the turns before it."""
        coefficients = np.zeros(self._shape)
        coefficients.ravel()[self._places] = slots[self._slots]
        return _in_turn(self._terms @ coefficients, self._barred)

    def backward(self, given: Floats, people: Floats, by_slot: Floats) -> None:
        """Add the gradient of Σ people[profile, class] · log share to `by_slot`."""
        surplus = people - given * _at_risk(people, self._barred.shape[1])
        by_slot[self._slots] += (self._terms.T @ surplus).ravel()[self._places]

    def information(self, given: Floats, people: Floats) -> list[tuple[Ints, Floats]]:
        """As `Curves.information`, a case for each outcome."""
        variance = iter((given * (1 - given) * _at_risk(people, self._barred.shape[1])).T)
        return [
            (which, np.array([(terms.T * next(variance)) @ terms for _ in which]))
            for which, terms in self._parts
        ]


@compiled
def _in_turn(logit: Floats, barred: Floats) -> tuple[Floats, Floats]:
    share, given = np.empty(logit.shape), np.empty(logit.shape)
    n_classes = barred.shape[1]
    for profile in range(len(logit)):
        left, top, total = 1.0, -np.inf, 0.0
        for special in range(n_classes, logit.shape[1]):
            given[profile, special] = 1 / (1 + np.exp(-logit[profile, special]))
            share[profile, special] = left * given[profile, special]
            left /= 1 + np.exp(logit[profile, special])
        for c in range(n_classes):
            top = max(top, logit[profile, c] + barred[profile, c])
        for c in range(n_classes):
            given[profile, c] = np.exp(logit[profile, c] + barred[profile, c] - top)
            total += given[profile, c]
        for c in range(n_classes):
            given[profile, c] /= total
            share[profile, c] = left * given[profile, c]
    return share, given


@compiled
def _at_risk(people: Floats, n_classes: int) -> Floats:
    """For each outcome, the people who reach its turn."""
    reach = np.empty(people.shape)
    for profile in range(len(people)):
        total = 0.0
        for c in range(n_classes):
            total += people[profile, c]
        for c in range(n_classes):
            reach[profile, c] = total
        for special in range(people.shape[1] - 1, n_classes - 1, -1):
            total += people[profile, special]
            reach[profile, special] = total
    return reach
