"""Looking for the problems of a fit: in the search, at the boundaries, and in the information matrix."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, compress

import numpy as np

from mixirt.arrays import Bools, Floats
from mixirt.errors import listing
from mixirt.estimation.covariance import Covariance
from mixirt.estimation.design_variance import count_psus
from mixirt.estimation.multistart import UNRESOLVED
from mixirt.estimation.solution import ExpectedCounts, Solution
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.marginal import Integrator
from mixirt.model.classes.base import EFFECT, SpecialClass
from mixirt.model.constraints import FreeParameter
from mixirt.model.items import LOCATION, SLOPE, SLOPE_BOUND
from mixirt.model.latent_structure import STYLE
from mixirt.model.parameters import Transform
from mixirt.model.priors import BOUND_SOFTNESS
from mixirt.results.linking import Linking
from mixirt.results.population import extreme_levels, set_the_scale
from mixirt.results.problems import LOADING_ON, LONE_LEVEL, Problem, Target

_FEWEST_PEOPLE = 5 - 1e-6  # a known group of five may sum to a little less
_STEEPEST = 12.0  # a standardised slope above this has run away
_FLATTEST = 0.02  # a specific loading below this counts as 0
_HALF_CRITICAL = 1.92  # of chi-square on 1 degree of freedom, at 5%
_LARGEST_CORRELATION = 0.995
_LARGEST_SAMPLING_ERROR = 0.5
_MOST_FROM_BOUND = 0.3  # the share of a parameter's precision that its soft bound may supply
_TAMING_PRIORS = {SLOPE: "lognormal:0,0.5", "loading": "normal:0,1.5", "category_slope": "normal:0,2"}


class Diagnostics:
    """Classes are in the parameterisation's order: `number` has their numbers, and `sizes` their people."""

    def __init__(self, solution: Solution, likelihood: Integrator, linking: Linking) -> None:
        self.solution, self.likelihood, self.linking = solution, likelihood, linking
        self.parameterisation = parameterisation = solution.parameterisation
        self.constraints, self.number = parameterisation.constraints, linking.numbers.tolist()
        counts = solution.counts
        if counts is None or counts.x is not solution.x:  # a copy of a solution may have other parameters
            counts = ExpectedCounts.of(likelihood.e_step(solution.x))
        self.counts = counts
        self.sizes = self.counts.by_spec.sum(axis=0) @ parameterisation.to_reported  # [reported class]
        self.occupied = [c for c in range(parameterisation.n_classes) if self.sizes[c] >= _FEWEST_PEOPLE]
        self._is_beyond = np.abs(solution.x) > [parameter.bound for parameter in self.constraints.parameters]

    def at_the_maximum(self) -> list[Problem]:
        """The problems that show without the information matrix."""
        return [
            *self._search(),
            *self._shares(),
            *self._special_limits(),
            *self._slopes(),
            *self._item_bounds(),
            *self._specific_factors(),
            *self._trait(),
            *self._correlations(),
            *self._separation(),
        ]

    def in_the_information(self, covariance: Covariance, known: list[Problem]) -> list[Problem]:
        return [*self._held_by_bounds(covariance, known), *self._singular(covariance, known)]

    def in_the_design(self, sample: EstimationData) -> Iterator[Problem]:
        """The scores of a level's own parameters sum to 0 in it, so within one PSU they show no variance."""
        if (design := sample.data.design) is None:
            return
        parameterisation, patterns, rows = self.parameterisation, sample.patterns, np.flatnonzero(sample.rows)
        levels: list[tuple[str, Bools, list[Target]]] = []
        for g, group in enumerate(parameterisation.groups):
            own: Target = (
                (None, g + 1, None, None)
                if parameterisation.classes.are_groups
                else ("groups", None, group, None)
            )
            effect = ("effects", None, None, parameterisation.group_terms[g - 1]) if g else (None,) * 4
            levels.append(
                (f"the group {group!r}", patterns.profiles.group[patterns.profile] == g, [own, effect])
            )
        for option in parameterisation.model.covariates:
            every, values = (
                parameterisation.terms(option),
                patterns.profiles.of(parameterisation.model, option),
            )
            for column, profiles, terms in every.levels_in(values):
                members = profiles[patterns.profile]
                crossed = (
                    *every.crossed_with(column),
                    *every.conditional_on(column, values[profiles.argmax()]),
                )
                names = [every.names[k] for k in (*terms, *crossed)]
                names += ["Intercept", "intercept"] * (set(terms) >= set(every.positions(column)))
                levels.append(
                    (f"a level of {column!r}", members, [(None, None, None, name) for name in names])
                )
        lone = [level for level in levels if count_psus(design, rows[level[1][patterns.of_row]]) < 2]
        if lone:
            detail = (
                f"the people of {listing(dict.fromkeys(name for name, *_ in lone))} lie in one PSU, so the "
                "design gives no standard error for how they differ from the rest. Merge levels."
            )
            yield Problem(LONE_LEVEL, detail, [target for *_, own in lone for target in own])

    def _held_by_bounds(self, covariance: Covariance, known: list[Problem]) -> Iterator[Problem]:
        """Slopes can run away together, along a ridge on which doubling any one of them loses much."""
        if covariance.inverse_information is None:
            return
        is_penalised = np.abs(self.solution.x) > self.parameterisation.prior.bound
        from_bound = is_penalised * np.diag(covariance.inverse_information) / BOUND_SOFTNESS**2
        held = [
            parameter
            for k, parameter in enumerate(self.constraints.parameters)
            if from_bound[k] > _MOST_FROM_BOUND and parameter.item and not self._is_explained(k, known)
        ]
        if held:
            kind = (
                "runaway slope" if any(p.kind in _TAMING_PRIORS for p in held) else "estimate on its boundary"
            )
            names = listing(f"'{self._label(parameter)}'" for parameter in held)
            detail = f"the data put almost no limit on {names}. Try a simpler model, or priors='weak'."
            yield Problem(kind, detail, [("items", self._owner(p), p.item, None) for p in held])

    def _singular(self, covariance: Covariance, known: list[Problem]) -> list[Problem]:
        parameters = self.constraints.parameters
        null_space = [
            direction
            for direction in covariance.null_space
            if not self._is_explained(int(np.abs(direction).argmax()), known)
        ]
        if not null_space:
            return []
        weight = np.square(null_space).sum(axis=0)
        involved = [parameters[k] for k in np.argsort(-weight) if weight[k] > 0.1 * weight.max()]
        names = listing([f"'{self._label(parameter)}'" for parameter in involved], most=4)
        if all(parameter.kind in self._special_kinds and parameter.bound < np.inf for parameter in involved):
            # Such as a chance of 0, or guessing that begins at one sharp point. No share depends on it.
            detail = f"there is no standard error for {names}, or for what follows from that, at this limit."
            return [Problem("estimate on its boundary", detail)]
        found = [Problem("singular information", f"the data do not determine {names}. Try a simpler model.")]
        if lacking := self._rank_deficiency():
            detail = f"no data on these items could determine {lacking} of its parameters. Try a simpler one."
            found.append(Problem("unidentified model", detail))
        return found

    def _search(self) -> Iterator[Problem]:
        solution, error = self.solution, self.solution.quadrature_error
        if not solution.converged:
            detail = "the search stopped short of a maximum. Try more starts or a simpler model."
            yield Problem("non-convergence", detail, [(None, None, None, None)])
        elif not solution.recurred:
            detail = f"only one of {len(solution.starts)} starts reached it, so a higher one may exist."
            yield Problem("maximum found once", f"{detail} Try more starts.")
        if error >= (_LARGEST_SAMPLING_ERROR if solution.quadrature.draws else UNRESOLVED):
            how = "with the most draws" if solution.quadrature.draws else "on the finest grid"
            yield Problem("coarse grid", f"the log-likelihood is uncertain by about {error:.2g} {how}.")

    def _shares(self) -> Iterator[Problem]:
        parameterisation, count = self.parameterisation, self.parameterisation.n_classes
        for c, (number, size) in enumerate(zip(self.number[:count], self.sizes, strict=False)):
            if count > 1 and c not in self.occupied:
                which, remedy = f"class {number}", "Try fewer classes."
                if parameterisation.classes.are_groups:
                    which, remedy = f"the group {parameterisation.groups[c]!r}", "Merge it or leave it out."
                detail = f"{which} holds {size:.1f} people, too few to estimate. {remedy}"
                yield Problem("empty class", detail, [(None, number, None, None)])
        for special, number, size in zip(
            parameterisation.specials, self.number[count:], self.sizes[count:], strict=True
        ):
            name = special.name
            if self._is_empty(special):
                detail = f"the {name} class's share is 0, so the model without that class fits as well."
                targets: list[Target] = [(None, number, None, None), ("groups", None, None, f"{name}_share")]
                yield Problem("share on its boundary", detail, targets)
            elif len(special.effects()) > 1:
                yield from self._empty_patterns(special, number, size)

    def _empty_patterns(self, special: SpecialClass, number: int, size: float) -> Iterator[Problem]:
        """Of a class with a state for each factor. `size` is of those who are in every state."""
        block, name, people = special.choices[0].block, special.name, self._people_by_outcome(special)
        if min(size, people[0], *(people[k] for _, k in special.effects())) >= 0.5:
            return
        targets: list[Target] = [(f"{name}_odds", None, None, None), ("effects", number, None, "Intercept")]
        targets += [("classes", None, None, None)] * bool(size < 0.5)
        for estimate in special.estimates(self.solution.params, {block: people / people.sum()}):
            if estimate.link == "logit" and min(estimate.value, 1 - estimate.value) * people.sum() < 0.5:
                targets.append((estimate.table, None, estimate.item, estimate.parameter))
        detail = (
            f"nobody is in one of the patterns of {name} states, so its share has no standard error, and the "
            "odds ratios are unbounded."
        )
        yield Problem("estimate on its boundary", detail, targets)

    def _people_by_outcome(self, special: SpecialClass) -> Floats:
        """Outcome 0 is everyone outside the class."""
        outcome = [spec.outcomes.get(special.choices[0].block, 0) for spec in self.parameterisation.specs]
        return np.bincount(outcome, self.counts.by_spec.sum(axis=0)).astype(float)

    def _is_empty(self, special: SpecialClass) -> bool:
        return bool(self._people_by_outcome(special)[1:].sum() < 0.5)

    def _special_limits(self) -> Iterator[Problem]:
        """At a soft bound the curvature is the bound's, and would give far too small a standard error."""
        beyond = {parameter.name for parameter in compress(self.constraints.parameters, self._is_beyond)}
        numbers = self.number[self.parameterisation.n_classes :]
        for special, number in zip(self.parameterisation.specials, numbers, strict=True):
            if beyond and not self._is_empty(special):
                for detail, names in special.at_limits(self.solution.params, beyond):
                    targets = [("special", number, None, name) for name in names]
                    yield Problem("estimate on its boundary", detail, targets)

    def _slopes(self) -> Iterator[Problem]:
        parameterisation, params = self.parameterisation, self.solution.params
        slots = parameterisation.slots
        variance = ((params.slope @ parameterisation.latent.root(params)) ** 2).sum(axis=2)
        size = np.abs(params.scoring).max(axis=2, where=parameterisation.has_step, initial=0)
        steepness = size * np.sqrt(variance + (params.specific_slope**2).sum(axis=1))
        is_free = self.constraints.is_free
        steepness *= is_free[slots["slope"]].any(axis=2) | is_free[slots["scoring"][..., 0]]
        found = [
            (c, parameterisation.items[j].name)
            for c, j in np.argwhere(steepness > 0.8 * SLOPE_BOUND).tolist()
            if c in self.occupied and (steepness[c, j] > _STEEPEST or self._could_be_steeper(c, j))
        ]
        if found:
            steep = np.isin([item.name for item in parameterisation.items], [item for _, item in found])
            own = self.constraints.filling(slots["slope"][:, steep], slots["scoring"][:, steep])
            kinds = {self.constraints.parameters[k].kind for k in np.flatnonzero(own)}
            priors = {kind: prior for kind, prior in _TAMING_PRIORS.items() if kind in kinds}
            detail = (
                f"the discrimination of {self._places(found)} is too steep to estimate. Look for items that "
                f"depend on each other, or set a prior such as priors={priors or 'weak'!r}."
            )
            yield Problem(
                "runaway slope", detail, [("items", self.number[c], item, None) for c, item in found]
            )

    def _could_be_steeper(self, c: int, item: int) -> bool:
        """Whether doubling the item's steepness leaves the likelihood inside a 95% interval."""
        params = self.solution.params.copy()
        alike = (params.slope[:, item] == params.slope[c, item]).all(axis=1)
        alike &= (params.scoring[:, item] == params.scoring[c, item]).all(axis=1)
        params.slope[alike, item] *= 2
        params.intercept[alike, item] *= 2
        params.specific_slope[item] *= 2
        doubled = self.likelihood.loglik(self.parameterisation.pack(params))
        return doubled > self._loglik - _HALF_CRITICAL

    @cached_property
    def _loglik(self) -> float:
        return self.likelihood.loglik(self.solution.x)

    def _item_bounds(self) -> Iterator[Problem]:
        parameterisation = self.parameterisation
        by_family = self.counts.by_answer * (parameterisation.answer_slots.T < 0)  # [cell, spec]
        reported = parameterisation.classes.reported[parameterisation.owners]  # [spec]
        own_class = reported[:, None] == np.arange(parameterisation.n_classes)
        rarest = np.minimum.reduceat(by_family @ own_class, parameterisation.first_cells)  # [item, class]
        unchosen = [
            (c, item.name)
            for c in self.occupied
            for item, count in zip(parameterisation.items, rarest[:, c], strict=True)
            if count < 0.05 and not (item.alike(LOCATION) or item.family.common_steps or c in item.unasked)
        ]
        if unchosen:
            so = "its location is unbounded" if parameterisation.n_factors else "its probability is 0"
            others = [special.name for special in parameterisation.specials if not self._is_empty(special)]
            who = f"nobody outside the {' or '.join(others)} class" if others else "nobody"
            detail = f"{who} gives one of the answers to {self._places(unchosen)}, so {so}."
            targets = [("items", self.number[c], item, None) for c, item in unchosen]
            yield Problem("estimate on its boundary", detail, targets)
        at_end = [
            (parameter, int(value > 0))
            for parameter, value in zip(self.constraints.parameters, self.solution.x, strict=True)
            if parameter.item and parameter.transform == Transform.UNIT and abs(value) > 7
        ]
        for kind, end in dict.fromkeys((parameter.kind, end) for parameter, end in at_end):
            own = [parameter for parameter, at in at_end if (parameter.kind, at) == (kind, end)]
            detail = f"{kind.replace('_', ' ')} is {end} for {listing(dict.fromkeys(p.item for p in own))}."
            yield Problem(
                "estimate on its boundary", detail, [("items", self._owner(p), p.item, p.name) for p in own]
            )

    def _specific_factors(self) -> Iterator[Problem]:
        """The likelihood is even in a factor's loadings, so at 0 nobody's score moves them."""
        parameterisation, slopes = self.parameterisation, self.solution.params.specific_slope
        free = self.constraints.is_free[parameterisation.slots["specific_slope"]]
        for name, own, is_free in zip(parameterisation.latent.specific, slopes.T, free.T, strict=True):
            if is_free.any() and np.abs(own).max() < _FLATTEST:
                detail = f"the loadings on {name!r} are 0, so the model without that factor fits as well."
                yield Problem("estimate on its boundary", detail, [("items", None, None, LOADING_ON + name)])

    def _trait(self) -> Iterator[Problem]:
        density, params = self.parameterisation.density, self.solution.params
        own_shapes = self.solution.model.own_shapes
        for c in self.occupied if own_shapes else self.occupied[:1]:
            size = self.sizes[c] if own_shapes else self.sizes[: self.parameterisation.n_classes].sum()
            if (smallest := density.vanishing(params.shape[c]) * size) < min(_FEWEST_PEOPLE, size):
                detail = f"a component of the trait holds {smallest:.1f} people. Try fewer components."
                yield Problem(
                    "empty component", detail, [("trait", self.number[c] if own_shapes else None, None, None)]
                )
            if density.piles_up(params.shape[c]):
                detail = "its density piles up at an end of its range."
                remedy = "Try a zero or ceiling class, or a simpler curve."
                yield Problem("trait on its boundary", f"{detail} {remedy}")
        beyond = [
            parameter
            for parameter in compress(self.constraints.parameters, self._is_beyond)
            if parameter.kind in ("mean", "sd", "shape")
        ]
        if beyond:
            names = listing(
                dict.fromkeys(self._label(p).replace(p.name, p.name.rstrip(" 0123456789")) for p in beyond)
            )
            detail = (
                f"the trait's {names} has run to the edge of its range. Try another density or fewer classes."
            )
            targets = [(table, self._owner(p), None, None) for p in beyond for table in ("trait", "factors")]
            yield Problem("trait on its boundary", detail, targets)

    def _correlations(self) -> Iterator[Problem]:
        """A correlation of 1, or a factor that is a combination of the others."""
        latent = self.parameterisation.latent
        if not latent.pairs:
            return
        root = latent.root(self.linking.report(self.solution.params))
        root /= np.linalg.norm(root, axis=2, keepdims=True)
        for c, matrix in enumerate(root @ root.swapaxes(1, 2)):
            number, (values, vectors) = c % self.parameterisation.n_classes + 1, np.linalg.eigh(matrix)
            if values[0] > 1 - _LARGEST_CORRELATION or self.linking.order[number - 1] not in self.occupied:
                continue
            pairs = [p for p in combinations(range(len(matrix)), 2) if abs(matrix[p]) > _LARGEST_CORRELATION]
            which = pairs[0] if pairs else np.flatnonzero(np.abs(vectors[:, 0]) > 0.1)
            names = listing(repr(latent.dimensions[d]) for d in which)
            how = f"correlate {matrix[pairs[0]]:.2f}" if pairs else "are collinear"
            where = f" {self._in(number)}" * (self.parameterisation.n_classes > 1)
            detail = f"{names} {how}{where}, so the data do not tell them apart. Merge them, or drop one."
            targets: list[Target] = [("correlations", number, last := latent.dimensions[which[-1]], None)]
            if last == STYLE and self.solution.model.style:
                detail = f"{names} {how}{where}, so the data show no response style of its own. Leave it out."
                targets.append(("factors", number, None, LOADING_ON + STYLE))
            yield Problem("correlation on its boundary", detail, targets)

    def _separation(self) -> Iterator[Problem]:
        """A covariate that predicts membership perfectly leaves no information on its effect."""
        constraints, membership, x = self.constraints, self.likelihood.membership, self.solution.x
        if not (is_effect := constraints.of_kind(EFFECT.name)).any():
            return
        found = is_effect & self._is_beyond
        slots = constraints.slots(x)
        information = np.zeros((len(x), len(x)))
        for which, matrices in membership.information(membership.forward(slots)[1], self.counts.by_spec):
            for own, matrix in zip(constraints.parameter_of[which], matrices, strict=True):
                if (own >= 0).all():
                    information[np.ix_(own, own)] += matrix
        own = np.flatnonzero(np.diag(information))
        variance = np.diag(np.linalg.inv(information[np.ix_(own, own)] + 1e-9 * np.eye(len(own))))
        found[own] |= is_effect[own] & (variance > 25) & (np.abs(x[own]) > 0.3)
        for level in extreme_levels(self.parameterisation, self.likelihood.patterns):
            found |= constraints.filling(
                self.parameterisation.slots["trait_slope"][:, level.factor, level.terms]
            )
        empty = tuple(f"{s.name} class on " for s in self.parameterisation.specials if self._is_empty(s))
        every = dict.fromkeys(constraints.parameters[k].name for k in np.flatnonzero(found))
        if names := [name for name in every if not name.startswith(empty)]:
            detail = (
                f"the effect {listing(map(repr, names))} has no finite estimate: the covariate separates. "
                "Merge levels or drop it."
            )
            if not set_the_scale(self.parameterisation, self.likelihood.patterns).all():
                detail += " That level's people are left out of the trait's means and SDs, and of any change."
            latent, targets = self.parameterisation.latent, []
            on_factor = {latent.named("trait", d): factor for d, factor in enumerate(latent.factors)}
            for on, _, term in (name.partition(" on ") for name in names):
                targets += [
                    ("effects", None, on_factor.get(on, on.removesuffix(" class")), k)
                    for k in (term, "Intercept")
                ]
            yield Problem("separation", detail, targets)

    def _rank_deficiency(self) -> int:
        """At a point picked at random, only the model's structure can make the scores collinear."""
        x, rng, patterns = self.solution.x, np.random.default_rng(0), self.likelihood.patterns
        if len(patterns) <= len(x) or self.solution.quadrature.draws:
            return 0
        point = np.clip(x, -2, 2) + rng.normal(0, 0.5, len(x))
        # Some items have no probabilities unless their slope is above 0.
        point = np.where(self.constraints.of_kind(SLOPE), np.copysign(point, x), point)
        fine = integrator(self.parameterisation, patterns, point)
        for _ in range(3 if len(self.parameterisation.latent.names) < 2 else 1):
            fine = fine.refined(point)
        penalised = [k for which, _ in self.parameterisation.prior.quadratics for k in which]
        scores = np.delete(fine.pattern_scores(point), penalised, axis=1)
        if not np.isfinite(scores).all():
            return 0
        sizes = np.linalg.svd(scores / (np.linalg.norm(scores, axis=0) + 1e-3), compute_uv=False)
        return int(np.count_nonzero(sizes < 1e-4))

    @property
    def _special_kinds(self) -> set[str]:
        return {kind.name for special in self.parameterisation.specials for kind in special.kinds()}

    def _is_explained(self, index: int, known: list[Problem]) -> bool:
        parameter, kinds = self.constraints.parameters[index], {p.kind for p in known}
        if kinds & {"empty class", "non-convergence"}:
            return True
        if parameter.item:
            return any(target[2] == parameter.item for problem in known for target in problem.targets)
        if parameter.kind == "correlation":
            return "correlation on its boundary" in kinds
        if parameter.kind in (*self._special_kinds, "shares", EFFECT.name):
            return bool(kinds & {"share on its boundary", "separation"}) or any(
                str(target[0]).endswith("_odds") or str(target[3]).startswith(parameter.kind)
                for problem in known
                for target in problem.targets
            )
        return bool(kinds & {"empty component", "trait on its boundary"})

    def _owner(self, parameter: FreeParameter) -> int | None:
        if parameter.owner is None:
            return None
        return int(self.number[parameter.owner % self.parameterisation.n_classes])

    def _label(self, parameter: FreeParameter) -> str:
        owner = self._owner(parameter)
        return " ".join(filter(None, (parameter.item, parameter.name, self._in(owner) if owner else None)))

    def _in(self, number: int) -> str:
        classes = self.parameterisation.classes
        return f"in group {classes.groups[number - 1]}" if classes.are_groups else f"in class {number}"

    def _places(self, places: list[tuple[int, str]]) -> str:
        """An item that all classes share is named once."""
        own = {parameter.item for parameter in self.constraints.parameters if parameter.owner is not None}
        names = (f"{item} {self._in(self.number[c])}" if item in own else item for c, item in places)
        return listing(dict.fromkeys(names))
