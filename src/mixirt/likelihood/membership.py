"""The probability of each class given the covariates."""

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates


class Membership:
    """Membership is decided in turn: the zero class or not, the ceiling class or not, then which class.

    So a covariate's effect on the zero class is an odds ratio against everyone else.
    """

    def __init__(self, parameterisation: Parameterisation, profiles: Covariates) -> None:
        self.profiles, self._table = profiles, parameterisation.table
        slots, n_classes = parameterisation.slots, parameterisation.n_classes
        later_groups = profiles.group[:, None] == np.arange(1, len(parameterisation.groups))
        # (slots[outcome, term], terms[profile, term]) for the classes, then the zero and ceiling classes
        self._parts = [_with_terms(slots["class_logit"], profiles.classes)]
        if parameterisation.model.zero_inflated:
            zero_terms = profiles.zero if parameterisation.model.zero_on else profiles.zero[:, :0]
            self._parts.append(_with_terms(slots["zero_logit"][None], zero_terms, later_groups))
        if parameterisation.model.ceiling_inflated:
            self._parts.append(_with_terms(slots["ceiling_logit"][None], later_groups))
        self._terms = np.ascontiguousarray(np.concatenate([terms for _, terms in self._parts], axis=1))
        # One matrix of slots[term, outcome] serves all parts; each fills its own corner, and the rest is -1.
        corners, term, outcome = (
            np.full((self._terms.shape[1], n_classes + parameterisation.n_special), -1),
            0,
            0,
        )
        for which, _ in self._parts:
            corners[term : term + which.shape[1], outcome : outcome + len(which)] = which.T
            term, outcome = term + which.shape[1], outcome + len(which)
        self._corners = corners
        self._barred = np.zeros((len(profiles), n_classes))
        if parameterisation.groups:
            self._barred[profiles.group[:, None] != np.arange(n_classes)] = -np.inf

    def at(self, x: Floats) -> Floats:
        """[profile, class and special class]"""
        return self.forward(self._table.slots(x))[0]

    def forward(self, slots: Floats) -> tuple[Floats, Floats]:
        """share[profile, class and special class], and the same given the turns before it."""
        return _in_turn(self._terms, self._corners, slots, self._barred)

    def backward(self, given: Floats, people: Floats, by_slot: Floats) -> None:
        """Add the gradient of Σ people[profile, class] · log share to `by_slot`."""
        _add_gradient(self._terms, self._corners, given, people, self._barred.shape[1], by_slot)

    def information(self, given: Floats, people: Floats) -> list[tuple[Ints, Floats]]:
        """As `Curves.information`, a case for each outcome."""
        variance = iter((given * (1 - given) * _at_risk(people, self._barred.shape[1])).T)
        return [
            (which, np.array([(terms.T * next(variance)) @ terms for _ in which]))
            for which, terms in self._parts
        ]


def _with_terms(slots: Ints, *terms: Floats) -> tuple[Ints, Floats]:
    """An intercept comes first. Terms that the model has no slots for are left out."""
    return slots, np.concatenate([np.ones((len(terms[0]), 1)), *terms], axis=1)[:, : slots.shape[1]]


@compiled
def _in_turn(terms: Floats, corners: Ints, slots: Floats, barred: Floats) -> tuple[Floats, Floats]:
    shape, n_classes = (len(terms), corners.shape[1]), barred.shape[1]
    share, given = np.empty(shape), np.empty(shape)
    logit = np.empty(shape[1])
    for profile in range(len(terms)):
        for outcome in range(len(logit)):
            logit[outcome] = 0.0
            for term in range(len(corners)):
                if corners[term, outcome] >= 0:
                    logit[outcome] += terms[profile, term] * slots[corners[term, outcome]]
        left, top, total = 1.0, -np.inf, 0.0
        for special in range(n_classes, len(logit)):
            given[profile, special] = 1 / (1 + np.exp(-logit[special]))
            share[profile, special] = left * given[profile, special]
            left /= 1 + np.exp(logit[special])
        for c in range(n_classes):
            top = max(top, logit[c] + barred[profile, c])
        for c in range(n_classes):
            given[profile, c] = np.exp(logit[c] + barred[profile, c] - top)
            total += given[profile, c]
        for c in range(n_classes):
            given[profile, c] /= total
            share[profile, c] = left * given[profile, c]
    return share, given


@compiled
def _add_gradient(
    terms: Floats, corners: Ints, given: Floats, people: Floats, n_classes: int, by_slot: Floats
) -> None:
    at_risk = _at_risk(people, n_classes)
    for profile in range(len(terms)):
        for outcome in range(corners.shape[1]):
            surplus = people[profile, outcome] - given[profile, outcome] * at_risk[profile, outcome]
            for term in range(len(corners)):
                if corners[term, outcome] >= 0:
                    by_slot[corners[term, outcome]] += terms[profile, term] * surplus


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
