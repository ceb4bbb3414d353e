"""Items whose missingness goes with the trait, as under a skip rule that is not declared.

The likelihood allows for that, but expected margins and sum scores do not. For each item, a z test compares
those who answered it with the rest on E[sum score | posterior] − E[sum score | profile].
"""

import numpy as np
from scipy.special import ndtri

from mixirt.arrays import Bools
from mixirt.checks.points import Forms, Points

_LEVEL = 0.01  # over all items
_LEAST_SHIFT = 0.03  # of the answerers' mean, in SDs
_LEAST_PEOPLE = 20


def selectively_missing(points: Points, forms: Forms) -> Bools:
    """[item], by the blanks in `forms`."""
    if forms.answered.all():
        return np.zeros(len(points.names), bool)
    runs = (run.sums(run.weight, points.category[None] @ run.prob)[:, 0] for run in points.posteriors())
    level = np.concatenate(list(runs)) - (points.prior @ (points.category @ points.prob))[points.profile]
    level -= np.average(level, weights=points.weight)
    sums, squares = (np.bincount(forms.of_pattern, points.weight * level**power) for power in (1, 2))
    n, answerers, total = forms.weight.sum(), forms.weight @ forms.answered, sums @ forms.answered
    share, inside = answerers / n, squares @ forms.answered
    variance = (1 - share) ** 2 * inside + share**2 * (squares.sum() - inside)
    variance *= points.squared_weight.sum() / n  # Kish's allowance for unequal weights
    related = total**2 > ndtri(_LEVEL / 2 / len(share)) ** 2 * variance
    related &= np.abs(total) > _LEAST_SHIFT * answerers * np.sqrt(squares.sum() / n)
    related &= np.minimum(answerers, n - answerers) >= _LEAST_PEOPLE
    return np.asarray(related)
