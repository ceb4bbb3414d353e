"""Looking for the problems of a fit."""

from collections.abc import Iterator

import numpy as np

from mixirt.errors import listing
from mixirt.estimation.climber import UNRESOLVED
from mixirt.estimation.covariance import Covariance, pattern_scores
from mixirt.estimation.solution import Solution
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.parameterisation import SLOPE_FENCE
from mixirt.likelihood.resolution import choose_quadrature
from mixirt.likelihood.table import Parameter
from mixirt.results.estimates import ZERO_CLASS, class_numbers
from mixirt.results.linking import Linking
from mixirt.results.problems import Problem

_FEWEST_PEOPLE = 5.0
_STEEPEST = 12.0


class Diagnostics:
    def __init__(self, solution: Solution, likelihood: Likelihood, scale: Linking) -> None:
        self.solution, self.likelihood, self.parameterisation = (
            solution,
            likelihood,
            solution.parameterisation,
        )
        self.expected = likelihood.e_step(solution.x)
        self.number = class_numbers(scale).tolist()
        self.people = self.expected.people
        self.occupied = [
            c for c in range(self.parameterisation.n_classes) if self.people[c] >= _FEWEST_PEOPLE
        ]

    def at_the_maximum(self) -> list[Problem]:
        """The problems that show without the information matrix."""
        checks = (self._search, self._shares, self._slopes, self._item_bounds, self._trait, self._separation)
        return [problem for check in checks for problem in check()]

    def in_the_information(self, uncertainty: Covariance, known: list[Problem]) -> list[Problem]:
        parameters = self.parameterisation.table.parameters
        null_space = [
            direction
            for direction in uncertainty.null_space
            if not self._is_explained(parameters[int(np.abs(direction).argmax())], known)
        ]
        if not null_space:
            return []
        weight = np.square(null_space).sum(axis=0)
        involved = [parameters[k] for k in np.argsort(-weight) if weight[k] > 0.1 * weight.max()]
        names = listing([f"'{self._label(parameter)}'" for parameter in involved], most=4)
        found = [Problem("singular information", f"the data do not determine {names}. Try a simpler model.")]
        if lacking := self._rank_lacking():
            detail = f"no data on these items could determine {lacking} of its parameters. Try a simpler one."
            found.append(Problem("unidentified model", detail))
        return found

    def _search(self) -> Iterator[Problem]:
        solution = self.solution
        if not solution.converged:
            detail = "the search stopped short of a maximum. Try more starts or a simpler model."
            yield Problem("non-convergence", detail, [(None, None, None, None)])
        elif not solution.recurred:
            detail = f"only one of {len(solution.starts)} starts reached it, so a higher one may exist."
            yield Problem("maximum found once", f"{detail} Try more starts.")
        if solution.quadrature_error >= UNRESOLVED:
            detail = f"the log-likelihood is uncertain by about {solution.quadrature_error:.2g} on the finest grid."
            yield Problem("coarse grid", detail)

    def _shares(self) -> Iterator[Problem]:
        n_classes = self.parameterisation.n_classes
        for c, (number, people) in enumerate(zip(self.number, self.people, strict=True)):
            if 1 < n_classes > c and c not in self.occupied:
                detail = f"class {number} holds {people:.1f} people, too few to estimate. Try fewer classes."
                yield Problem("empty class", detail, [(None, number, None, None)])
            elif c >= n_classes and people < 0.5:
                name = "zero" if number == ZERO_CLASS else "ceiling"
                detail = f"the {name} class's share is 0, so the model without that class fits as well."
                targets = [(None, number, None, None), ("groups", None, None, f"{name}_share")]
                yield Problem("share on its boundary", detail, targets)

    def _slopes(self) -> Iterator[Problem]:
        params, table = self.solution.params, self.parameterisation.table
        steepness = np.hypot(params.slope * params.sd[:, None], params.loading)
        steepness *= table.weight[self.parameterisation.slots["slope"]] != 0
        found = [
            (c, self.parameterisation.items[j].name)
            for c, j in np.argwhere(steepness > 0.8 * SLOPE_FENCE).tolist()
            if c in self.occupied and (steepness[c, j] > _STEEPEST or self._could_be_steeper(c, j))
        ]
        if found:
            detail = (
                f"the discrimination of {self._places(found)} is too steep to estimate. Look for items that "
                "depend on each other, or set a prior such as priors={'discrimination': 'lognormal:0,0.5'}."
            )
            yield Problem(
                "runaway slope", detail, [("items", self.number[c], item, None) for c, item in found]
            )

    def _could_be_steeper(self, c: int, item: int) -> bool:
        """Whether doubling the item's steepness leaves the likelihood inside a 95% interval."""
        params, table = self.solution.params.copy(), self.parameterisation.table
        source = table.source[self.parameterisation.slots["slope"][:, item]]
        params.slope[source == source[c], item] *= 2
        params.cut[source == source[c], item] *= 2
        params.loading[item] *= 2
        return self.likelihood.loglik(self.parameterisation.pack(params)) > self.expected.loglik - 1.92

    def _item_bounds(self) -> Iterator[Problem]:
        parameterisation, x = self.parameterisation, self.solution.x
        counts = self.expected.counts[:, : self.likelihood.curves.n_ordinary]
        by_class = counts.reshape(len(counts), parameterisation.n_classes, -1).sum(axis=2)
        rarest = np.minimum.reduceat(by_class, parameterisation.first_cells)  # [item, class]
        unchosen = [
            (c, item.name)
            for c in self.occupied
            for item, count in zip(parameterisation.items, rarest[:, c], strict=True)
            if count < 0.05 and not item.alike("difficulty")
        ]
        if unchosen:
            detail = (
                f"nobody gives one of the answers to {self._places(unchosen)}, so its location is unbounded."
            )
            targets = [("items", self.number[c], item, None) for c, item in unchosen]
            yield Problem("estimate on its boundary", detail, targets)
        extras = {extra for item in parameterisation.items for extra in item.family.extras}
        at_zero = [
            p
            for p, value in zip(parameterisation.table.parameters, x, strict=True)
            if p.kind in extras and value < -7
        ]
        if at_zero:
            detail = f"{at_zero[0].kind} is 0 for {listing(dict.fromkeys(p.item for p in at_zero))}."
            yield Problem(
                "estimate on its boundary",
                detail,
                [("items", self._owner(p), p.item, p.name) for p in at_zero],
            )

    def _trait(self) -> Iterator[Problem]:
        parameterisation, params = self.parameterisation, self.solution.params
        for c in self.occupied if parameterisation.model.own_shapes else self.occupied[:1]:
            people = (
                self.people[c]
                if parameterisation.model.own_shapes
                else self.people[: parameterisation.n_classes].sum()
            )
            if (smallest := parameterisation.density.vanishing(params.shape[c]) * people) < min(
                _FEWEST_PEOPLE, people
            ):
                detail = f"a component of the trait holds {smallest:.1f} people. Try fewer components."
                owner = self.number[c] if parameterisation.model.own_shapes else None
                yield Problem("empty component", detail, [("trait", owner, None, None)])
            if parameterisation.density.piles_up(params.shape[c]):
                detail = (
                    "its density piles up at an end of its range. Try a zero or ceiling class, "
                    "or a simpler curve."
                )
                yield Problem("trait on its boundary", detail)
        beyond = [
            parameter
            for parameter, value in zip(parameterisation.table.parameters, self.solution.x, strict=True)
            if parameter.kind in ("mean", "sd", "shape") and abs(value) > parameter.fence
        ]
        if beyond:
            names = listing(
                dict.fromkeys(self._label(parameter).rstrip(" 0123456789") for parameter in beyond)
            )
            detail = (
                f"the trait's {names} has run to the edge of its range. Try another density or fewer classes."
            )
            yield Problem(
                "trait on its boundary", detail, [("trait", self._owner(p), None, None) for p in beyond]
            )

    def _separation(self) -> Iterator[Problem]:
        """A covariate that foretells membership leaves no information on its effect."""
        table, tape = self.parameterisation.table, self.expected.mass_tape
        found = [
            p
            for p, x in zip(table.parameters, self.solution.x, strict=True)
            if p.kind == "effect" and abs(x) > p.fence
        ]
        for slots, matrices in self.likelihood.masses.shares.information(tape.given, tape.people):
            for which, matrix in zip(slots, matrices, strict=True):
                if len(which) > 1 and table.weight[which].all():
                    variance = np.diag(np.linalg.inv(matrix + 1e-9 * np.eye(len(which))))[1:]
                    large = np.abs(self.expected.slots[which[1:]]) > 0.3
                    found += [table.parameters[k] for k in table.source[which[1:]][(variance > 25) & large]]
        unbounded = [f"trait on {term}" for term in self._terms_with_an_extreme_level()]
        found += [parameter for parameter in table.parameters if parameter.name in unbounded]
        if found:
            names = listing(dict.fromkeys(f"'{parameter.name}'" for parameter in found))
            detail = (
                f"the effect {names} has no finite estimate: the covariate separates. "
                "Merge levels or drop it."
            )
            effects = [parameter.name.split(" on ", 1) for parameter in found]
            targets = [
                ("effects", None, on.split()[0], name) for on, term in effects for name in (term, "Intercept")
            ]
            yield Problem("separation", detail, targets)

    def _terms_with_an_extreme_level(self) -> Iterator[str]:
        """The trait has no finite mean in a level where all give the lowest answers, or the highest."""
        terms, patterns = self.parameterisation.schema.trait_terms, self.likelihood.patterns
        for column in terms.columns if self.parameterisation.model.trait_on else ():
            own = [k for k, name in enumerate(terms.names) if column in (name, name.rpartition("[")[0])]
            levels, level = np.unique(patterns.profiles.trait[:, own], axis=0, return_inverse=True)
            if len(levels) > len(own) + 1:
                continue  # a measurement
            for top in (False, True):
                others = np.bincount(level[patterns.profile], ~patterns.extreme(top))
                for values in levels[others == 0]:
                    # The reference level spoils every comparison; any other, only its own.
                    yield from (terms.names[k] for k in np.array(own)[(values > 0) | (values < 0).all()])

    def _rank_lacking(self) -> int:
        """At a point picked at random, only the model's structure can make the scores collinear."""
        x, rng = self.solution.x, np.random.default_rng(0)
        if len(self.likelihood.patterns) <= len(x):
            return 0
        point, patterns = np.clip(x, -2, 2) + rng.normal(0, 0.5, len(x)), self.likelihood.patterns
        quadrature = choose_quadrature(self.parameterisation, patterns, point).finer().finer().finer()
        scores = pattern_scores(Likelihood(self.parameterisation, patterns, quadrature), point)
        penalised = [k for which, _ in self.parameterisation.table.quadratics for k in which]
        scores = np.delete(scores, penalised, axis=1)
        sizes = np.linalg.svd(scores / (np.linalg.norm(scores, axis=0) + 1e-3), compute_uv=False)
        return int(np.count_nonzero(sizes < 1e-4))

    def _is_explained(self, parameter: Parameter, known: list[Problem]) -> bool:
        kinds = {problem.kind for problem in known}
        if kinds & {"empty class", "non-convergence"}:
            return True
        if parameter.item:
            return any(target[2] == parameter.item for problem in known for target in problem.targets)
        if parameter.kind in ("share", "effect"):
            return bool(kinds & {"share on its boundary", "separation"})
        return bool(kinds & {"empty component", "trait on its boundary"})

    def _owner(self, parameter: Parameter) -> int | None:
        return None if parameter.owner is None else int(self.number[parameter.owner])

    def _label(self, parameter: Parameter) -> str:
        owner = self._owner(parameter)
        return " ".join(
            filter(None, (parameter.item, parameter.name, f"in class {owner}" if owner else None))
        )

    def _places(self, places: list[tuple[int, str]]) -> str:
        by_class = self.parameterisation.n_classes > 1
        return listing(f"{item} in class {self.number[c]}" if by_class else item for c, item in places)
