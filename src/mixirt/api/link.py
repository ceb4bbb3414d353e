"""Putting one calibration on another's scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mixirt.api.fit import Fit
from mixirt.api.session import give_notices, one_blas_thread, refuse_unknown
from mixirt.arguments import Names, one_of, whole_number
from mixirt.errors import ModelError, listing
from mixirt.report import tables, text
from mixirt.scoring import scale_linking
from mixirt.scoring.t_scores import norms, pooled


@dataclass(frozen=True, repr=False)
class Link:
    """From `mx.link`: θ_target = slope · θ_source + intercept. Print it for a summary.

    With several factors, `slope`, `intercept`, `slope_se` and `intercept_se` are series by factor.

    Attributes:
        method: The one used.
        fit: The source on the target's scale, with the target's T-scores. Its own standard errors take the
            constants as known.
        constants: `factor, parameter, estimate, se, lower, upper`.
        anchors: For each `item`, the mean `difference` and the root mean square `gap` between its two
            expected-score curves as shares of its range; Lord's `chi2, df, p, p_holm`; and the flag `drift`.
        notices: What to know before using it.

    Examples:
        >>> import mixirt as mx
        >>> source = mx.calibrated({"item": ["p", "q"], "a": [2, 3], "b": [0, 1]})
        >>> found = mx.link(source, mx.calibrated({"item": ["p", "q"], "a": [1, 1.5], "b": [0.5, 2.5]}))
        >>> found.method, found.anchors["item"].tolist()
        ('stocking-lord', ['p', 'q'])
    """

    method: str
    fit: Fit
    constants: pd.DataFrame
    anchors: pd.DataFrame
    notices: list[str]

    @property
    def slope(self) -> Any:
        """The number that θ on the source's scale is multiplied by. With several factors it is a series.

        Examples:
            >>> import mixirt as mx
            >>> source = mx.calibrated({"item": ["p", "q"], "a": [2, 3], "b": [0, 1]})
            >>> found = mx.link(source, mx.calibrated({"item": ["p", "q"], "a": [1, 1.5], "b": [0.5, 2.5]}))
            >>> round(found.slope, 3)
            2.0
        """
        return self._constant("slope", "estimate")

    @property
    def intercept(self) -> Any:
        """The number that is then added, to reach the target's scale. With several factors it is a series.

        Examples:
            >>> import mixirt as mx
            >>> source = mx.calibrated({"item": ["p", "q"], "a": [2, 3], "b": [0, 1]})
            >>> found = mx.link(source, mx.calibrated({"item": ["p", "q"], "a": [1, 1.5], "b": [0.5, 2.5]}))
            >>> round(found.intercept, 3)
            0.5
        """
        return self._constant("intercept", "estimate")

    @property
    def slope_se(self) -> Any:
        """The standard error of `slope`. It is NaN if both calibrations are from given parameters.

        Examples:
            >>> import mixirt as mx
            >>> source = mx.fit("graded", mx.example())
            >>> target = mx.fit("graded", source.simulate(1000))
            >>> 0 < mx.link(source, target).slope_se < 0.2
            True
        """
        return self._constant("slope", "se")

    @property
    def intercept_se(self) -> Any:
        """The standard error of `intercept`. It is NaN if both calibrations are from given parameters.

        Examples:
            >>> import mixirt as mx
            >>> source = mx.fit("graded", mx.example())
            >>> target = mx.fit("graded", source.simulate(1000))
            >>> 0 < mx.link(source, target).intercept_se < 0.2
            True
        """
        return self._constant("intercept", "se")

    def _constant(self, parameter: str, column: str) -> Any:
        values = self.constants[self.constants["parameter"] == parameter].set_index("factor")[column]
        return float(values.iloc[0]) if len(values) == 1 else values.rename(parameter)

    def __repr__(self) -> str:
        head = f"{self.method.title()} link: target's theta = slope * source's theta + intercept"
        lone = ["factor"] * (len(self.constants) == 2)
        constants, anchors = (
            text.aligned(part.drop(columns=lone)) for part in (self.constants, self.anchors)
        )
        return "\n\n".join([head, constants, *text.bullets("Notices", self.notices), f"Anchors\n{anchors}"])


def link(
    source: Fit,
    target: Fit,
    method: str = "stocking-lord",
    *,
    anchors: Names | None = None,
    classes: Any = None,
    **unknown: object,
) -> Link:
    """Put a calibration on the scale of another, from different people, through their common items.

    Args:
        source: A `Fit` from `fit`, `load` or `calibrated`.
        target: The same, on the scale that is wanted.
        method: 'stocking-lord', 'haebara', 'mean-mean' or 'mean-sigma'.
        anchors: The items to link through; by default all that have the same name in both.
        classes: Where items differ between classes or groups, the number of one in the source and of its
            counterpart in the target.

    Returns:
        A `Link`, with `slope`, `intercept`, their errors, the `anchors` and the linked `fit`.

    Examples:
        >>> import mixirt as mx
        >>> source = mx.calibrated({"item": ["p", "q"], "a": [2, 3], "b": [0, 1]})
        >>> target = mx.calibrated({"item": ["p", "q"], "a": [1, 1.5], "b": [0.5, 2.5]})
        >>> found = mx.link(source, target)
        >>> round(found.slope, 3), round(found.intercept, 3)
        (2.0, 0.5)
    """
    refuse_unknown(link, unknown)
    if not (isinstance(source, Fit) and isinstance(target, Fit)):
        raise ModelError("A link joins two fits, each from mx.fit, mx.load or mx.calibrated.")
    method = one_of("method", str(method).replace("_", "-").replace(" ", "-"), scale_linking.METHODS)
    latent = source.record.parameterisation.latent
    names = source._view.chosen(anchors) or source._view.item_names
    pairs = scale_linking.anchor_pairs(source.record, target.record, names)
    common = [anchor.item.name for on_factor in pairs.values() for anchor, _ in on_factor]
    source_class, target_class = _classes((source, target), classes, common)
    linked_norms = norms(source._view.draws[0], source.record.regular_shares)[:, 1:]
    target_norms = norms(target._view.draws[0], target.record.regular_shares)[:, 1:]
    mean, covariance = pooled(target._view.draws[0], target.record.regular_shares)
    change = np.tile([[1.0], [0.0]], len(latent.factors))  # [slope | intercept, source factor]
    rows, tests = [], []
    with one_blas_thread():
        for d, on_factor in pairs.items():
            in_source, in_target = [pair[0] for pair in on_factor], [pair[1] for pair in on_factor]
            e, factor = in_target[0].item.factors[0], latent.factors[d]  # e is the target's factor
            linking = scale_linking.FactorLink(
                scale_linking.Side(source.record, source_class, in_source),
                scale_linking.Side(target.record, target_class, in_target),
                method,
                mean[e],
                covariance[e, e] ** 0.5,
            )
            change[:, d], derivatives = linking.solve(range(len(on_factor)))
            linked_norms[:, d] = target_norms[:, e]
            critical, errors = stdtrit(linking.freedom, 0.975), linking.errors(derivatives)
            for parameter, value, se in zip(("slope", "intercept"), change[:, d], errors, strict=True):
                rows.append((factor, parameter, value, se, value - critical * se, value + critical * se))
            tests.append(linking.drift().assign(factor=factor))
        linked = scale_linking.on_new_scale(source.record, change[:, latent.first_occasion], linked_norms)
    constants = pd.DataFrame(rows, columns=["factor", "parameter", "estimate", "se", "lower", "upper"])
    table = pd.concat(tests, ignore_index=True)

    notices = []
    in_one, in_other = (fit.record.parameterisation.schema.coding.reversed for fit in (source, target))
    if turned := [item for item in common if (item in in_one) != (item in in_other)]:
        notices.append(
            f"Only one of the two fits reverses {listing(turned, 20)}. Unless the other's data were recoded "
            "beforehand, the link is wrong: reverse the same items in both."
        )
    if len(latent.factors) > 1:
        notices.append(
            "The factors and all T-scores are on the target's scale. Their composite `theta` stays "
            "standardised in the source."
        )
    if drifting := list(table.loc[table["drift"], "item"]):
        notices.append(
            f"These anchors drift: {listing(drifting, 20)}. The link rests on them, so leave them out of "
            "`anchors`."
        )
    if anchors is not None and (unused := [name for name in names if name not in set(table["item"])]):
        notices.append(f"These are no anchors, as they are not on one factor in both: {listing(unused, 20)}.")
    if unlinked := [latent.factors[d] for d in sorted(set(latent.first_occasion) - pairs.keys())]:
        notices.append(f"No anchor is on {listing(unlinked, 20)}, which keeps its own scale.")
    if given := [role for role, fit in (("the source", source), ("the target", target)) if not fit.n]:
        notices.append(
            "Given parameters have no errors, so the standard errors and tests leave out those of "
            f"{listing(given)}."
        )
    give_notices(notices)
    return Link(method, type(source)(linked), constants, table, notices)


def _classes(fits: tuple[Fit, Fit], classes: Any, anchors: list[str]) -> list[int]:
    """Classes are numbered by size, so the same number need not be the same class in two samples."""
    counts = [fit.record.parameterisation.n_classes for fit in fits]
    for fit, count in zip(fits, counts, strict=True):
        if count > 1 and not fit._view.has_one_scale:
            raise ModelError("Each class has its own scale in this fit. Fit it with scale='medians'.")
        if count > 1 and classes is None:
            items = tables.items(fit.record.estimates_alone)
            if tables.items_differ(items[items["item"].isin(anchors)]):
                raise ModelError(
                    "The anchors differ between classes. Say which class of the source is which of the "
                    "target, as in classes=[1, 1], or name only shared items in `anchors`."
                )
    if np.shape(classes := (1, 1) if classes is None else classes) != (2,):
        raise ModelError("`classes` takes two numbers: a class of the source, and one of the target.")
    return [whole_number("classes", k, 1, count) - 1 for k, count in zip(classes, counts, strict=True)]
