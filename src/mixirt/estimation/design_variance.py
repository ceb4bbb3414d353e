"""Design-based variances of weighted totals (Wolter, 2007).

With PSUs, which count as drawn with replacement, V = Σ over strata of n/(n - 1) · Σ over its n PSUs of
(total - mean total)². With replicate weights, V = Σ multiplier · (replicate's total - full total)².
"""

import numpy as np

from mixirt.arrays import Bools, Floats, Ints, sums_by
from mixirt.data import Design
from mixirt.errors import DataError
from mixirt.likelihood.estimation_data import EstimationData

_ALIKE = 0.1  # replicate factors that differ by less are one PSU's, after rounding or calibration


def design_variance(sample: EstimationData, values: Floats) -> Floats:
    """The covariance of Σ weight · values[fitted row, k] under the survey design, weights summing to n."""
    design = sample.data.design
    assert design is not None
    by_row = np.zeros((len(sample.rows), values.shape[1]))
    by_row[sample.rows] = values * sample.n / (design.weights * design.counts)[sample.rows].sum()
    return variance_of_totals(design, by_row)


def variance_of_totals(design: Design, values: Floats) -> Floats:
    """`[k, k]`: the covariance of the totals of weight × `values[row, k]` over the subpopulation.

    `values` holds one person's unweighted contribution for every input row, zero where a row is left
    out. The design supplies the weights and the pattern counts.
    """
    values = np.where(design.inside[:, None], values, 0.0)
    if design.replicates is None or design.multipliers is None:
        return _between_psus(design, values * design.weights[:, None])
    shifts = (design.replicates - design.weights[:, None]).T @ (values * design.counts[:, None])
    return _sum_of_squares(shifts, design.multipliers)


def degrees_of_freedom(design: Design, rows: Bools) -> int:
    """PSUs less strata, of those that hold any of `rows`; or the replicates' rank less 1. At least 1."""
    rows = rows & design.inside & (design.weights > 0) & (design.counts > 0)
    strata = len(np.unique(design.strata[rows])) if design.replicates is None else 1
    return max(count_psus(design, rows) - strata, 1)


def count_psus(design: Design, rows: Bools | Ints) -> int:
    """Of those that hold any of `rows`. Replicates weigh a PSU's people alike, so their rank counts PSUs."""
    if design.replicates is not None:
        own = design.replicates[rows]
        factors = own / design.weights[rows, None]
        # Fay's factors may all lie close to 1.
        if not len(own) or np.ptp(factors, axis=0).max() <= _ALIKE * min(2 * np.abs(factors - 1).max(), 1):
            return min(len(own), 1)
        return int(np.linalg.matrix_rank(own, rtol=1e-5))
    return len(np.unique(design.psu[rows])) if design.clustered else int(design.counts[rows].sum())


def _between_psus(design: Design, weighted: Floats) -> Floats:
    sizes = design.psus_by_stratum()  # [stratum]
    lone = sizes == 1
    if sizes.sum() < 2 or (lone.all() and design.lone_psu != "adjust"):
        raise DataError("No stratum has two PSUs, so the design gives no variance. Check `strata` and `psu`.")
    totals, strata, copies = weighted, design.strata, design.counts  # without clusters each person is a PSU
    if design.clustered:
        totals = sums_by(weighted * design.counts[:, None], design.psu)  # [psu, k]
        strata, copies = design.strata[np.unique(design.psu, return_index=True)[1]], np.ones(len(totals))

    sums = sums_by(totals * copies[:, None], strata)  # [stratum, k]
    centers = sums / np.maximum(sizes, 1)[:, None]
    factors = sizes / np.maximum(sizes - 1, 1)
    if design.lone_psu == "adjust":
        centers[lone] = sums.sum(axis=0) / sizes.sum()
    elif design.lone_psu == "average":
        factors *= len(sizes) / (~lone).sum()
    return _sum_of_squares(totals - centers[strata], copies * factors[strata])


def _sum_of_squares(deviations: Floats, multipliers: Floats) -> Floats:
    scaled = deviations * np.sqrt(multipliers)[:, None]
    return scaled.T @ scaled
