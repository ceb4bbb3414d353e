"""What is wrong with a fit, by name."""

from typing import Any, Self

import numpy as np

from mixirt import errors
from mixirt.arrays import Bools

LONE_LEVEL = "level in one PSU"

WARNINGS: dict[str, type[errors.FitWarning]] = {
    "runaway slope": errors.RunawaySlopeWarning,
    "separation": errors.RunawaySlopeWarning,
    "empty class": errors.EmptyClassWarning,
    "empty component": errors.EmptyClassWarning,
    "share on its boundary": errors.BoundaryWarning,
    "estimate on its boundary": errors.BoundaryWarning,
    "trait on its boundary": errors.BoundaryWarning,
    "correlation on its boundary": errors.BoundaryWarning,
    "singular information": errors.SingularInformationWarning,
    LONE_LEVEL: errors.SingularInformationWarning,
    "unidentified model": errors.UnidentifiedWarning,
    "non-convergence": errors.ConvergenceWarning,
    "maximum found once": errors.ConvergenceWarning,
    "coarse grid": errors.ConvergenceWarning,
}
# These spoil one estimate or the last decimals. The rest make the model as a whole degenerate.
_LOCAL = {"estimate on its boundary", LONE_LEVEL, "maximum found once", "coarse grid"}

Target = tuple[str | None, int | None, str | None, str | None]  # table, class, item, parameter; None is any
LOADING_ON = "loading on "  # before a factor's name, as the parameter of a target


class Problem(str):
    """A sentence that says what is wrong with a result. It is a string, with some attributes.

    Attributes:
        kind: The name of the problem, such as 'empty class'.
        targets: The estimates that it spoils, each as a table, class, item and parameter. None stands for
            any.

    Examples:
        >>> import mixirt as mx
        >>> data = mx.simulate("rasch", {"difficulty": [0, 1, 2, 3, 4, 5]}, 300)
        >>> fit = mx.fit(mx.Model("rasch", ceiling_inflated=True), data)
        >>> fit.problems[0].kind
        'share on its boundary'
    """

    kind: str
    targets: tuple[Target, ...]

    def __new__(cls, kind: str, detail: str, targets: Any = ()) -> Self:
        problem = super().__new__(cls, f"{kind[0].upper()}{kind[1:]}: {detail}")
        problem.kind, problem.targets = kind, tuple(map(tuple, targets))
        return problem

    def __getnewargs__(self) -> Any:
        return self.kind, self.detail, self.targets

    @property
    def detail(self) -> str:
        """The sentence without its kind.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [0, 1, 2, 3, 4, 5]}, 300)
            >>> fit = mx.fit(mx.Model("rasch", ceiling_inflated=True), data)
            >>> fit.problems[0].detail
            "the ceiling class's share is 0, so the model without that class fits as well."
        """
        return self.partition(": ")[2]

    @property
    def is_degenerate(self) -> bool:
        """Whether it spoils the model as a whole, and not only one estimate or the last decimals.

        Examples:
            >>> import mixirt as mx
            >>> data = mx.simulate("rasch", {"difficulty": [0, 1, 2, 3, 4, 5]}, 300)
            >>> fit = mx.fit(mx.Model("rasch", ceiling_inflated=True), data)
            >>> fit.problems[0].is_degenerate
            True
        """
        return self.kind not in _LOCAL


def spoiled(labels: Any, problems: list[Problem]) -> Bools:
    """[row of a labelled table]: whether a problem touches it."""
    hit = np.zeros(len(labels), bool)
    if not problems:
        return hit
    columns = [labels[name].to_numpy() for name in ("table", "class", "item", "parameter")]
    for target in {target for problem in problems for target in problem.targets}:
        matches = [
            column == wanted for column, wanted in zip(columns, target, strict=True) if wanted is not None
        ]
        if "factor" in labels and str(target[3]).startswith(LOADING_ON):
            matches[-1] = labels["factor"].to_numpy() == str(target[3]).removeprefix(LOADING_ON)
        hit |= np.all(matches, axis=0) if matches else True
    return hit
