"""Which points of a model lie above a severity.

On a grid a sharp cut would be off by up to half a node's weight. So a point at u bandwidths above the cut
counts as Φ(u) + u·φ(u)/2, the integral of a fourth-order Gaussian kernel (Wand & Schucany, 1990), whose bias
falls with the fourth power of the spacing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from mixirt.arguments import one_of
from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError, suggestion
from mixirt.inference.support import Features
from mixirt.likelihood.item_probabilities import probabilities_of
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Quadrature
from mixirt.model import Parameters
from mixirt.results.linking import Linking
from mixirt.results.simulation import skipped

SCALES = ("theta", "score")
_WIDEST_SPACING, _WIDEST_OF_SEVERAL = 0.12, 0.3  # with one latent variable, and with more
_BANDWIDTH = 0.6  # in nodes
_DRAWS = 128  # a pattern, in importance sampling
_MOST_CUTS = 200


@dataclass(frozen=True)
class Severity:
    """Cuts on a factor or on the composite of all, or on the expected sum score of their items."""

    parameterisation: Parameterisation
    quadrature: Quadrature
    cuts: Floats
    on: str
    factors: list[int]
    items: list[int]

    @classmethod
    def checked(
        cls,
        parameterisation: Parameterisation,
        rule: Quadrature,
        above: Any,
        on: str,
        factor: str | None = None,
    ) -> Self:
        try:
            cuts = np.array(above, float, ndmin=1)
        except (TypeError, ValueError):
            cuts = np.empty(0)
        if cuts.ndim > 1 or not 0 < len(cuts) <= _MOST_CUTS or not np.isfinite(cuts).all():
            raise ModelError(f"above must be a severity, or a list of up to {_MOST_CUTS}, not {above!r}.")
        latent, on = parameterisation.latent, one_of("on", on, SCALES)
        if not latent.factors:
            raise ModelError(
                "With trait='none' people have no severity. The classes' shares are in `classes`."
            )
        if factor is not None and factor not in latent.factors:
            raise ModelError(f"The model has no factor {factor!r}. {suggestion(factor, latent.factors)}")
        if factor and on == "score" and latent.is_exploratory:
            raise ModelError("An exploratory factor has no items of its own to sum. Use on='theta'.")
        factors = [d for d, name in enumerate(latent.factors) if factor in (None, name)]
        items = [j for j, item in enumerate(parameterisation.items) if set(item.factors) & set(factors)]
        scores = np.split(
            parameterisation.category_scores(parameterisation.neutral()), parameterisation.first_cells[1:]
        )
        highest = sum(scores[j].max() for j in items)
        if on == "score" and not ((cuts > 0) & (cuts < highest)).all():
            raise ModelError(
                f"With on='score', above must lie between 0 and {highest:g}: each item counts from 0."
            )
        if on == "theta" and parameterisation.standardises_classes:
            raise ModelError(
                "With scale='raw', or equal means and no shared location, each class has its own scale, so a "
                "trait value is no one severity. Use on='score', or fit with scale='medians'."
            )
        return cls(parameterisation, _refined(rule), cuts, on, factors, items)

    def levels(self, linking: Linking, x: Floats, reported: Parameters | None = None) -> Features:
        """Gives severity[...]: infinite in a class beyond every cut, and NaN in one that has no severity."""
        parameterisation, params = self.parameterisation, self.parameterisation.unpack(x)
        owners, has = parameterisation.owners, parameterisation.has_variable[:, self.factors]
        beyond = np.array([spec.severity for spec in parameterisation.specs])
        if self.on == "score":
            scores = parameterisation.by_item(parameterisation.category_scores(linking.report(params)))
            return lambda spec, theta: np.where(
                has[spec].any(axis=-1), self._expected_score(params, scores, spec, theta), beyond[spec]
            )
        # The delta method links classes by a smooth stand-in for the medians, which shows only in `reported`.
        plain, own = linking.report(params), np.argsort(parameterisation.classes.ordered(linking.order))
        reported, maps = reported or plain, linking.maps(params)[:, self.factors]
        unit = (reported.sd / plain.sd)[own][:, self.factors]
        maps *= unit[..., None]
        maps[..., -1] += reported.mean[own][:, self.factors] - unit * plain.mean[own][:, self.factors]
        weights, origin = linking.composite(reported) if len(self.factors) > 1 else (np.ones(1), 0.0)
        line = (weights @ maps)[owners]  # [spec, latent variable and 1]
        offset = np.where(has.all(axis=1), line[:, -1] + origin, beyond)
        return lambda spec, theta: (line[spec, :-1] * theta).sum(axis=-1) + offset[spec]

    @np.errstate(invalid="ignore")
    def bandwidths(self, levels: Features, x: Floats, spec: Ints, theta: Floats) -> Floats:
        """[...], from how much the severity changes between a point and its neighbours."""
        parameterisation = self.parameterisation
        rule = self.quadrature
        spec = np.broadcast_to(spec, theta.shape[:2])
        root, here = parameterisation.latent.root(parameterisation.unpack(x)), levels(spec, theta)
        size, count = root.shape[1], theta.shape[-1]
        steps = np.tile(rule.specific_spacing * np.eye(count), (len(root), 1, 1))  # [class, variable, axis]
        steps[:, :size, :size] = root * (_WIDEST_OF_SEVERAL if rule.draws else [a.spacing for a in rule.axes])
        nudges = (1e-3 * steps[parameterisation.owners[spec], :, k] for k in range(count))
        squares = sum((1e3 * (levels(spec, theta + nudge) - here)) ** 2 for nudge in nudges)
        widths: Floats = _BANDWIDTH * np.sqrt(np.nan_to_num(squares))
        return widths

    def above(self, levels: Floats, bandwidths: Floats | float) -> Floats:
        """[..., cut and 1]: how far each point counts as above each cut, and whether it has a severity."""
        known = ~np.isnan(levels)[..., None]
        distance = np.where(known, levels[..., None] - self.cuts, -np.inf)
        u = np.clip(distance / (np.array(bandwidths)[..., None] + 1e-12), -30, 30)
        return np.concatenate([ndtr(u) + u * np.exp(-(u**2) / 2) / np.sqrt(8 * np.pi), known], axis=-1)

    def _expected_score(self, params: Parameters, scores: list[Ints], spec: Ints, theta: Floats) -> Floats:
        """A skipped item or one in a zero state is at its lowest. Speeded people count as not guessing."""
        parameterisation, total = self.parameterisation, np.zeros(spec.shape)

        def above_lowest(j: int) -> Floats:
            """prob[category after the first, ...]"""
            has = parameterisation.has_variable[:, list(parameterisation.items[j].factors)]
            prob: Floats = probabilities_of(parameterisation, params, j, parameterisation.owners[spec], theta)
            return prob[1:] * has[spec].all(axis=-1)

        for items, stems, closed in self._gates:
            opens, asked = [above_lowest(j).sum(axis=0) for j in stems], np.ones(spec.shape)
            for answers in closed:
                asked -= np.prod([p if on else 1 - p for p, on in zip(opens, answers, strict=True)], axis=0)
            for j in items:
                total += scores[j][0] + asked * np.tensordot(scores[j][1:] - scores[j][0], above_lowest(j), 1)
        return total

    @cached_property
    def _gates(self) -> list[tuple[list[int], list[int], Ints]]:
        """Sets of items, the stems on which they depend, and the answers[pattern, stem] that skip them."""
        coding, by_rules = self.parameterisation.schema.coding, dict[tuple[int, ...], list[int]]()
        rules, gates = coding.skip_rules, []
        for j in self.items:
            by_rules.setdefault(tuple(k for k, (gated, _) in enumerate(rules) if j in gated), []).append(j)
        for items in by_rules.values():
            reached = {items[0]}
            for gated, own in reversed(rules):
                if reached & set(gated):
                    reached |= set(own)
            stems = sorted(reached - {items[0]})
            codes = np.zeros((2 ** len(stems), len(coding.items)), np.int8)
            codes[:, stems] = np.arange(len(codes))[:, None] >> np.arange(len(stems)) & 1
            gates.append((items, stems, codes[skipped(coding, codes)[:, items[0]]][:, stems]))
        return gates


def _refined(rule: Quadrature) -> Quadrature:
    """A cut falls between nodes, and so needs closer ones than the likelihood does."""
    if rule.draws:
        return replace(rule, draws=max(rule.draws, _DRAWS))
    widest = _WIDEST_SPACING if len(rule.axes) == 1 else _WIDEST_OF_SEVERAL
    axes = tuple(axis.respaced(min(axis.spacing, widest), margin=0.5) for axis in rule.axes)
    return replace(rule, axes=axes)
