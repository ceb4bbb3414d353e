"""Whether who left an item unanswered is unrelated to the trait, as the tests on margins and sums assume."""

import numpy as np
from scipy.special import ndtri

from mixirt.checks.points import Points
from mixirt.errors import listing

_LEVEL = 0.01  # over all items
_LEAST_SHIFT = 0.03  # of the answerers' mean, in SDs
_LEAST_PEOPLE = 20


def gap_notes(points: Points) -> list[str]:
    """Compares each item's answerers with the rest, on their true score beyond what covariates predict."""
    forms, patterns = points.forms, points.patterns
    if forms.answered.all():
        return []
    true_score = points.category @ points.prob  # [point]
    level = np.concatenate([posterior @ true_score for _, posterior in points.posteriors()])
    level -= (points.mass @ true_score)[patterns.profile]
    level -= np.average(level, weights=patterns.weight)
    sums, squares = (np.bincount(forms.of_pattern, patterns.weight * level**power) for power in (1, 2))
    n, answerers, total = forms.weight.sum(), forms.weight @ forms.answered, sums @ forms.answered
    share, inside = answerers / n, squares @ forms.answered
    variance = (1 - share) ** 2 * inside + share**2 * (squares.sum() - inside)
    weights = points.fitted.sample.weights / np.maximum(points.fitted.sample.data.counts, 1)
    variance *= weights @ points.fitted.sample.weights / n  # Kish's allowance for unequal weights
    related = total**2 > ndtri(_LEVEL / 2 / len(share)) ** 2 * variance
    related &= np.abs(total) > _LEAST_SHIFT * answerers * np.sqrt(squares.sum() / n)
    related &= np.minimum(answerers, n - answerers) >= _LEAST_PEOPLE
    if not related.any():
        return []
    return [
        f"People who did not answer {listing(points.names[related])} differ in trait from those who did, as "
        "under a skip rule. The tests and the expected sum scores assume otherwise, and may show misfit "
        "where there is none. SRMSR and the residual correlations allow for it."
    ]
