"""T-scores: 50 + 10·(θ − mean) / SD, with the mean and SD of the calibration population.

That is all classes and groups together. People who have no value on a factor, such as the zero class, are
outside it. A later occasion keeps the first one's mean and SD, so that change shows.
"""

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.results.information import Draw
from mixirt.results.scores import output_suffixes


def pooled(draw: Draw, shares: Floats) -> tuple[Floats, Floats]:
    """The factors' means and covariance over all classes, which have these shares[class]."""
    count = draw.linking.parameterisation.n_factors
    means, within = draw.moments[0][:, :count], draw.moments[1][:, :count, :count]
    apart = means - shares @ means
    return shares @ means, np.tensordot(shares, within, 1) + apart.T * shares @ apart


def norms(draw: Draw, shares: Floats) -> Floats:
    """[mean | SD, output]: of `theta`, and then of each factor."""
    linking, latent = draw.linking, draw.linking.parameterisation.latent
    if not latent.factors:
        return np.full((2, 1), np.nan)
    mean, covariance = pooled(draw, shares)
    own_sd = np.sqrt(covariance.diagonal())
    moments = np.array([mean, own_sd]) if linking.norms is None else linking.norms
    mean, sd = moments[:, latent.first_occasion]
    weights, origin = linking.composite(draw.params)
    scaled = weights * sd / own_sd
    return np.column_stack([[weights @ mean + origin, np.sqrt(scaled @ covariance @ scaled)], [mean, sd]])


def with_t_scores(table: pd.DataFrame, draws: list[Draw], shares: Floats) -> pd.DataFrame:
    """Adds `t_score` for `theta`, and `t_score_NAME` for each factor's `theta_NAME`.

    Someone without answers gets none, for the prior's 50 would be read as a measurement.
    """
    mean, sd = np.mean([norms(draw, shares) for draw in draws], axis=0)
    columns = {
        f"t_score{suffix}": 50 + 10 * (table[f"theta{suffix}"] - mean[k]) / sd[k]
        for k, suffix in output_suffixes(draws[0].linking.parameterisation).items()
        if k < len(mean) and f"theta{suffix}" in table
    }
    has_answers = table["answered"] > 0 if "answered" in table else pd.Series(True, table.index)
    return table.assign(**{name: values.where(has_answers.to_numpy()) for name, values in columns.items()})
