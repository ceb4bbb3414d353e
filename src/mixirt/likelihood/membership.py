"""The probability of each class given the covariates, and its derivatives.

P(spec | x) = Π over the choices that lead to it of softmax(logits · (1, x))[its outcome]
"""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates


class Membership:
    """The axes `outcome` and `term` each run through those of every choice in turn."""

    def __init__(self, parameterisation: Parameterisation, profiles: Covariates) -> None:
        self.profiles, self._constraints = profiles, parameterisation.constraints
        choices, specs, classes = parameterisation.choices, parameterisation.specs, parameterisation.classes
        later_groups = profiles.group[:, None] == np.arange(1, len(classes.groups))
        blocks = [parameterisation.slots[choice.block] for choice in choices]  # each [outcome, term]
        ones, model = np.ones((len(profiles), 1)), parameterisation.model
        terms = [
            np.concatenate([ones, profiles.of(model, c.covariates), *[later_groups] * c.by_group], axis=1)
            for c in choices
        ]
        self._terms = np.concatenate(terms, axis=1)
        self._first = np.array([0, *accumulate(map(len, blocks))])  # [choice + 1]: its first outcome
        self._outcomes = {c.block: slice(*self._first[k : k + 2]) for k, c in enumerate(choices)}
        self._slots = np.full((self._terms.shape[1], self._first[-1]), -1)  # [term, outcome]
        self._takes, self._faces = np.zeros((2, len(specs), self._first[-1]))  # [spec, outcome]
        term = 0
        for (name, outcomes), block in zip(self._outcomes.items(), blocks, strict=True):
            self._slots[term : term + block.shape[1], outcomes], term = block.T, term + block.shape[1]
            for k, spec in enumerate(specs):
                if name in spec.outcomes:
                    self._faces[k, outcomes] = self._takes[k, outcomes.start + spec.outcomes[name]] = 1
        self._used = self._slots >= 0
        self.slots = self._slots[self._used]
        self._group = np.full(self._first[-1], -1)  # [outcome]: the only group that may take it, if any
        self._group[: len(classes)] = classes.group if classes.groups else -1
        by_choice = zip(self._outcomes.values(), blocks, terms, strict=True)
        self._free_choices = [own for own in by_choice if self._constraints.is_free[own[1]].any()]

    @staticmethod
    def of(parameterisation: Parameterisation, profiles: Covariates) -> "Membership":
        """The last one made is kept, as every start and every finer rule of a search needs the same."""
        kept: Membership | None = parameterisation.derived.get(Membership)
        if kept is None or kept.profiles is not profiles:
            kept = parameterisation.derived[Membership] = Membership(parameterisation, profiles)
        return kept

    def at(self, x: Floats) -> Floats:
        """[profile, spec]"""
        return self.forward(self._constraints.slots(x))[0]

    def forward(self, slots: Floats) -> tuple[Floats, Floats]:
        """share[profile, spec], and prob[profile, outcome] within each choice."""
        return _shares(
            self._terms, self.profiles.group, self._slots, slots, self._first, self._group, self._takes
        )

    def by_choice(self, prob: Floats) -> dict[str, Floats]:
        """Values over the last axis `outcome`, split by the block of each choice."""
        return {name: prob[..., outcomes] for name, outcomes in self._outcomes.items()}

    def backward(self, prob: Floats, counts: Floats, by_slot: Floats) -> None:
        """Add the gradient of Σ counts[profile, spec] · log share to `by_slot`."""
        if self._free_choices:
            _add_gradient(self._terms, self._slots, self._takes, self._faces, prob, counts, by_slot)

    def scores(self, prob: Floats, profile: Ints, posterior: Floats) -> tuple[Ints, Floats]:
        """Slots, and the same gradient[pattern, slot] for each pattern's posterior[pattern, spec]."""
        term, outcome = np.nonzero(self._used & self._constraints.is_free[self._slots])
        surplus = posterior @ self._takes - prob[profile] * (posterior @ self._faces)
        return self._slots[term, outcome], self._terms[profile][:, term] * surplus[:, outcome]

    def information(self, prob: Floats, counts: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Given everyone's class: by choice, slots[outcome, term] and matrices[outcome, term, term]."""
        for outcomes, slots, terms in self._free_choices:
            variance = prob[:, outcomes] * (1 - prob[:, outcomes]) * (counts @ self._faces[:, outcomes])
            yield slots, np.array([(terms.T * v) @ terms for v in variance.T])


@compiled
def _shares(
    terms: Floats, group: Ints, coefficient: Ints, slots: Floats, first: Ints, only_group: Ints, takes: Floats
) -> tuple[Floats, Floats]:
    share, prob = np.ones((len(terms), len(takes))), np.empty((len(terms), first[-1]))
    for profile in range(len(terms)):
        for choice in range(len(first) - 1):
            top, total = -np.inf, 0.0
            for outcome in range(first[choice], first[choice + 1]):
                logit = 0.0 if only_group[outcome] < 0 or only_group[outcome] == group[profile] else -np.inf
                for term in range(len(coefficient)):
                    if coefficient[term, outcome] >= 0:
                        logit += terms[profile, term] * slots[coefficient[term, outcome]]
                prob[profile, outcome], top = logit, max(top, logit)
            for outcome in range(first[choice], first[choice + 1]):
                below = prob[profile, outcome] - top
                prob[profile, outcome] = np.exp(below) if below else 1.0
                total += prob[profile, outcome]
            for outcome in range(first[choice], first[choice + 1]):
                prob[profile, outcome] /= total
                for spec in range(len(takes)):
                    if takes[spec, outcome]:
                        share[profile, spec] *= prob[profile, outcome]
    return share, prob


@compiled
def _add_gradient(
    terms: Floats,
    coefficient: Ints,
    takes: Floats,
    faces: Floats,
    prob: Floats,
    counts: Floats,
    by_slot: Floats,
) -> None:
    for profile in range(len(terms)):
        for outcome in range(prob.shape[1]):
            surplus = 0.0
            for spec in range(len(takes)):
                surplus += counts[profile, spec] * (
                    takes[spec, outcome] - prob[profile, outcome] * faces[spec, outcome]
                )
            for term in range(len(coefficient)):
                if coefficient[term, outcome] >= 0:
                    by_slot[coefficient[term, outcome]] += terms[profile, term] * surplus
